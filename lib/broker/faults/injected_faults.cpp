#include "broker/faults/injected_faults.h"

#include "async/await.h"
#include "base/log.h"
#include "base/text.h"
#include "broker/faults/request_rejection.h"
#include "broker/retry_guard.h"
#include "network/authenticate.h"

namespace mq::broker {
namespace {

using protocol::FaultRule;

// The operations on a request that depend on its API.
class FaultTarget {
 public:
  virtual ~FaultTarget() = default;
  // May rewrite the request into an equivalent one that names its topics.
  [[nodiscard]] virtual bool matches_rule(const FaultRule& rule) = 0;
  // Returns true if a part of the request remains.
  [[nodiscard]] virtual bool reject_items(const FaultRule& rule) = 0;
};

struct FaultEffect {
  bool is_executed = true;
  bool loses_response = false;
};

bool matches_header(const FaultRule& rule, const RequestContext& context, std::string_view api_name) {
  const std::string_view client_id = context.header.client_id ? *context.header.client_id : std::string_view();
  const bool is_sasl = is_sasl_api(context.header.key);
  if (client_id == protocol::fault_control_client_id || context.header.key >= protocol::first_extension_api_key ||
      (is_sasl && client_id == network::sasl_client_id)) {
    return false;
  }
  // The connection handshake would otherwise consume the count of a fault that is meant for the requests after it.
  const bool is_handshake = is_sasl || context.header.key == protocol::ApiVersionsRequest::api.key;
  return (rule.api ? *rule.api == api_name : !is_handshake) && (!rule.client_id || *rule.client_id == client_id) &&
         (!rule.node.is_valid() || rule.node == context.broker.get_self());
}

// Applies each matching fault in order, until the request has been rejected as a whole.
Task<FaultEffect> apply_matching_faults(RequestContext& context, std::string_view api_name, FaultTarget& target,
                                        FaultTable& table) {
  using Action = FaultRule::Action;
  FaultEffect effect;
  env::Loop& loop = context.get_loop();
  const FaultTable::Faults faults = table.get_faults();
  for (const protocol::Fault& fault : faults) {
    const FaultRule& rule = fault.rule;
    if (!fault.is_active() || (effect.loses_response && rule.action != Action::latency)) continue;
    if (!matches_header(rule, context, api_name) || !target.matches_rule(rule)) continue;
    if (std::cmp_greater_equal(loop.get_clock().generate_random() % FaultRule::full_probability, rule.probability))
      continue;
    const bool is_granted = co_await table.claim_hit(loop, fault);
    if (!is_granted) continue;
    log::info("injecting fault {} into a {} request of client {}", fault.sequence, api_name,
              quote(context.header.client_id.value_or("")));
    if (rule.action == Action::latency) co_await async::sleep(loop, Millis(rule.latency_ms));
    effect.loses_response |= rule.action == Action::drop_response || rule.action == Action::disconnect;
    effect.is_executed = rule.action == Action::error ? target.reject_items(rule) : rule.action != Action::disconnect;
    if (!effect.is_executed) break;
  }
  co_return effect;
}

// An incremental fetch omits the partitions of its session, so a client that a fault may match gets no session.
// Returns false if the client first has to repeat the request in full.
bool disable_fetch_session(RequestContext& context, protocol::FetchRequest& request, const FaultTable& table) {
  const auto needs_partitions = [&](const protocol::Fault& fault) {
    const FaultRule& rule = fault.rule;
    return fault.is_active() && !rule.group && matches_header(rule, context, protocol::FetchRequest::api.name) &&
           (rule.topic || rule.partition || rule.action == FaultRule::Action::error);
  };
  if (std::ranges::none_of(table.get_faults(), needs_partitions)) return true;
  context.connection->fetch_session.reset();
  return std::exchange(request.session_epoch, -1) <= 0;
}

// Replaces a request for all topics by their names.
void list_requested_topics(RequestContext& context, protocol::MetadataRequest& request) {
  if (request.topics && (!request.topics->empty() || context.get_version() > 0)) return;
  request.topics.emplace();
  request.allow_auto_create = false;
  const metadata::ImagePtr image = context.broker.get_image();
  for (const metadata::Topic* topic : image->get_topics()) {
    if (can_describe(context, topic->name)) request.topics->push_back({topic->name});
  }
}

void record_rejected_batches(Connection& connection, const protocol::ProduceRequest& request,
                             const ResourceFilter& filter, ErrorCode error) {
  for (const auto& topic : request.topics) {
    for (const auto& partition : topic.partitions) {
      if (filter.matches_topic_name(topic) && filter.matches_partition(partition))
        RetryGuard(connection, topic.name, partition).record_result(error);
    }
  }
}

}  // namespace

template <class Request>
class InjectedFaults<Request>::Target final : public FaultTarget {
 public:
  Target(RequestContext& context, Request& request, Authorize authorize, std::unique_ptr<Response>& rejected_items)
      : context_(context), request_(request), authorize_(authorize), rejected_items_(rejected_items) {}

  bool matches_rule(const FaultRule& rule) override {
    if constexpr (std::same_as<Request, protocol::MetadataRequest>) list_requested_topics(context_, request_);
    if constexpr (std::same_as<Request, protocol::DeleteTopicsRequest>) {
      for (std::string& name : std::exchange(request_.names, {})) request_.topics.push_back({std::move(name)});
    }
    if constexpr (std::same_as<Request, protocol::MetadataRequest> || std::same_as<Request, protocol::FetchRequest>) {
      // Their errors belong to topics.
      if (rule.action == FaultRule::Action::error && get_elements(request_.topics).empty()) return false;
    }
    return ResourceFilter(rule, *context_.broker.get_image()).matches_item(request_);
  }

  bool reject_items(const FaultRule& rule) override {
    const ResourceFilter filter(rule, *context_.broker.get_image());
    if constexpr (std::same_as<Request, protocol::ProduceRequest>) {
      record_rejected_batches(*context_.connection, request_, filter, rule.error);
      context_.expects_response = request_.acks != 0;
    }
    if constexpr (std::same_as<Request, protocol::FetchRequest>) request_.max_wait_ms = 0;
    auto response = std::make_unique<Response>();
    const bool has_remainder = reject_request(context_, request_, *response, authorize_, filter, rule.error);
    if constexpr (std::same_as<Request, protocol::MetadataRequest>) {
      // In version 0 an empty list requests all topics. complete_response() removes this placeholder.
      if (request_.topics->empty() && context_.get_version() == 0) request_.topics->push_back({""});
    }
    if (rejected_items_) merge_responses<Request>(*response, *rejected_items_);
    rejected_items_ = std::move(response);
    return has_remainder;
  }

 private:
  RequestContext& context_;
  Request& request_;
  Authorize authorize_;
  std::unique_ptr<Response>& rejected_items_;
};

template <class Request>
Task<bool> InjectedFaults<Request>::apply_faults(RequestContext& context, Request& request, Authorize authorize,
                                                 FaultTable& table) {
  if constexpr (std::same_as<Request, protocol::FetchRequest>) {
    if (!disable_fetch_session(context, request, table)) {
      rejected_items_ = std::make_unique<Response>(Response{.error = ErrorCode::fetch_session_id_not_found});
      co_return is_executed_ = false;
    }
  }
  Target target(context, request, authorize, rejected_items_);
  const FaultEffect effect = co_await apply_matching_faults(context, Request::api.name, target, table);
  // A disconnect is the only way to report an error for a request without a response.
  loses_response_ = effect.loses_response || !context.expects_response;
  co_return is_executed_ = effect.is_executed;
}

template <class Request>
void InjectedFaults<Request>::complete_response(RequestContext& context, Response& response) {
  if (loses_response_) return context.connection->close({});
  if (!rejected_items_) return;
  if constexpr (std::same_as<Request, protocol::MetadataRequest>)
    std::erase_if(response.topics, [&](const auto& topic) { return context.get_version() == 0 && topic.name == ""; });
  is_executed_ ? merge_responses<Request>(response, *rejected_items_) : void(response = std::move(*rejected_items_));
}

#define MQ_INSTANTIATE(Request) template class InjectedFaults<protocol::Request>;
MQ_SERVED_APIS(MQ_INSTANTIATE)
#undef MQ_INSTANTIATE

}  // namespace mq::broker
