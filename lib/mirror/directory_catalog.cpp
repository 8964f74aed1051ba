#include "mirror/directory_catalog.h"

#include <ranges>

#include "base/text.h"
#include "coordinator/records.h"
#include "metadata/image.h"

namespace mq::mirror {
namespace {

TopicPartition get_target_partition(const inspect::Target& target) {
  return inspect::Partition{.directory = target.directory}.get_topic_partition();
}

Result<std::optional<StoredMetadata>> read_cluster_metadata(const std::vector<DataDirectory>& directories) {
  if (std::ranges::any_of(directories, &DataDirectory::is_mq)) return read_mq_metadata(directories);
  std::vector<ReplicaLocation> replicas;
  for (const DataDirectory& directory : directories) {
    for (const inspect::Target& target : directory.partitions) {
      if (get_target_partition(target).to_string() == inspect::metadata_partition_name)
        replicas.push_back({&directory, &target});
    }
  }
  if (replicas.empty()) return std::nullopt;
  return MQ_TRY(read_kraft_metadata(MQ_TRY(StoredLog::open(replicas))));
}

}  // namespace

Result<std::unique_ptr<DirectoryCatalog>> DirectoryCatalog::open(const std::vector<env::Path>& paths) {
  auto catalog = std::make_unique<DirectoryCatalog>();
  catalog->directories_ = MQ_TRY(open_data_directories(paths));
  catalog->metadata_ = MQ_TRY(read_cluster_metadata(catalog->directories_));
  MQ_TRY(catalog->index_replicas());
  for (const NodeId node_id : catalog->metadata_ ? catalog->metadata_->broker_ids : std::set<NodeId>()) {
    if (std::ranges::contains(catalog->directories_, node_id, &DataDirectory::node_id)) continue;
    print_diagnostic(
        fmt::format("no directory is broker {}'s, so any record that only that broker has is not copied", node_id));
  }
  MQ_TRY(catalog->read_transaction_states());
  return catalog;
}

Result<> DirectoryCatalog::index_replicas() {
  if (metadata_) topics_.insert_range(metadata_->topics);
  for (const DataDirectory& directory : directories_) {
    for (const inspect::Target& target : directory.partitions) {
      const TopicPartition partition = get_target_partition(target);
      if (partition.to_string() == inspect::metadata_partition_name || !metadata::check_topic_name(partition.topic))
        continue;
      const Uuid id = directory.get_disk()
                          .read_file(fmt::format("{}/{}", target.directory, storage::metadata_file))
                          .and_then(storage::parse_partition_metadata)
                          .value_or(Uuid());
      if (metadata_ && metadata_->deleted_topic_ids.contains(id)) continue;
      const bool is_in_metadata = metadata_ && metadata_->topics.contains(partition.topic);
      Topic& topic = topics_.try_emplace(partition.topic, partition.topic, id).first->second;
      if (!topic.id.is_valid()) topic.id = id;
      if (id.is_valid() && id != topic.id) {
        if (is_in_metadata) continue;  // The directory is that of a deleted topic.
        return make_error(ErrorCode::bad_input, "{} has the topic id {}, but another partition of its topic has {}",
                          quote(target.directory), id.to_string(), topic.id.to_string());
      }
      if (partition.partition >= config_keys::int32_max) continue;
      topic.partition_count = std::max(topic.partition_count, partition.partition + 1);
      replicas_[partition].push_back({&directory, &target});
    }
  }
  return {};
}

std::vector<Topic> DirectoryCatalog::list_topics() const {
  std::vector<Topic> topics;
  for (const Topic& topic : topics_ | std::views::values) {
    if (!metadata::is_internal(topic.name) && topic.partition_count > 0) topics.push_back(topic);
  }
  return topics;
}

bool DirectoryCatalog::knows_default_configs() const {
  return metadata_ && metadata_->has_static_broker_configs &&
         std::ranges::all_of(list_topics(), [&](const Topic& topic) { return metadata_->topics.contains(topic.name); });
}

Configs DirectoryCatalog::get_configs(const std::string& topic) {
  if (!metadata_ || !metadata_->topics.contains(topic)) {
    notices_.print_once(
        metadata_ ? fmt::format("topic {} is not in the metadata log, so its configs are unknown and its retention "
                                "is unlimited",
                                topic)
                  : "the source has no metadata log, so the topics' configs are unknown and their retention is "
                    "unlimited; a controller's directory has that log");
    Configs configs{{"retention.ms", "-1"}, {"retention.bytes", "-1"}};
    if (topic == metadata::schemas_topic) configs["cleanup.policy"] = "compact";
    return configs;
  }
  Configs configs = metadata_->topic_configs[topic];
  if (const auto flag = configs.find("remote.storage.enable"); flag != configs.end() && flag->second == "true") {
    notices_.print_once(
        fmt::format("topic {} has remote.storage.enable=true, and its records that are only in tiered storage "
                    "are not copied; give Kafka's address as the source to copy them",
                    topic));
  }
  for (const std::string_view name : inherited_config_names) {
    const auto value = metadata_->broker_configs.find(std::string(find_config_key(ConfigScope::topic, name)->name));
    if (value != metadata_->broker_configs.end()) configs.try_emplace(std::string(name), value->second);
  }
  const bool may_expire = !configs.contains("cleanup.policy") || configs["cleanup.policy"].contains("delete");
  if (metadata_->has_static_broker_configs || !may_expire) return configs;
  configs.try_emplace("retention.bytes", "-1");
  if (configs.try_emplace("retention.ms", "-1").second) {
    notices_.print_once(
        "the default configs of the source are not in its directories, so retention is unlimited for each topic "
        "without its own retention.ms, and a topic without its own cleanup.policy gets the destination's");
  }
  return configs;
}

Result<const StoredLog*> DirectoryCatalog::get_log(const TopicPartition& partition) {
  if (const auto log = logs_.find(partition); log != logs_.end()) return &log->second;
  const auto replicas = replicas_.find(partition);
  if (replicas == replicas_.end()) {
    return make_error(ErrorCode::not_found,
                      "no directory has a replica of {}; add the directories of the other brokers, separated by "
                      "commas, or select other topics",
                      partition.to_string());
  }
  return &logs_.emplace(partition, MQ_TRY(StoredLog::open(replicas->second))).first->second;
}

Result<> DirectoryCatalog::visit_internal_topic(std::string_view name,
                                                const std::function<Result<>(const record::Record&)>& visit) {
  const auto topic = topics_.find(name);
  if (topic == topics_.end()) return {};
  for (const TopicPartition& partition : topic->second.list_partitions()) {
    const auto replicas = replicas_.find(partition);
    if (replicas == replicas_.end()) {
      notices_.print_once(fmt::format("the directories lack partitions of {}, whose state is not copied", name));
      continue;
    }
    const StoredLog log = MQ_TRY(StoredLog::open(replicas->second));
    MQ_TRY(visit_committed_records(log, log.start, committing_producers_, visit));
  }
  return {};
}

Result<> DirectoryCatalog::read_transaction_states() {
  std::map<std::string, ProducerId> producers;
  const auto apply_record = [&](const record::Record& record) -> Result<> {
    const auto decoded_record = MQ_TRY(coordinator::decode_transaction_record(record.key, record.value));
    const auto* entry = std::get_if<coordinator::StoredRecord<coordinator::TransactionKey>>(&decoded_record);
    if (!entry) return {};
    if (entry->value && entry->value->state == coordinator::TransactionState::prepare_commit) {
      producers[entry->key.transactional_id] = entry->value->producer;
    } else {
      producers.erase(entry->key.transactional_id);
    }
    return {};
  };
  // The state of a running broker could be older than the logs, which are read later.
  if (std::ranges::any_of(directories_, &DataDirectory::is_live)) return {};
  MQ_TRY(visit_internal_topic(metadata::transactions_topic, apply_record));
  committing_producers_.insert_range(producers | std::views::values);
  return {};
}

Result<GroupCommits> DirectoryCatalog::read_commits() {
  GroupCommits commits;
  const auto apply_record = [&](const record::Record& record) -> Result<> {
    const auto decoded_record = MQ_TRY(coordinator::decode_group_record(record.key, record.value));
    const auto* entry = std::get_if<coordinator::StoredRecord<coordinator::OffsetKey>>(&decoded_record);
    if (!entry) return {};
    const auto& [group, partition] = entry->key;
    const auto topic = topics_.find(partition.topic);
    const Uuid topic_id = entry->value ? entry->value->topic_id.value_or(Uuid()) : Uuid();
    if (entry->value && entry->value->offset.is_valid() && topic != topics_.end() &&
        (!topic_id.is_valid() || topic_id == topic->second.id)) {
      commits[group][partition] = {entry->value->offset, entry->value->metadata};
    } else if (const auto group_commits = commits.find(group); group_commits != commits.end()) {
      group_commits->second.erase(partition);
      if (group_commits->second.empty()) commits.erase(group_commits);
    }
    return {};
  };
  MQ_TRY(visit_internal_topic(metadata::offsets_topic, apply_record));
  return commits;
}

}  // namespace mq::mirror
