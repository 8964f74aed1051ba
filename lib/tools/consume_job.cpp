#include "tools/consume_job.h"

#include <cstdio>

#include "base/diagnostics.h"
#include "base/text.h"
#include "env/pipes.h"
#include "tools/consume_pipeline.h"
#include "tools/consume_result.h"
#include "tools/filter_watchdog.h"
#include "tools/session.h"
#include "tools/share_consume_job.h"
#include "tools/terminal.h"

namespace mq::tools {
namespace {

constexpr Duration new_partition_check_interval = 5s;
// The first use of a group creates the offsets topic, which a shorter --timeout must not interrupt.
constexpr Duration min_coordinator_lookup_timeout = 10s;

// Runs a ConsumePipeline: schedules its assignments, commits and rebalances, and decides when and how the job ends.
class ConsoleConsumer {
 public:
  ConsoleConsumer(env::SystemLoop& loop, const ConsumeJob& job, const ClientConfig& client_config,
                  format::RecordFilter filter, format::Printer printer)
      : job_(job),
        client_config_(client_config),
        pipeline_(loop, job, client_config, std::move(filter), std::move(printer)),
        timer_(loop.make_timer()),
        interrupt_handler_(loop, [this] { on_signal(); }) {
    if (job.deadline) cluster_.get_scope().post_after(*job.deadline, [this, &loop] { on_deadline(loop); });
    if (!job.group) return;
    client::GroupOptions options = client_config.group;
    options.lookup_timeout = client_config.cluster.request_timeout;
    if (job.timeout) {
      options.lookup_timeout =
          std::min(options.lookup_timeout, std::max<Duration>(*job.timeout, min_coordinator_lookup_timeout));
    }
    // A bounded job could otherwise finish before it receives its complete assignment.
    options.waits_for_complete_assignment = range_.is_bounded() || job.timeout || job.deadline;
    group_.emplace(cluster_, *job.group, job.topics, options);
    group_->on_rebalance([this] {
      must_join_ = true;
      state_changed_.notify_all();
    });
  }

  Task<Result<int>> run_job() {
    const Result<> start_result = co_await start_consumer();
    if (!start_result && interrupt_handler_.is_interrupted()) co_return interrupt_handler_.get_exit_status();
    if (!start_result) co_return make_error(start_result.error());
    has_started_ = true;
    Result<> result = co_await run_consume_loop();
    const bool may_read_more = result && !pipeline_.has_reached_count() && !interrupt_handler_.is_interrupted();
    if (may_read_more) co_await remove_deleted_topics();
    if (may_read_more && has_passed_deadline_ && job_.expected_count && !range_.is_bounded())
      result = co_await read_to_current_ends();
    if (result && is_done() && !pipeline_.has_reached_count()) result = co_await data_loss_detector_.validate_ends();
    // After a timeout, a partition that cannot be read may still have unread records.
    if (result && !is_done() && !interrupt_handler_.is_interrupted()) result = consumer_.check_readable();
    // Records that were consumed are written out even after a broker error. A failed copy is aborted here.
    if (sink_.get_status() || is_done() || job_.destination_topic) {
      Result<> commit_result = co_await commit_positions();
      if (commit_result) commit_result = co_await sink_.close();
      if (result) result = commit_result;
    }
    if (group_) co_await group_->leave_group();
    if (job_.has_kafka_semantics)
      std::fputs(fmt::format("Processed a total of {} messages\n", pipeline_.get_match_count()).c_str(), stderr);

    if (get_error_code(result) == ErrorCode::interrupted) co_return interrupt_handler_.get_exit_status();
    if (!result) co_return make_error(result.error());
    const bool has_goal = job_.count || job_.expected_count || range_.is_bounded();
    if (!is_done() && interrupt_handler_.is_interrupted() && has_goal) co_return interrupt_handler_.get_exit_status();
    if (!interrupt_handler_.is_interrupted() || is_done()) result = check_consume_result(job_, make_result());
    if (!result) co_return make_error(result.error());
    // The final commit covers all records that were read, and `data_loss_detector_` records every skipped offset, so
    // exit status 0 means that the output is complete.
    co_return data_loss_detector_.has_lost_records() || (job_.decoder && job_.decoder->has_undecoded_records()) ? 1 : 0;
  }

  // Returns the error of a job that on_deadline() has stopped.
  [[nodiscard]] Error make_deadline_error() const { return tools::make_deadline_error(job_, make_result()); }

 private:
  [[nodiscard]] bool is_done() const {
    return pipeline_.has_reached_count() || (range_.is_bounded() && has_assignment_ && positions_.are_all_finished());
  }
  [[nodiscard]] bool should_stop() const {
    return (has_passed_deadline_ && !is_reading_to_current_ends_) || interrupt_handler_.is_interrupted();
  }

  [[nodiscard]] ConsumeResult make_result() const {
    using enum ConsumeResult::StopReason;
    ConsumeResult result{is_done()        ? completion
                         : has_timed_out_ ? timeout
                                          : deadline,
                         pipeline_.get_match_count(), topics_.describe_missing_topics()};
    if (!result.wait_subject && !has_assignment_)
      result.wait_subject = has_started_ && group_ ? "an assignment in group " + quote(*job_.group) : "the brokers";
    if (!result.wait_subject && is_reading_to_current_ends_)
      result.wait_subject = "the records that were written before the deadline";
    return result;
  }

  Task<Result<>> start_consumer() {
    const auto should_stop_waiting = [this, start_time = cluster_.get_scope().now()] {
      return should_stop() || (job_.timeout && cluster_.get_scope().now() - start_time >= *job_.timeout);
    };
    MQ_AWAIT(open_result, pipeline_.open(should_stop_waiting));
    must_join_ = group_.has_value();
    schedule_partition_check();
    if (group_) co_return Result<>();
    co_return co_await assign_partitions(range_.get_initial_partitions());
  }

  Task<Result<>> assign_partitions(std::vector<TopicPartition> partitions) {
    client::EpochOffsets committed_offsets;
    if (group_ && !partitions.empty()) {
      MQ_AWAIT(fetch_result, group_->fetch_offsets(partitions));
      committed_offsets = std::move(*fetch_result);
    }
    MQ_AWAIT(assign_result, pipeline_.assign_partitions(std::move(partitions), std::move(committed_offsets)));
    has_assignment_ = true;
    co_return Result<>();
  }

  // Returns when the job is done, has timed out, has been interrupted or has failed.
  Task<Result<>> run_consume_loop() {
    next_commit_time_ = cluster_.get_scope().now() + client_config_.commit_interval;
    while (!is_done() && !should_stop()) {
      if (Result<> status = pipeline_.get_status(); !status) co_return status;
      MQ_AWAIT(ran_task, run_due_task());
      if (*ran_task) continue;

      const Instant now = cluster_.get_scope().now();
      if (!sink_.has_capacity() || std::exchange(was_full_, false)) pipeline_.record_activity();
      Instant deadline = group_ ? std::min(next_commit_time_, next_partition_check_time_) : next_partition_check_time_;
      if (range_.get_future_end_time()) deadline = std::min(deadline, now + 100ms);
      if (job_.timeout) {
        has_timed_out_ = now - pipeline_.get_last_activity_time() >= *job_.timeout;
        if (has_timed_out_) break;
        deadline = std::min(deadline, pipeline_.get_last_activity_time() + *job_.timeout);
      }
      was_full_ = !sink_.has_capacity();
      if (!was_full_) consumer_.resume_delivery();
      timer_->set_deadline(deadline, [this] { state_changed_.notify_all(); });
      co_await state_changed_.wait();
    }
    co_return Result<>();
  }

  // An expected count holds for all records that exist at the deadline, including those that have not been fetched yet.
  Task<Result<>> read_to_current_ends() {
    if (!has_assignment_) co_return Result<>();
    is_reading_to_current_ends_ = true;
    MQ_AWAIT(assign_result, assign_new_partitions());
    if (must_join_) {
      MQ_AWAIT(join_result, rejoin_group());
    }
    MQ_AWAIT(limit_result, pipeline_.limit_to_current_ends());
    while (!positions_.are_all_finished() && !interrupt_handler_.is_interrupted()) {
      if (Result<> status = pipeline_.get_status(); !status) co_return status;
      if (sink_.has_capacity()) consumer_.resume_delivery();
      co_await state_changed_.wait();
    }
    is_reading_to_current_ends_ = false;
    co_return Result<>();
  }

  // Runs the first task that is due. Returns false if no task is due.
  Task<Result<bool>> run_due_task() {
    const Instant now = cluster_.get_scope().now();
    Result<> result;
    if (must_join_) {
      result = co_await rejoin_group();
    } else if (group_ && now >= next_commit_time_) {
      result = co_await commit_positions();
      if (client::is_loss_of_membership(get_error_code(result))) result = handle_lost_partitions(result.error());
      next_commit_time_ = cluster_.get_scope().now() + client_config_.commit_interval;
    } else if (range_.get_future_end_time() &&
               env::get_system_clock().get_wall_time() >= *range_.get_future_end_time()) {
      result = co_await range_.resolve_future_end_time();
      if (result) positions_.check_end_offsets();
    } else if (now >= next_partition_check_time_) {
      co_await remove_deleted_topics();
      result = co_await data_loss_detector_.validate_ends();
      if (result) result = co_await assign_new_partitions();
      schedule_partition_check();
    } else {
      co_return false;
    }
    if (result) co_return true;
    // A topic may have been deleted during the task, which is then repeated.
    if (co_await remove_deleted_topics()) co_return true;
    co_return make_error(result.error());
  }

  void schedule_partition_check() {
    next_partition_check_time_ =
        cluster_.get_scope().now() + topics_.get_poll_interval().value_or(new_partition_check_interval);
  }

  Task<Result<>> assign_new_partitions() {
    MQ_AWAIT(has_new_partitions, pipeline_.add_new_partitions());
    must_join_ |= group_ && *has_new_partitions;
    if (group_) co_return Result<>();
    std::vector<TopicPartition> partitions = range_.list_partitions();
    std::erase_if(partitions, [this](const TopicPartition& partition) { return positions_.is_assigned(partition); });
    if (partitions.empty()) co_return Result<>();
    co_return co_await assign_partitions(std::move(partitions));
  }

  // Returns true if a topic that only the pattern selects has been deleted.
  Task<bool> remove_deleted_topics() {
    const client::Cluster::Names deleted_topics = co_await pipeline_.remove_deleted_topics();
    if (group_ && !deleted_topics.empty()) {
      for (const std::string& topic : deleted_topics) group_->remove_topic(topic);
      must_join_ = true;
    }
    co_return !deleted_topics.empty();
  }

  Task<Result<>> commit_positions() {
    // The offset of a deleted topic would fail the commit.
    if (group_) co_await remove_deleted_topics();
    co_return co_await pipeline_.commit_positions(group_ && job_.commits_offsets ? &*group_ : nullptr);
  }

  void revoke_partitions() {
    positions_.unassign_all_partitions();
    has_assignment_ = false;
    must_join_ = true;
  }

  // The positions are discarded without a commit, so the next owner starts at the last commit. Records that were copied
  // in a transaction have been aborted, and do not count as consumed.
  Result<> handle_lost_partitions(const Error& cause) {
    if (client_config_.producer.transactional_id) {
      pipeline_.roll_back_match_count();
    } else {
      print_diagnostic(cause.message + "; the records since the last commit will be read again");
    }
    revoke_partitions();
    return {};
  }

  // The commit must precede join_group(), because join_group() lets the coordinator assign the partitions to another
  // member.
  Task<Result<>> rejoin_group() {
    Result<> result = co_await commit_positions();
    if (client::is_loss_of_membership(get_error_code(result))) result = handle_lost_partitions(result.error());
    if (!result) co_return result;
    revoke_partitions();

    // Joining lasts until the slowest member has joined, so it runs in the background, where it cannot delay a signal.
    assignment_.reset();
    group_->set_topics(topics_.get_topics());
    spawn(group_->join_group(), [this](Result<std::vector<TopicPartition>> assignment) {
      assignment_ = std::move(assignment);
      state_changed_.notify_all();
    });
    timer_->set_deadline(cluster_.get_scope().now() + wait_notice_delay, [this] {
      if (assignment_) return;
      print_diagnostic(fmt::format("waiting to join group {}: {}", quote(*job_.group), group_->describe_join_wait()));
    });
    while (!assignment_ && !should_stop() && sink_.get_status()) co_await state_changed_.wait();
    must_join_ = false;
    if (!assignment_) co_return Result<>();
    if (!*assignment_) co_return make_error(assignment_->error());
    co_return co_await assign_partitions(**assignment_);
  }

  void on_signal() {
    state_changed_.notify_all();
    cluster_.get_scope().post_after(blocked_output_timeout, [this] { sink_.cancel_output(); });
  }

  // A job that has not started has nothing to write or commit, so it is stopped at once.
  void on_deadline(env::SystemLoop& loop) {
    if (!has_started_) return loop.stop();
    has_passed_deadline_ = true;
    state_changed_.notify_all();
    cluster_.get_scope().post_after(stop_grace_period, [&loop] { loop.stop(); });
  }

  const ConsumeJob& job_;
  const ClientConfig& client_config_;
  ConsumePipeline pipeline_;
  client::Consumer& consumer_ = pipeline_.get_consumer();
  client::Cluster& cluster_ = consumer_.get_cluster();
  async::Event& state_changed_ = pipeline_.get_state_event();
  Sink& sink_ = pipeline_.get_sink();
  const TopicSelector& topics_ = pipeline_.get_topics();
  ConsumeRange& range_ = pipeline_.get_range();
  PositionTracker& positions_ = pipeline_.get_positions();
  DataLossDetector& data_loss_detector_ = pipeline_.get_data_loss_detector();
  std::unique_ptr<env::Timer> timer_;
  InterruptHandler interrupt_handler_;
  std::optional<client::GroupMember> group_;
  std::optional<Result<std::vector<TopicPartition>>> assignment_;
  bool has_started_ = false;
  bool has_timed_out_ = false;
  bool has_passed_deadline_ = false;
  bool is_reading_to_current_ends_ = false;
  bool has_assignment_ = false;
  bool must_join_ = false;
  bool was_full_ = false;
  Instant next_commit_time_;
  Instant next_partition_check_time_;
};

}  // namespace

Result<int> run_consume_job(const ConsumeJob& job, format::RecordFilter filter, ClientConfig client_config) {
  using Target = format::Printer::Target;
  auto printer = MQ_TRY(format::Printer::make(job.format, is_stdout_terminal() ? Target::terminal : Target::pipe));
  if (job.share_group) return run_share_consume_job(job, std::move(printer), client_config);
  if (job.is_bounded()) client_config.consumer.timeout = client_config.cluster.request_timeout;
  // A commit waits until the pipe is empty, so the pipe is not enlarged for a group.
  if (!job.group) env::enlarge_stdout_pipe();
  const auto loop = env::SystemLoop::make();
  ConsoleConsumer console_consumer(*loop, job, client_config, std::move(filter), std::move(printer));
  if (auto exit_status = run_until_stopped(*loop, console_consumer.run_job())) return *exit_status;
  return make_error(console_consumer.make_deadline_error());
}

}  // namespace mq::tools
