#pragma once
#include "mirror/notices.h"
#include "mirror/stored_metadata.h"

namespace mq::mirror {

// The topics, configs, commits and ACLs in the data directories of one cluster. All functions block on the disk.
class DirectoryCatalog {
 public:
  // See open_data_directories().
  [[nodiscard]] static Result<std::unique_ptr<DirectoryCatalog>> open(const std::vector<env::Path>& paths);

  [[nodiscard]] const std::vector<DataDirectory>& get_directories() const { return directories_; }
  [[nodiscard]] const std::optional<StoredMetadata>& get_metadata() const { return metadata_; }
  // The producers whose commit the transaction coordinator has acknowledged without having written all its markers.
  [[nodiscard]] const std::set<ProducerId>& get_committing_producers() const { return committing_producers_; }

  // Returns whether a config that get_configs() omits is known to have mq's default value.
  [[nodiscard]] bool knows_default_configs() const;

  // These functions have the contracts of those of Source.
  [[nodiscard]] std::vector<Topic> list_topics() const;
  [[nodiscard]] Configs get_configs(const std::string& topic);
  [[nodiscard]] Result<GroupCommits> read_commits();

  // The log is valid as long as this object. Fails if no directory has a replica of `partition`.
  [[nodiscard]] Result<const StoredLog*> get_log(const TopicPartition& partition);

 private:
  [[nodiscard]] Result<> index_replicas();
  [[nodiscard]] Result<> read_transaction_states();
  [[nodiscard]] Result<> visit_internal_topic(std::string_view name,
                                              const std::function<Result<>(const record::Record&)>& visit);

  std::vector<DataDirectory> directories_;
  std::optional<StoredMetadata> metadata_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::map<TopicPartition, std::vector<ReplicaLocation>> replicas_;
  std::map<TopicPartition, StoredLog> logs_;
  std::set<ProducerId> committing_producers_;
  Notices notices_;
};

}  // namespace mq::mirror
