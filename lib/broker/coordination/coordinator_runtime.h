#pragma once
#include <functional>
#include <map>
#include <mutex>

#include "async/task.h"
#include "coordinator/deadlines.h"
#include "replication/replica.h"

namespace mq::broker {

// Runs a coordinator for one partition of an internal topic, from loading until the leader epoch ends or a write fails.
// Thread-safe: a request runs on its own loop, under one short lock. A change is applied in memory and appended
// immediately, and each response waits until the high watermark has passed all earlier writes. A leader never truncates
// its log, so nothing has to be rolled back.
class CoordinatorRuntime : public std::enable_shared_from_this<CoordinatorRuntime> {
 public:
  struct CoordinatorContext {
    replication::ReplicaPtr replica;
    LeaderEpoch epoch;
    env::Loop& loop;  // Runs the coordinator's timer.
    env::Executor& pool;
    std::function<void()> on_failed;  // Called under the lock, so it may only post a job.
  };

  explicit CoordinatorRuntime(CoordinatorContext context) : context_(std::move(context)) {}
  virtual ~CoordinatorRuntime() = default;

  void start_loading();
  void set_image(const metadata::ImagePtr& image);
  // Pending operations fail with not_coordinator.
  void resign_leadership();
  // Destroys the pending operations. Must be called only after all loops have stopped.
  void discard_operations();
  [[nodiscard]] bool has_ended();
  [[nodiscard]] LeaderEpoch get_epoch() const { return context_.epoch; }

 protected:
  // A step runs under the lock. It returns false to be retried after retry_waiting_steps(), for a few seconds at most.
  // A step may take `on_complete`, and call it under the lock once its response is known.
  using Step = std::function<bool(Job& on_complete)>;
  // Returns none if the step's response may be sent, and otherwise the error to respond with.
  Task<ErrorCode> run_step(env::Loop& loop, Step step);
  // Runs `step` without waiting for its replication. `step` is skipped after the runtime has ended.
  void run_unawaited_step(env::Loop& loop, const std::function<void()>& step);

  // Only steps may call the next four functions.
  [[nodiscard]] Result<> append_batch(Buffer& batch, replication::Replica::AppendOptions options = {});
  void retry_waiting_steps();
  [[nodiscard]] std::size_t get_waiting_step_count() const { return retrying_steps_.size(); }
  void fail_with_error(const Error& cause);

  // The coordinator's interface. During loading only replay_batch() is called, and without the lock.
  [[nodiscard]] virtual Result<> replay_batch(record::Batch batch) = 0;
  virtual void finish_loading() = 0;
  [[nodiscard]] virtual std::vector<Buffer> take_changes() = 0;
  virtual void handle_tick() = 0;
  [[nodiscard]] virtual Instant get_next_tick_time() const = 0;
  virtual void on_image(const metadata::ImagePtr& /*image*/) {}
  // Called after each step. It may only post a job.
  virtual void schedule_pending_work(env::Loop& /*loop*/) {}

 private:
  enum class Phase { loading, serving, ended };
  // The offset that must be replicated before the response, or the reason why the step did not finish.
  using StepResult = std::expected<Offset, ErrorCode>;

  void flush_changes(env::Loop& loop);
  void schedule_timer(Instant deadline);
  void on_timer(Instant deadline);
  void end_runtime();

  const CoordinatorContext context_;
  std::mutex mutex_;
  Phase phase_ = Phase::loading;
  metadata::ImagePtr image_;
  bool has_enough_replicas_ = true;
  Offset log_end_offset_;
  Instant timer_deadline_ = coordinator::no_deadline;

  std::uint64_t last_sequence_ = 0;
  std::map<std::uint64_t, Callback<StepResult>> deferred_steps_;  // Steps that have taken their completion job.
  std::vector<std::uint64_t> completed_sequences_;
  std::vector<Callback<StepResult>> retrying_steps_;
};

}  // namespace mq::broker
