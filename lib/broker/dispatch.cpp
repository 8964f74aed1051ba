#include "broker/dispatch.h"

#include <utility>

#include "base/text.h"
#include "protocol/messages/cluster.h"
#include "protocol/messages/produce.h"

namespace mq::broker {

std::int32_t RequestContext::get_throttle_ms() const {
  connection->quotas.record_request_time(get_loop().get_clock());
  const Instant end_time = std::max(connection->quotas.get_throttle_end_time(), retry_time);
  return end_time <= start
             ? 0
             : static_cast<std::int32_t>(std::max(std::chrono::ceil<Millis>(end_time - get_loop().now()), 0ms).count());
}

void RequestContext::finish_request(std::optional<codec::Frame> response, Counters& counters) const {
  if (std::cmp_less(header.key, counters.requests.size()))
    counters.requests[header.key].record_duration(get_loop().now() - start);
  connection->send_response(sequence, std::move(response));
  if (!close_reason.empty()) connection->close(close_reason);
}

Result<> dispatch_request(const BrokerState& broker, const HandlerDependencies& dependencies,
                          std::shared_ptr<Connection> connection, Connection::RequestSequence sequence,
                          SharedBytes frame) {
  const std::size_t request_size = frame.size();
  codec::Reader reader(std::move(frame), protocol::header_wire_format);
  auto header = MQ_TRY(reader.read<protocol::RequestHeader>());
  const auto handler =
      std::ranges::find(get_all_handlers(), header.key, [](const Handler& entry) { return entry.api.key; });
  if (handler == get_all_handlers().end())
    return make_error(ErrorCode::invalid_request, "API key {} is not supported", header.key);

  const protocol::Api& api = handler->api;
  if (connection->access.needs_authentication() && !is_sasl_api(api.key) &&
      api.key != protocol::ApiVersionsRequest::api.key) {
    return make_error(ErrorCode::illegal_sasl_state, "{} request before authentication", api.name);
  }
  if (!is_sasl_api(api.key) && connection->access.sasl.is_session_expired(connection->get_loop())) {
    return make_error(ErrorCode::sasl_authentication_failed,
                      "the session of {} has expired without a re-authentication",
                      quote(connection->access.sasl.get_user()));
  }
  // The partitions of a fetch session are not authorized again.
  if (MQ_TRY(connection->access.refresh_authorization())) connection->fetch_session.reset();
  if (api.versions.contains(header.version)) {
    RequestContext context{broker, std::move(connection), sequence, std::move(header)};
    // A client cannot handle a throttle before it has negotiated its versions and has authenticated.
    if (!is_sasl_api(api.key) && api.key != protocol::ApiVersionsRequest::api.key) {
      context.connection->quotas.select_quotas(
          broker.get_image()->get_quotas(), context.get_authorizer().get_principal(),
          context.header.client_id ? std::string_view(*context.header.client_id) : "", context.start);
    }
    if (api.key == protocol::ProduceRequest::api.key)
      context.connection->quotas.record_usage(QuotaType::produce, static_cast<double>(request_size), context.start);
    return handler->start(std::move(context), reader, dependencies);
  }
  if (api.key != protocol::ApiVersionsRequest::api.key) {
    return make_error(ErrorCode::unsupported_version, "version {} of {} is not supported", header.version, api.name);
  }
  // Tells a newer client which version to retry with (KIP-511).
  const protocol::ApiVersionsResponse error_response{ErrorCode::unsupported_version,
                                                     {{api.key, api.versions.min_version, api.versions.max_version}}};
  connection->send_response(
      sequence, protocol::encode_response<protocol::ApiVersionsRequest>(error_response, 0, header.correlation_id));
  return {};
}

}  // namespace mq::broker
