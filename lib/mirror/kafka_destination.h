#pragma once
#include "client/coordinator.h"
#include "mirror/checkpoints.h"
#include "mirror/config_reconciler.h"
#include "mirror/destination.h"
#include "mirror/notices.h"
#include "mirror/offset_translator.h"

namespace mq::mirror {

// Writes to Apache Kafka with Produce requests, so that the records get new, consecutive offsets. Before it produces
// any batch, it commits a PartitionCheckpoint that covers the batch.
class KafkaDestination final : public Destination {
 public:
  // `contents` reads `cluster`.
  KafkaDestination(client::Cluster& cluster, Source& contents, std::optional<std::int16_t> replication_factor,
                   Notices& notices, ConfigReconciler& config_reconciler)
      : cluster_(cluster),
        contents_(contents),
        replication_factor_(replication_factor),
        notices_(notices),
        config_reconciler_(config_reconciler) {}

  Task<Result<Positions>> find_positions(Topic topic, Topic existing_topic) override;
  Task<Result<Positions>> open_topic(Topic topic, std::optional<Topic> existing_topic, Configs configs,
                                     Positions positions) override;
  Task<Result<>> update_configs(std::string topic, Configs configs) override;
  Task<Result<>> close_topic(std::string topic) override;
  Task<Result<>> write_chunks(Chunks chunks) override;
  [[nodiscard]] std::size_t get_max_pending_writes() const override { return 1; }
  void expect_commits(const GroupCommits& commits) override;
  [[nodiscard]] Offset translate_offset(const TopicPartition& partition, Offset source_offset) const override {
    return partitions_.at(partition).translator.translate_offset(source_offset);
  }

 private:
  struct OpenPartition {
    PartitionCheckpoint checkpoint;  // The last boundary is the position.
    OffsetTranslator translator;
  };

  Task<Result<std::map<std::int32_t, PartitionCheckpoint>>> read_checkpoints(Topic topic);
  Task<Result<>> store_configs(std::string topic, bool is_copying);
  // Omits each config whose value Kafka rejects, unless it decides which records the topic keeps.
  Task<Configs> select_accepted_configs(std::string topic, Configs configs);

  client::Cluster& cluster_;
  Source& contents_;
  std::optional<std::int16_t> replication_factor_;
  Notices& notices_;
  ConfigReconciler& config_reconciler_;
  client::Coordinator checkpoint_coordinator_{cluster_, protocol::CoordinatorKind::group, checkpoint_group_name};
  std::map<std::string, Configs> source_configs_;
  // By topic, the entries that are replaced during the copy, as they were before it.
  std::map<std::string, client::ConfigEntries> original_entries_;
  std::map<TopicPartition, OpenPartition> partitions_;
};

}  // namespace mq::mirror
