#pragma once
#include <optional>
#include <set>
#include <span>

#include "mirror/source.h"
#include "mirror/stored_log.h"

namespace mq::mirror {

// What the metadata log of a cluster has about its topics and ACLs.
struct StoredMetadata {
  std::map<std::string, Topic> topics;
  std::map<std::string, Configs> topic_configs;
  std::set<Uuid> deleted_topic_ids;
  Configs broker_configs;  // The defaults of the whole cluster, by broker config name.
  // False for Apache Kafka, whose defaults may be in server.properties.
  bool has_static_broker_configs = false;
  std::vector<security::Acl> acls;
  std::set<NodeId> broker_ids;
};

// Reads the most complete of the metadata logs in `directories`, which are mq's. Returns nothing if none has one.
[[nodiscard]] Result<std::optional<StoredMetadata>> read_mq_metadata(std::span<const DataDirectory> directories);

// Reads the latest snapshot of `log`, which is a replica of __cluster_metadata-0, and the records after it.
[[nodiscard]] Result<StoredMetadata> read_kraft_metadata(const StoredLog& log);

}  // namespace mq::mirror
