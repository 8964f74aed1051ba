#pragma once
#include "broker/coordination/coordinator_runtime.h"

namespace mq::broker {

// Adapts the state machine `Coordinator` to CoordinatorRuntime.
template <class Coordinator>
class TypedCoordinatorRuntime : public CoordinatorRuntime {
 public:
  template <class... Args>
  explicit TypedCoordinatorRuntime(CoordinatorContext context, Args&&... args)
      : CoordinatorRuntime(std::move(context)), coordinator_(std::forward<Args>(args)...) {}

  // Calls step(coordinator), which stores its response with the caller. The response may be sent if the result is none.
  // A step that returns concurrent_transactions is retried after each state change.
  template <class StepFunction>
  Task<ErrorCode> run_operation(env::Loop& loop, StepFunction step) {
    return run_step(loop, [this, step](Job& on_complete) {
      if constexpr (std::invocable<StepFunction, Coordinator&, Job>) {
        step(coordinator_, std::exchange(on_complete, nullptr));
      } else if constexpr (std::is_void_v<std::invoke_result_t<StepFunction, Coordinator&>>) {
        step(coordinator_);
      } else {
        return step(coordinator_) != ErrorCode::concurrent_transactions;
      }
      return true;
    });
  }

 protected:
  Result<> replay_batch(record::Batch batch) override { return coordinator_.replay_batch(batch); }
  void finish_loading() override { coordinator_.finish_loading(); }
  std::vector<Buffer> take_changes() override { return coordinator_.take_changes(); }
  void handle_tick() override { coordinator_.handle_tick(); }
  [[nodiscard]] Instant get_next_tick_time() const override { return coordinator_.get_next_tick_time(); }

  Coordinator coordinator_;
};

}  // namespace mq::broker
