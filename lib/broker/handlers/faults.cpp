#include "protocol/messages/faults.h"

#include "broker/access/authorization_filters.h"
#include "broker/faults/fault_rules.h"
#include "broker/handlers/lookup.h"

namespace mq::broker {
namespace {

using protocol::SyncFaultsRequest;
using protocol::SyncFaultsResponse;

constexpr std::int64_t max_fault_count = 1000;

SyncFaultsResponse make_disabled_response(NodeId node) {
  return {ErrorCode::policy_violation,
          fmt::format("broker {} accepts no faults, because it was not started with --fault-injection", node)};
}

Result<> validate_faults(const FaultTable& table, const FaultTable::Faults& updates) {
  if (std::ssize(updates) > max_fault_count)
    return make_error(ErrorCode::bad_input, "a request can hold at most {} faults", max_fault_count);
  for (const protocol::Fault& fault : updates) MQ_TRY(validate_fault_rule(fault.rule));
  if (std::ranges::all_of(updates, &protocol::Fault::is_cleared)) return {};
  FaultTable::Faults faults = table.get_faults();
  protocol::merge_faults(faults, updates);
  if (std::ranges::count(faults, false, &protocol::Fault::is_cleared) <= max_fault_count) return {};
  return make_error(ErrorCode::bad_input, "the cluster has the maximum of {} faults; run 'mq fault clear'",
                    max_fault_count);
}

Task<SyncFaultsResponse> sync_faults(RequestContext& context, SyncFaultsRequest& request, FaultTable& table) {
  if (!context.broker.config.accepts_faults) co_return make_disabled_response(context.broker.get_self());
  if (const Result<> validation_result = validate_faults(table, request.faults); !validation_result)
    co_return SyncFaultsResponse{ErrorCode::invalid_request, validation_result.error().message};
  const FaultTable::SyncResult result = co_await table.sync_faults(context.get_loop(), std::move(request.faults));
  SyncFaultsResponse response;
  if (!result.disabled_nodes.empty()) response = make_disabled_response(result.disabled_nodes.front());
  response.faults = table.get_faults();
  const metadata::ImagePtr image = context.broker.get_image();
  for (const auto& [node, registration] : image->get_brokers()) {
    response.nodes.push_back(node);
    if (std::ranges::contains(result.unreached_nodes, node))
      response.unreached_brokers.push_back(get_endpoint(context, registration));
  }
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<SyncFaultsRequest> api) {
  return make_handler(api, sync_faults, require_on_cluster<Operation::alter>, whole_request);
}

}  // namespace mq::broker
