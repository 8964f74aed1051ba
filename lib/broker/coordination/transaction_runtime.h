#pragma once
#include "broker/coordination/coordinator_dependencies.h"
#include "broker/coordination/typed_coordinator_runtime.h"
#include "coordinator/transaction/transaction_coordinator.h"

namespace mq::broker {

class TransactionRuntime final : public TypedCoordinatorRuntime<coordinator::TransactionCoordinator> {
 public:
  static constexpr std::string_view topic = metadata::transactions_topic;
  TransactionRuntime(const CoordinatorDependencies& dependencies, CoordinatorContext context,
                     const metadata::ImagePtr& image);

 private:
  void schedule_pending_work(env::Loop& loop) override;
  Task<> complete_transaction(env::Loop& loop, coordinator::TransactionCoordinator::Decision decision);
  Task<> fetch_producer_ids(env::Loop& loop, std::size_t id_count);

  const CoordinatorDependencies& dependencies_;
  bool is_fetching_producer_id_ = false;
  // Each fetch retries all waiting steps, so the next fetch has an id for each step that was waiting.
  std::size_t next_fetch_size_ = 1;
};

}  // namespace mq::broker
