#pragma once
#include "client/cluster.h"
#include "mirror/checkpoints.h"
#include "mirror/config_reconciler.h"
#include "mirror/destination.h"
#include "mirror/notices.h"

namespace mq::mirror {

// Returns whether `cluster` serves MirrorAppend.
Task<Result<bool>> supports_mirror_append(client::Cluster& cluster);

// Destination::find_positions() for an mq cluster or data directory, which `contents` reads.
Task<Result<Positions>> find_positions_in_mq(Source& contents, Topic topic, Topic existing_topic);

// Writes to mq with MirrorAppend, so that each record keeps its offset.
class MqDestination final : public Destination {
 public:
  struct Options {
    std::optional<std::int16_t> replication_factor;
    bool is_backup = false;  // A backup ends with mirror.state=backup.
  };

  // `contents` reads `cluster`.
  MqDestination(client::Cluster& cluster, Source& contents, Options options, Notices& notices,
                ConfigReconciler& config_reconciler)
      : cluster_(cluster),
        contents_(contents),
        options_(options),
        notices_(notices),
        config_reconciler_(config_reconciler) {}

  Task<Result<Positions>> find_positions(Topic topic, Topic existing_topic) override {
    return find_positions_in_mq(contents_, std::move(topic), std::move(existing_topic));
  }
  Task<Result<Positions>> open_topic(Topic topic, std::optional<Topic> existing_topic, Configs configs,
                                     Positions positions) override;
  Task<Result<>> update_configs(std::string topic, Configs configs) override;
  Task<Result<>> close_topic(std::string topic) override;
  Task<Result<>> write_chunks(Chunks chunks) override;
  [[nodiscard]] std::size_t get_max_pending_writes() const override { return 16; }
  [[nodiscard]] Offset translate_offset(const TopicPartition& /*partition*/, Offset source_offset) const override {
    return source_offset;
  }

 private:
  struct OpenTopic {
    Uuid id;
    TopicCheckpoint checkpoint;  // As stored.
    std::vector<Offset> end_offsets;
    std::vector<Offset> sent_end_offsets;  // Includes the pending writes.
  };

  [[nodiscard]] Configs select_supported_configs(const std::string& topic, const Configs& configs);
  Task<Result<>> store_configs(std::string topic, ConfigChanges changes);
  // Updates OpenTopic::end_offsets.
  Task<Result<>> query_end_offsets(std::string topic);
  Task<Result<>> store_checkpoints(const Chunks& chunks);
  Task<Result<>> append_chunks(Chunks chunks);

  client::Cluster& cluster_;
  Source& contents_;
  Options options_;
  Notices& notices_;
  ConfigReconciler& config_reconciler_;
  std::map<std::string, OpenTopic> topics_;
  // A backup has no other replica to take over, so its first storage error ends the retries of all pending writes.
  std::optional<Error> storage_error_;
  // Writes pass store_checkpoints() in the order of their calls.
  std::uint64_t started_write_count_ = 0;
  std::uint64_t admitted_write_count_ = 0;
  async::Event write_admitted_{cluster_.get_scope().get_loop()};
};

}  // namespace mq::mirror
