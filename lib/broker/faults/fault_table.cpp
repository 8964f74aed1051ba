#include "broker/faults/fault_table.h"

#include "async/await.h"
#include "async/when_all.h"
#include "broker/peers.h"
#include "protocol/messages/faults.h"

namespace mq::broker {
namespace {

constexpr Duration fault_exchange_timeout = 2s;
// A cleared fault is retained so that a stale copy cannot restore it.
constexpr std::int64_t max_cleared_faults = 1000;

}  // namespace

// The inter-broker request and its response, which holds the receiver's faults.
struct FaultTable::Exchange {
  using Response = Exchange;

  Faults faults;
  Uuid claimed_fault;  // In a request, the fault of which a hit is claimed. In a response, valid if it is granted.
  bool is_enabled = true;
  void visit_fields(auto& f) { f(faults)(claimed_fault)(is_enabled); }
};

FaultTable::FaultTable(const BrokerState& broker, env::Loop& control_loop, Peers& peers, Uuid incarnation)
    : broker_(broker), control_loop_(control_loop), peers_(peers), incarnation_(incarnation) {
  peers_.register_request_handler<Exchange>(
      PeerMessageType::faults, [this](const Exchange& request, Callback<Exchange> send_response) {
        if (!broker_.config.accepts_faults) return send_response({.is_enabled = false});
        merge_updates(request.faults);
        const bool is_granted = request.claimed_fault.is_valid() && count_hit(request.claimed_fault);
        send_response({get_faults(), is_granted ? request.claimed_fault : Uuid{}});
      });
}

FaultTable::~FaultTable() = default;

FaultTable::Faults FaultTable::get_faults() const {
  const std::lock_guard lock(mutex_);
  return faults_;
}

void FaultTable::merge_updates(const Faults& updates) {
  const std::lock_guard lock(mutex_);
  protocol::merge_faults(faults_, updates);
  std::int64_t excess_count = std::ranges::count_if(faults_, &protocol::Fault::is_cleared) - max_cleared_faults;
  std::erase_if(faults_, [&](const protocol::Fault& fault) { return fault.is_cleared && excess_count-- > 0; });
  has_active_faults_ = std::ranges::any_of(faults_, &protocol::Fault::is_active);
}

bool FaultTable::count_hit(Uuid id) {
  {
    const std::lock_guard lock(mutex_);
    const auto fault = std::ranges::find(faults_, id, &protocol::Fault::id);
    if (fault == faults_.end() || !fault->is_active()) return false;
    ++fault->get_hit_counter(incarnation_);
    has_active_faults_ = std::ranges::any_of(faults_, &protocol::Fault::is_active);
  }
  if (is_broadcast_scheduled_.exchange(true)) return true;
  control_loop_.post([this] {
    is_broadcast_scheduled_ = false;
    const metadata::ImagePtr image = broker_.get_image();
    for (const auto& [node, registration] : image->get_brokers()) send_faults(node);
  });
  return true;
}

void FaultTable::send_faults(NodeId node) {
  const Exchange update{get_faults()};
  if (node != broker_.get_self() && !update.faults.empty()) peers_.send_message(node, PeerMessageType::faults, update);
}

Task<Result<FaultTable::Exchange>> FaultTable::call_peer(env::Loop& loop, NodeId node, Exchange request) {
  // A fenced node may be paused. It gets the request, but its response is not awaited.
  const Duration timeout = broker_.get_image()->is_alive(node) ? fault_exchange_timeout : Duration{};
  Result<Exchange> response = co_await async::call_on_executor<Result<Exchange>>(
      loop, control_loop_, [&](Callback<Result<Exchange>> on_complete) {
        peers_.send_request(node, PeerMessageType::faults, request, timeout, std::move(on_complete));
      });
  if (response) merge_updates(response->faults);
  co_return response;
}

Task<FaultTable::SyncResult> FaultTable::sync_faults(env::Loop& loop, Faults updates) {
  merge_updates(updates);
  const metadata::ImagePtr image = broker_.get_image();
  std::vector<NodeId> nodes;
  std::vector<Task<Result<Exchange>>> calls;
  for (const auto& [node, registration] : image->get_brokers()) {
    if (node == broker_.get_self()) continue;
    nodes.push_back(node);
    calls.push_back(call_peer(loop, node, {get_faults()}));
  }
  const std::vector<Result<Exchange>> responses = co_await async::when_all(std::move(calls));
  SyncResult result;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!responses[index]) {
      result.unreached_nodes.push_back(nodes[index]);
    } else if (!responses[index]->is_enabled) {
      result.disabled_nodes.push_back(nodes[index]);
    }
  }
  co_return result;
}

Task<bool> FaultTable::claim_hit(env::Loop& loop, const protocol::Fault& fault) {
  const NodeId controller = broker_.get_controller_id();
  if (fault.rule.count && !fault.rule.node.is_valid() && controller.is_valid() && controller != broker_.get_self()) {
    const Result<Exchange> response = co_await call_peer(loop, controller, {{fault}, fault.id});
    if (response && response->is_enabled) co_return response->claimed_fault.is_valid();
  }
  co_return count_hit(fault.id);
}

}  // namespace mq::broker
