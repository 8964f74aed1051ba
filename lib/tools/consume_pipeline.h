#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/consumer.h"
#include "tools/consume_job.h"
#include "tools/consume_range.h"
#include "tools/data_loss_detector.h"
#include "tools/position_tracker.h"
#include "tools/record_writer.h"
#include "tools/terminal.h"
#include "tools/topic_selector.h"

namespace mq::tools {

// Passes the records of the assigned partitions through a filter to a Sink, and counts them. Its owner decides when to
// assign partitions, commit and stop.
class ConsumePipeline final : public client::Consumer::Listener {
 public:
  ConsumePipeline(env::Loop& loop, const ConsumeJob& job, const ClientConfig& client_config,
                  format::RecordFilter filter, format::Printer printer);

  // Loads the topics, opens the sink and resolves the end offsets. See TopicSelector::load_initial_topics().
  Task<Result<>> open(std::function<bool()> should_stop);
  // `committed_offsets` has the group's offsets for `partitions`.
  Task<Result<>> assign_partitions(std::vector<TopicPartition> partitions, client::EpochOffsets committed_offsets);
  // Adds the topics and partitions that have been created since the last call. Returns true if there are any.
  Task<Result<bool>> add_new_partitions();
  // Stops reading the topics of TopicSelector::remove_deleted_topics(), reports them, and returns them.
  Task<client::Cluster::Names> remove_deleted_topics();
  // Makes the current end offsets of the assigned partitions their end offsets in the range.
  Task<Result<>> limit_to_current_ends();
  // Commits the positions for `group`, which may be null, once the records below them are written.
  Task<Result<>> commit_positions(client::GroupMember* group);
  // Stops counting the matches since the last commit, whose transaction has been aborted.
  void roll_back_match_count();

  // Fails if reading or writing has failed.
  [[nodiscard]] Result<> get_status() {
    return sink_.get_status().and_then([this] { return status_; });
  }
  [[nodiscard]] std::int64_t get_match_count() const { return match_count_; }
  [[nodiscard]] bool has_reached_count() const { return match_count_ == max_match_count_; }
  [[nodiscard]] Instant get_last_activity_time() const { return last_activity_time_; }
  void record_activity() { last_activity_time_ = cluster_.get_scope().now(); }

  [[nodiscard]] client::Consumer& get_consumer() { return consumer_; }
  // The event is notified when the count, all end offsets or an error is reached, or the sink's capacity changes.
  [[nodiscard]] async::Event& get_state_event() { return state_changed_; }
  [[nodiscard]] Sink& get_sink() { return sink_; }
  [[nodiscard]] const TopicSelector& get_topics() const { return topics_; }
  [[nodiscard]] ConsumeRange& get_range() { return range_; }
  [[nodiscard]] PositionTracker& get_positions() { return positions_; }
  [[nodiscard]] DataLossDetector& get_data_loss_detector() { return data_loss_detector_; }

 private:
  void on_batch(const TopicPartition& source, record::Batch batch, Offset start_offset) override;
  void on_advanced(const TopicPartition& source, Offset next_offset, LeaderEpoch epoch) override;
  void on_position_reset(const TopicPartition& source, Offset position, Offset next_offset) override;
  void on_stalled(const Error& cause) override;
  void on_failure(const Error& cause) override;
  [[nodiscard]] bool handles_topic_deletion(const std::string& topic) const override {
    return topics_.is_selected_by_pattern(topic);
  }
  void fail_partition(const TopicPartition& source, const Error& cause);

  const ConsumeJob& job_;
  protocol::Isolation isolation_;
  client::Consumer consumer_;
  client::Cluster& cluster_;
  async::Event state_changed_;
  RecordWriter writer_;
  Sink& sink_ = writer_.get_sink();
  std::optional<ProgressReporter> progress_;
  TopicSelector topics_;
  ConsumeRange range_;
  PositionTracker positions_;
  DataLossDetector data_loss_detector_;
  std::int64_t max_match_count_;
  std::int64_t read_count_ = 0;  // Includes the records that did not match.
  std::int64_t match_count_ = 0;
  std::int64_t committed_match_count_ = 0;
  Instant last_activity_time_;
  Buffer scratch_;
  Result<> status_;
};

}  // namespace mq::tools
