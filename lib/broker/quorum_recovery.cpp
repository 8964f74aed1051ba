#include "broker/quorum_recovery.h"

#include "base/text.h"
#include "broker/meta_properties.h"
#include "controller/elections.h"
#include "quorum/forced_quorum.h"
#include "replication/retained_copies.h"
#include "replication/watermark_file.h"
#include "storage/format.h"
#include "storage/write_ahead_replay.h"

namespace mq::broker {
namespace {

using metadata::Partition;

// Added to each leader epoch. It exceeds the number of a partition's elections that only the lost metadata recorded.
constexpr std::int32_t leader_epoch_margin = 10'000;

class MetadataRecovery {
 public:
  MetadataRecovery(env::Disk& disk, env::Path directory, NodeId own_node_id)
      : disk_(disk), directory_(std::move(directory)), local_node_id_(own_node_id) {}

  // `is_outdated` is true if this node has applied changes that `entries` lack.
  Result<std::string> rebuild_metadata(std::span<const std::string_view> entries, bool is_outdated) {
    for (const std::string_view entry : entries) {
      for (const metadata::Record& record : MQ_TRY(metadata::decode_records(entry))) apply_record(record);
    }
    if (is_outdated) suspend_cleanup();
    MQ_TRY(read_partition_directories());
    for (const auto& [id, log] : logs_) restore_partition(id, log.name);
    const metadata::Image image_copy = image_;
    for (const metadata::Topic* topic : image_copy.get_topics()) {
      for (std::int32_t index = 0; index < topic->size(); ++index) prepare_partition({topic->id, index});
    }
    for (auto [id, broker] : image_copy.get_brokers()) {
      if (id != local_node_id_) broker.state = metadata::Broker::State::fenced;
      image_.apply_metadata_record(broker);
    }
    auto records = image_.make_snapshot();
    for (const Uuid id : deleted_topics_) records.emplace_back(metadata::TopicRemoval{id});
    return metadata::encode_records(records);
  }

  std::string summary;

 private:
  struct StoredLog {
    TopicPartition name;
    LeaderEpoch last_epoch;
  };

  void apply_record(const metadata::Record& record) {
    if (const auto* removal = std::get_if<metadata::TopicRemoval>(&record)) {
      deleted_topics_.push_back(removal->id);
      if (!image_.find_topic(removal->id)) return;
    }
    image_.apply_metadata_record(record);
  }

  // The lost changes may have lengthened a topic's retention, which the broker would otherwise apply within seconds.
  void suspend_cleanup() {
    const metadata::Image image_copy = image_;
    summary += "later metadata changes are lost: check the users, ACLs and configs\n";
    for (const metadata::Topic* topic : image_copy.get_topics()) {
      if (metadata::is_internal(topic->name)) continue;
      ConfigValues configs = topic->configs;
      std::string previous_values;
      for (const auto& [name, value] : unlimited_retention_) {
        previous_values += fmt::format(" {}={}", name, configs.contains(name) ? configs[name] : "(default)");
        configs[name] = value;
      }
      image_.apply_metadata_record(metadata::TopicRecord{topic->id, topic->name, metadata::to_list(configs)});
      summary += fmt::format("topic {} now has unlimited retention instead of{}\n", topic->name, previous_values);
    }
  }

  Result<> read_partition_directories() {
    for (const env::DirectoryEntry& entry : MQ_TRY(disk_.list_directory(directory_))) {
      auto name = entry.is_directory ? replication::parse_directory_name(entry.name) : std::nullopt;
      const env::Path path = directory_ + '/' + entry.name;
      const Uuid topic_id = name ? replication::read_topic_id(disk_, path) : Uuid{};
      if (!topic_id.is_valid() || metadata::contains(deleted_topics_, topic_id)) continue;
      const auto epochs =
          disk_.read_file(fmt::format("{}/{}", path, storage::epochs_file)).and_then(storage::parse_epochs);
      const std::int32_t index = name->partition;
      logs_[{topic_id, index}] = {std::move(*name), epochs && !epochs->empty() ? epochs->back().epoch : LeaderEpoch()};
    }
    return {};
  }

  // A log on this node is evidence of a replica that was created or moved here after the metadata ends.
  void restore_partition(metadata::PartitionId id, const TopicPartition& name) {
    if (!image_.find_topic(id.topic)) {
      // The topic was deleted and created again. The other replicas of the former topic remain as stray directories.
      if (const metadata::Topic* previous_topic = image_.find_topic(name.topic)) {
        const auto has_previous_id = [&](const auto& log) { return log.first.topic == previous_topic->id; };
        if (std::ranges::any_of(logs_, has_previous_id)) return;
        image_.apply_metadata_record(metadata::TopicRemoval{previous_topic->id});
      }
      std::vector<metadata::NamedValue> configs = unlimited_retention_;
      if (metadata::is_internal(name.topic)) configs = {{"cleanup.policy", "compact"}};
      image_.apply_metadata_record(metadata::TopicRecord{id.topic, name.topic, configs});
      summary +=
          fmt::format("topic {} was restored from its directories, with one replica{}\n", name.topic,
                      metadata::is_internal(name.topic) ? "" : " and unlimited retention: set its configs again");
    }
    // A partition whose log is on another node has no eligible replica until `mq topic elect --unclean`.
    for (std::int32_t index = image_.find_topic(id.topic)->size(); index <= id.index; ++index) {
      const metadata::NodeIds isr = index == id.index ? metadata::NodeIds{local_node_id_} : metadata::NodeIds{};
      image_.apply_metadata_record(
          metadata::PartitionRecord{{id.topic, index}, {.replicas = {local_node_id_}, .isr = isr}});
    }
    Partition partition = *image_.find_partition(id);
    if (metadata::contains(partition.replicas, local_node_id_)) return;
    partition.replicas.push_back(local_node_id_);
    if (!partition.target_replicas.empty()) partition.target_replicas.push_back(local_node_id_);
    std::erase(partition.former_replicas, local_node_id_);
    image_.apply_metadata_record(metadata::PartitionRecord{id, std::move(partition)});
  }

  void prepare_partition(metadata::PartitionId id) {
    Partition partition = *image_.find_partition(id);
    const LeaderEpoch stored_epoch = logs_.contains(id) ? logs_.at(id).last_epoch : LeaderEpoch();
    partition.leader_epoch = std::max(partition.leader_epoch, stored_epoch) + leader_epoch_margin;
    // The other replicas may have continued without this node.
    if (partition.replicas != metadata::NodeIds{local_node_id_}) controller::skip_reserved_offsets(partition);
    partition.awaited_replicas.clear();
    for (const NodeId node : partition.replicas) {
      if (node != local_node_id_) controller::remove_from_isr(partition, node, controller::DataLoss::none);
    }
    // This replica then becomes the leader once the replicas that were in sync have returned empty.
    if (logs_.contains(id) && !partition.is_eligible(local_node_id_) &&
        !metadata::contains(partition.last_known_elr, local_node_id_)) {
      partition.last_known_elr.push_back(local_node_id_);
    }
    image_.apply_metadata_record(metadata::PartitionRecord{id, std::move(partition)});
  }

  const std::vector<metadata::NamedValue> unlimited_retention_{
      {"cleanup.policy", "delete"}, {"retention.bytes", "-1"}, {"retention.ms", "-1"}};
  env::Disk& disk_;
  env::Path directory_;
  NodeId local_node_id_;
  metadata::Image image_;
  std::vector<Uuid> deleted_topics_;
  std::map<metadata::PartitionId, StoredLog> logs_;
};

}  // namespace

Result<std::string> recover_quorum(env::Disk& disk, env::Clock& clock, const env::Path& directory) {
  const auto properties = MQ_TRY(MetaProperties::read(disk, directory));
  if (!properties || !properties->cluster.is_valid()) {
    return make_error(ErrorCode::bad_input, "{} is not the data directory of a node that has joined a cluster",
                      quote(directory));
  }
  MQ_TRY(storage::replay_write_ahead_log(disk, clock, directory));
  MetadataRecovery recovery(disk, directory, properties->node);
  const quorum::Options options{
      .self = properties->node,
      .cluster = properties->cluster,
      .known_commit_index = MQ_TRY(replication::WatermarkFile::read(disk, directory)).metadata_index};
  MQ_TRY(quorum::force_new_quorum(disk, clock, directory + "/metadata", options,
                                  [&](auto entries, quorum::Index last_index) {
                                    return recovery.rebuild_metadata(entries, last_index < options.known_commit_index);
                                  }));
  MQ_TRY(disk.remove(get_fence_path(directory)));
  MQ_TRY(disk.sync_directory(directory));
  return fmt::format(
      "{}node {} is now the only voter of cluster {}. Start it, and then each other node: on an empty directory if it "
      "has served since a rollback, and otherwise with only `metadata` and `fenced` moved away. Then run `mq cluster "
      "--check`\n",
      recovery.summary, properties->node, properties->cluster.to_string());
}

}  // namespace mq::broker
