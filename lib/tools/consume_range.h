#pragma once
#include <limits>

#include "client/offsets.h"
#include "tools/consume_job.h"
#include "tools/topic_selector.h"

namespace mq::tools {

// Resolves the partitions of a ConsumeJob, and the start and end offset of each partition.
class ConsumeRange {
 public:
  static constexpr Offset unbounded_end_offset{std::numeric_limits<std::int64_t>::max()};

  ConsumeRange(client::Cluster& cluster, const ConsumeJob& job, const TopicSelector& topics,
               protocol::Isolation isolation)
      : cluster_(cluster), job_(job), topics_(topics), isolation_(isolation) {}

  // Selects the partitions of the loaded topics, and validates --from and --until against their log end offsets.
  Task<Result<>> select_partitions();
  // Returns the partitions that select_partitions() found.
  [[nodiscard]] const std::vector<TopicPartition>& get_initial_partitions() const { return initial_partitions_; }
  // Adds and returns the partitions that are new in the cached metadata.
  [[nodiscard]] Result<std::vector<TopicPartition>> add_new_partitions();
  // Returns the initial and the added partitions.
  [[nodiscard]] std::vector<TopicPartition> list_partitions() const;
  void remove_topic(const std::string& topic);

  // Returns the start offsets of `partitions`, which have no committed offset.
  Task<Result<client::Offsets>> resolve_start_offsets(std::vector<TopicPartition> partitions);
  // Resolves -e and --until to end offsets, unless --until is a time in the future.
  Task<Result<>> resolve_end_offsets();
  // Lowers the end offsets to --until, once get_future_end_time() has passed.
  Task<Result<>> resolve_future_end_time();

  [[nodiscard]] bool is_bounded() const { return job_.is_bounded(); }
  // Returns the exclusive end offset of `partition`, or `unbounded_end_offset` if it has no end offset or that offset
  // is not yet resolved.
  [[nodiscard]] Offset get_end_offset(const TopicPartition& partition) const;
  void set_end_offset(const TopicPartition& partition, Offset end) { end_offsets_[partition] = end; }
  // Returns whether the end offset of `partition` was looked up in its log, so that a truncation invalidates it.
  [[nodiscard]] bool is_end_from_log(const TopicPartition& partition) const;
  // With -e, returns the end offsets at the start of the job.
  [[nodiscard]] const client::EpochOffsets& get_initial_ends() const { return initial_ends_; }
  // Returns the --until time if it was in the future and has not yet been resolved to offsets.
  [[nodiscard]] std::optional<Timestamp> get_future_end_time() const { return future_end_time_; }

 private:
  Task<Result<>> check_offset_arguments();
  Task<Result<>> fetch_initial_ends();
  Task<Result<>> apply_until_limit();

  client::Cluster& cluster_;
  const ConsumeJob& job_;
  const TopicSelector& topics_;
  protocol::Isolation isolation_;
  std::vector<TopicPartition> initial_partitions_;
  client::Offsets end_offsets_;
  client::EpochOffsets initial_ends_;
  client::Offsets clamped_starts_;  // The log end offsets that are below the --from offset.
  std::optional<Timestamp> future_end_time_;
};

}  // namespace mq::tools
