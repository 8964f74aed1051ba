#include "broker/coordination/transaction_runtime.h"

#include "async/await.h"
#include "async/backoff.h"
#include "async/when_all.h"
#include "broker/controller_client.h"
#include "broker/coordination/transaction_marker_channel.h"
#include "metadata/retention_configs.h"

namespace mq::broker {
namespace {

constexpr Duration max_marker_backoff = 100ms;
constexpr Duration producer_id_retry_backoff = 500ms;

coordinator::TransactionConfig make_transaction_config(const BrokerState& broker, const metadata::Image& image) {
  const ConfigValues static_configs =
      metadata::extend_retention(image, broker.get_self(), broker.config.static_configs);
  const LayeredConfig configs{.static_broker = &static_configs};
  return {configs.get<"transaction.max.timeout.ms">(), configs.get<"transactional.id.expiration.ms">(),
          static_cast<std::size_t>(configs.get<"coordinator.max.ids">())};
}

}  // namespace

TransactionRuntime::TransactionRuntime(const CoordinatorDependencies& dependencies, CoordinatorContext context,
                                       const metadata::ImagePtr& image)
    : TypedCoordinatorRuntime(context, env::CorrectedClock(context.loop.get_clock(), dependencies.broker.clock_skew),
                              make_transaction_config(dependencies.broker, *image), context.epoch,
                              dependencies.counters.accepted_connections + 1),
      dependencies_(dependencies) {}

void TransactionRuntime::schedule_pending_work(env::Loop& loop) {
  for (auto& decision : coordinator_.take_decisions()) {
    loop.post([this, &loop, self = shared_from_this(), pending_decision = std::move(decision)]() mutable {
      spawn(complete_transaction(loop, std::move(pending_decision)));
    });
  }
  if (coordinator_.needs_producer_id() && !std::exchange(is_fetching_producer_id_, true)) {
    loop.post([this, &loop, self = shared_from_this(), id_count = next_fetch_size_] {
      spawn(fetch_producer_ids(loop, id_count));
    });
  }
}

Task<> TransactionRuntime::complete_transaction(env::Loop& loop,
                                                coordinator::TransactionCoordinator::Decision decision) {
  const auto self = shared_from_this();
  bool is_decision_replicated = false;
  for (async::Backoff backoff(1ms, max_marker_backoff); !has_ended();) {
    // Until the decision is replicated, a later coordinator could decide otherwise.
    if (!is_decision_replicated) is_decision_replicated = co_await run_operation(loop, [](auto&) {}) == ErrorCode::none;
    if (is_decision_replicated) co_await dependencies_.marker_channel.send_markers(loop, decision.marker);
    if (is_decision_replicated && decision.marker.topics.empty()) break;
    co_await async::sleep(loop, backoff.get_next_delay());
  }
  run_unawaited_step(loop, [&] {
    coordinator_.complete_transaction(decision.transactional_id);
    retry_waiting_steps();
  });
}

Task<> TransactionRuntime::fetch_producer_ids(env::Loop& loop, std::size_t id_count) {
  const auto self = shared_from_this();
  std::vector<Task<Result<ProducerId>>> allocations;
  allocations.reserve(id_count);
  while (allocations.size() < id_count) allocations.push_back(dependencies_.controller.allocate_producer_id(loop));
  const std::vector<Result<ProducerId>> ids = co_await async::when_all(std::move(allocations));
  if (!ids.front()) co_await async::sleep(loop, producer_id_retry_backoff);
  run_unawaited_step(loop, [&] {
    is_fetching_producer_id_ = false;
    for (const Result<ProducerId>& id : ids) {
      if (id) coordinator_.add_spare_producer_id(*id);
    }
    next_fetch_size_ = std::max<std::size_t>(1, get_waiting_step_count());
    retry_waiting_steps();
  });
}

}  // namespace mq::broker
