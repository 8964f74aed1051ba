#include "broker/coordination/coordinator_runtime.h"

#include "async/await.h"
#include "base/log.h"
#include "broker/coordination/internal_log.h"

namespace mq::broker {
namespace {

// The timeout for loading, for a transaction to complete, and for replication. After this timeout, clients rediscover
// the coordinator.
constexpr Duration operation_timeout = 5s;
constexpr Duration retry_check_interval = 250ms;

bool is_loss_of_leadership(ErrorCode error) {
  return error == ErrorCode::not_leader_or_follower || error == ErrorCode::fenced_leader_epoch;
}

}  // namespace

void CoordinatorRuntime::start_loading() {
  context_.pool.post([this, self = shared_from_this()] {
    const Result<Offset> loaded_end_offset = replay_log(*context_.replica, context_.epoch, Offset(0),
                                                        [this](record::Batch batch) { return replay_batch(batch); });
    const std::lock_guard lock(mutex_);
    if (phase_ == Phase::ended) return;
    if (!loaded_end_offset) return fail_with_error(loaded_end_offset.error());
    phase_ = Phase::serving;
    log_end_offset_ = *loaded_end_offset;
    on_image(image_);
    finish_loading();
    flush_changes(context_.loop);
    retry_waiting_steps();
  });
}

void CoordinatorRuntime::set_image(const metadata::ImagePtr& image) {
  const std::lock_guard lock(mutex_);
  image_ = image;
  has_enough_replicas_ = !image->find_partition(context_.replica->get_id())->is_below_min_isr();
  if (phase_ != Phase::serving) return;
  on_image(image);
  flush_changes(context_.loop);
}

void CoordinatorRuntime::resign_leadership() {
  const std::lock_guard lock(mutex_);
  end_runtime();
}

void CoordinatorRuntime::discard_operations() {
  const auto cancelled_callbacks = std::pair(std::exchange(deferred_steps_, {}), std::exchange(retrying_steps_, {}));
}

bool CoordinatorRuntime::has_ended() {
  const std::lock_guard lock(mutex_);
  return phase_ == Phase::ended;
}

void CoordinatorRuntime::end_runtime() {
  phase_ = Phase::ended;
  for (auto& [sequence, resume] : std::exchange(deferred_steps_, {}))
    resume(std::unexpected(ErrorCode::not_coordinator));
  retry_waiting_steps();
}

void CoordinatorRuntime::fail_with_error(const Error& cause) {
  if (!is_loss_of_leadership(cause.code)) {
    log::warn("the coordinator of {} is reloading: {}", context_.replica->get_name().to_string(),
              cause.message.empty() ? get_error_name(cause.code) : cause.message);
  }
  end_runtime();
  context_.on_failed();
}

void CoordinatorRuntime::retry_waiting_steps() {
  for (auto& resume : std::exchange(retrying_steps_, {})) resume(std::unexpected(ErrorCode::concurrent_transactions));
}

Result<> CoordinatorRuntime::append_batch(Buffer& batch, replication::Replica::AppendOptions options) {
  options.durability = replication::Durability::append_result;
  options.epoch = context_.epoch;
  log_end_offset_ = MQ_TRY(context_.replica->append_batch(batch.span(), options)).end;
  return {};
}

void CoordinatorRuntime::flush_changes(env::Loop& loop) {
  if (phase_ != Phase::serving) return;
  for (Buffer& batch : take_changes()) {
    if (const Result<> append_result = append_batch(batch); !append_result)
      return fail_with_error(append_result.error());
  }
  for (const std::uint64_t sequence : std::exchange(completed_sequences_, {}))
    deferred_steps_.extract(sequence).mapped()(log_end_offset_);
  schedule_pending_work(loop);
  schedule_timer(get_next_tick_time());
}

void CoordinatorRuntime::run_unawaited_step(env::Loop& loop, const std::function<void()>& step) {
  const std::lock_guard lock(mutex_);
  if (phase_ != Phase::serving) return;
  step();
  flush_changes(loop);
}

// An earlier deadline gets its own timer, and the later timer then has no effect.
void CoordinatorRuntime::schedule_timer(Instant deadline) {
  if (deadline >= timer_deadline_) return;
  timer_deadline_ = deadline;
  context_.loop.post([&loop = context_.loop, weak_self = weak_from_this(), deadline] {
    loop.post_after(deadline - loop.now(), [weak_self, deadline] {
      if (const auto self = weak_self.lock()) self->on_timer(deadline);
    });
  });
}

void CoordinatorRuntime::on_timer(Instant deadline) {
  const std::lock_guard lock(mutex_);
  if (deadline != timer_deadline_) return;
  timer_deadline_ = coordinator::no_deadline;
  retry_waiting_steps();
  if (phase_ != Phase::serving) return;
  handle_tick();
  flush_changes(context_.loop);
}

Task<ErrorCode> CoordinatorRuntime::run_step(env::Loop& loop, Step step) {
  const auto self = shared_from_this();
  const Instant deadline = loop.now() + operation_timeout;
  StepResult result;
  do {
    std::unique_lock lock(mutex_);
    if (phase_ == Phase::ended) co_return ErrorCode::not_coordinator;
    if (!has_enough_replicas_) co_return ErrorCode::coordinator_not_available;
    const std::uint64_t sequence = ++last_sequence_;
    Job on_complete = [this, sequence] { completed_sequences_.push_back(sequence); };
    const bool is_step_complete = phase_ == Phase::serving && step(on_complete);
    const bool is_deferred = !on_complete && std::erase(completed_sequences_, sequence) == 0;
    flush_changes(loop);
    if (phase_ == Phase::ended) co_return ErrorCode::not_coordinator;
    result = log_end_offset_;
    if (is_step_complete && !is_deferred) break;
    if (!is_step_complete && loop.now() >= deadline) {
      co_return phase_ == Phase::loading ? ErrorCode::coordinator_load_in_progress : ErrorCode::concurrent_transactions;
    }
    result = co_await async::wait_for<StepResult>(loop, [&](Callback<StepResult> resume) {
      (is_deferred ? deferred_steps_[sequence] : retrying_steps_.emplace_back()) = std::move(resume);
      if (!is_deferred) schedule_timer(loop.now() + retry_check_interval);
      lock.unlock();
    });
  } while (!result && result.error() == ErrorCode::concurrent_transactions);
  if (!result) co_return result.error();

  const ErrorCode error =
      co_await wait_until_committed(loop, *context_.replica, context_.epoch, *result, operation_timeout);
  if (error == ErrorCode::none) co_return error;
  co_return is_loss_of_leadership(error) ? ErrorCode::not_coordinator : ErrorCode::coordinator_not_available;
}

}  // namespace mq::broker
