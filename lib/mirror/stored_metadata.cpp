#include "mirror/stored_metadata.h"

#include <ranges>

#include "base/text.h"
#include "inspect/metadata_records.h"
#include "metadata/retention_configs.h"
#include "protocol/messages/configs.h"
#include "quorum/raft_log.h"

namespace mq::mirror {
namespace {

// Applies the KRaft records that concern brokers, topics and ACLs. Later versions of a record keep these leading
// fields.
class KraftReplayer {
 public:
  Result<> apply_record(const record::Record& record) {
    const inspect::MetadataFrame frame = MQ_TRY(inspect::parse_metadata_frame(record));
    codec::Reader reader(frame.message, {});
    switch (frame.type) {
      case register_broker_type:
        metadata_.broker_ids.insert(MQ_TRY(reader.read<NodeId>()));
        break;
      case unregister_broker_type:
        metadata_.broker_ids.erase(MQ_TRY(reader.read<NodeId>()));
        break;
      case topic_type: {
        const std::string name = MQ_TRY(reader.read<std::string>());
        const Uuid id = MQ_TRY(reader.read<Uuid>());
        topics_[id] = {name, id};
        break;
      }
      case partition_type: {
        const std::int32_t index = MQ_TRY(reader.read<std::int32_t>());
        const auto topic = topics_.find(MQ_TRY(reader.read<Uuid>()));
        if (topic != topics_.end() && index == topic->second.partition_count) ++topic->second.partition_count;
        break;
      }
      case config_type:
        return apply_config(reader);
      case remove_topic_type:
        if (const auto topic = topics_.extract(MQ_TRY(reader.read<Uuid>()))) {
          metadata_.topic_configs.erase(topic.mapped().name);
          metadata_.deleted_topic_ids.insert(topic.key());
        }
        break;
      case acl_type: {
        const Uuid id = MQ_TRY(reader.read<Uuid>());
        acls_[id] = MQ_TRY(reader.read<security::Acl>());
        break;
      }
      case remove_acl_type:
        acls_.erase(MQ_TRY(reader.read<Uuid>()));
        break;
      default:
        break;
    }
    return {};
  }

  StoredMetadata finish_metadata() && {
    for (const Topic& topic : topics_ | std::views::values) metadata_.topics[topic.name] = topic;
    metadata_.acls.append_range(acls_ | std::views::values);
    return std::move(metadata_);
  }

 private:
  static constexpr std::int64_t register_broker_type = 0;
  static constexpr std::int64_t unregister_broker_type = 1;
  static constexpr std::int64_t topic_type = 2;
  static constexpr std::int64_t partition_type = 3;
  static constexpr std::int64_t config_type = 4;
  static constexpr std::int64_t remove_topic_type = 9;
  static constexpr std::int64_t acl_type = 18;
  static constexpr std::int64_t remove_acl_type = 19;

  Result<> apply_config(codec::Reader& reader) {
    protocol::ResourceType type{};
    std::string resource;
    std::string name;
    const auto value = MQ_TRY(reader(type)(resource)(name).read<std::optional<std::string>>());
    const bool is_cluster_default = type == protocol::ResourceType::broker && resource.empty();
    if (type != protocol::ResourceType::topic && !is_cluster_default) return {};
    Configs& configs = is_cluster_default ? metadata_.broker_configs : metadata_.topic_configs[resource];
    if (value) {
      configs[name] = *value;
    } else {
      configs.erase(name);
    }
    return {};
  }

  StoredMetadata metadata_;
  std::map<Uuid, Topic> topics_;
  std::map<Uuid, security::Acl> acls_;
};

Result<StoredMetadata> replay_raft_log(const quorum::RaftLog& log) {
  std::vector<std::string_view> entries;
  if (log.get_snapshot().index > 0) entries.emplace_back(log.get_snapshot().state.bytes);
  for (quorum::Index index = log.get_snapshot().index + 1; index <= log.get_last_index(); ++index) {
    if (const auto* command = std::get_if<quorum::Command>(&log.get_entry(index).body))
      entries.emplace_back(command->bytes);
  }
  StoredMetadata stored{.has_static_broker_configs = true};
  metadata::Image image;
  for (const std::string_view entry : entries) {
    for (const metadata::Record& record : MQ_TRY(metadata::decode_records(entry))) {
      const auto* removal = std::get_if<metadata::TopicRemoval>(&record);
      if (removal) stored.deleted_topic_ids.insert(removal->id);
      if (!removal || image.find_topic(removal->id)) image.apply_metadata_record(record);
    }
  }
  for (const metadata::Topic* topic : image.get_topics()) {
    stored.topics[topic->name] = {topic->name, topic->id, topic->size()};
    stored.topic_configs[topic->name].insert_range(topic->configs);
  }
  if (const auto defaults = image.get_broker_configs().find(NodeId()); defaults != image.get_broker_configs().end())
    stored.broker_configs.insert_range(defaults->second);
  for (auto& [name, value] : metadata::list_inheritable_configs(image)) stored.broker_configs.try_emplace(name, value);
  stored.acls.append_range(image.get_security_image()->acls);
  stored.broker_ids.insert_range(image.get_brokers() | std::views::keys);
  return stored;
}

}  // namespace

Result<std::optional<StoredMetadata>> read_mq_metadata(std::span<const DataDirectory> directories) {
  std::optional<StoredMetadata> best_metadata;
  std::pair<quorum::Term, quorum::Index> best_position;
  for (const DataDirectory& directory : directories) {
    quorum::RaftLog log(directory.get_disk(), env::get_system_clock(), directory.path + "/metadata");
    MQ_TRY(log.read_log());
    const std::pair position(log.get_term_at(log.get_last_index()), log.get_last_index());
    if (position <= best_position) continue;
    best_position = position;
    best_metadata = MQ_TRY(replay_raft_log(log));
  }
  return best_metadata;
}

Result<StoredMetadata> read_kraft_metadata(const StoredLog& log) {
  KraftReplayer replayer;
  const auto apply_record = std::bind_front(&KraftReplayer::apply_record, &replayer);
  Offset start_offset(0);
  // A snapshot is named END_OFFSET-EPOCH.checkpoint, and the names are sorted.
  const ReplicaLocation& location = log.replicas.front().location;
  const inspect::Partition partition = MQ_TRY(location.open_partition());
  for (const std::string& name : partition.file_names | std::views::reverse) {
    const auto end_offset = parse_integer<std::int64_t>(std::string_view(name).substr(0, name.find('-')));
    if (!end_offset || !name.ends_with(inspect::metadata_snapshot_suffix)) continue;
    const inspect::Target target{partition.directory, name};
    constexpr Offset max_offset(std::numeric_limits<std::int64_t>::max());
    const StoredLog snapshot{{{{location.directory, &target}, max_offset}}, Offset(0), max_offset};
    MQ_TRY(visit_committed_records(snapshot, Offset(0), {}, apply_record));
    start_offset = Offset(*end_offset);
    break;
  }
  if (start_offset < log.start) {
    return make_error(ErrorCode::corrupt_data, "{} starts at offset {}, and has no snapshot of the earlier records",
                      quote(partition.directory), log.start);
  }
  MQ_TRY(visit_committed_records(log, start_offset, {}, apply_record));
  return std::move(replayer).finish_metadata();
}

}  // namespace mq::mirror
