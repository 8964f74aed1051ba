#pragma once
#include <span>

#include "broker/connection.h"
#include "broker/faults/injected_faults.h"
#include "broker/handler_dependencies.h"
#include "broker/served_apis.h"
#include "broker/topic_ids.h"
#include "protocol/messages/common.h"

namespace mq::broker {

// The origin and state of one request. A handler is a coroutine on the connection's loop, whose parameters after the
// request are any of the HandlerDependencies:
//   Task<SomeResponse> handle(RequestContext& context, SomeRequest& request, ControllerClient& controller);
struct RequestContext {
  const BrokerState& broker;
  std::shared_ptr<Connection> connection;
  Connection::RequestSequence sequence = 0;
  protocol::RequestHeader header;
  bool expects_response = true;
  std::string close_reason;  // If set, the reason for closing the connection after the response.
  Instant start = connection->get_loop().now();
  Instant retry_time;  // When the items that exceeded a quota can succeed.

  [[nodiscard]] Authorizer& get_authorizer() const { return connection->access.authorizer; }
  [[nodiscard]] env::Loop& get_loop() const { return connection->get_loop(); }
  [[nodiscard]] codec::Version get_version() const { return header.version; }
  [[nodiscard]] std::int32_t get_throttle_ms() const;
  void finish_request(std::optional<codec::Frame> response, Counters& counters) const;
};

struct Handler {
  protocol::Api api;
  std::function<Result<>(RequestContext context, codec::Reader& body, const HandlerDependencies& dependencies)> start;
};

// Starts the request in `frame`. After an error the connection must be closed.
[[nodiscard]] Result<> dispatch_request(const BrokerState& broker, const HandlerDependencies& dependencies,
                                        std::shared_ptr<Connection> connection, Connection::RequestSequence sequence,
                                        SharedBytes frame);

namespace detail {

// Handlers copy a topic name for each of its partitions, so an overlong name must not reach them.
struct TopicNameCheck {
  static constexpr std::size_t max_length = 255;

  template <class T>
  TopicNameCheck& operator()(T& field, codec::Versions /*versions*/ = {}) {
    using codec::detail::is_specialization_of;
    if constexpr (requires { field.name.size(), field.partitions.size(); }) {
      is_valid &= field.name.size() <= max_length;
    } else if constexpr (is_specialization_of<T, std::vector>) {
      for (auto& element : field) (*this)(element);
    } else if constexpr (is_specialization_of<T, std::optional>) {
      if (field) (*this)(*field);
    } else if constexpr (requires { field.visit_fields(*this); }) {
      field.visit_fields(*this);
    }
    return *this;
  }
  TopicNameCheck& nullable(codec::Versions /*where*/, auto& field, codec::Versions /*versions*/ = {}) {
    return (*this)(field);
  }
  TopicNameCheck& tagged(std::uint32_t /*tag*/, auto& /*field*/, codec::Versions /*versions*/ = {}) { return *this; }

  bool is_valid = true;
};

template <class Request, class DeniedItems, class... Dependencies>
struct ApiFunctions {
  using Response = typename Request::Response;

  Task<Response> (*handle)(RequestContext&, Request&, Dependencies&...);
  bool (*authorize)(RequestContext&, Request&, Response& denied_response);
  DeniedItems denied_items;
  void (*filter_response)(RequestContext&, const Request&, Response&);
};

template <class Request, class DeniedItems, class... Dependencies>
Task<> run_handler(RequestContext context, Request request, ApiFunctions<Request, DeniedItems, Dependencies...> api,
                   const HandlerDependencies& dependencies) {
  typename Request::Response response;
  std::optional<InjectedFaults<Request>> faults;
  bool is_executed = true;
  if constexpr (Request::api.has_topic_ids(Request::api.versions.max_version)) {
    if (Request::api.has_topic_ids(context.get_version())) resolve_request_topics(request, *context.broker.get_image());
  }
  if (FaultTable& fault_table = std::get<FaultTable&>(dependencies); fault_table.has_active_faults()) [[unlikely]] {
    is_executed = co_await faults.emplace().apply_faults(context, request, api.authorize, fault_table);
  }
  if (is_executed && context.get_authorizer().is_unrestricted()) {
    response = co_await api.handle(context, request, std::get<Dependencies&>(dependencies)...);
  } else if (is_executed && api.authorize(context, request, response)) {
    [[maybe_unused]] auto denied_response = std::move(response);
    response = co_await api.handle(context, request, std::get<Dependencies&>(dependencies)...);
    if (api.filter_response) api.filter_response(context, request, response);
    if constexpr (std::is_member_pointer_v<DeniedItems>) {
      std::ranges::move(denied_response.*api.denied_items, std::back_inserter(response.*api.denied_items));
    }
  }
  if (faults) faults->complete_response(context, response);
  if constexpr (requires { response.throttle_ms; }) response.throttle_ms = context.get_throttle_ms();
  std::optional<codec::Frame> frame;
  if (context.expects_response) {
    frame = protocol::encode_response<Request>(response, context.get_version(), context.header.correlation_id);
  }
  context.finish_request(std::move(frame), std::get<Counters&>(dependencies));
}

}  // namespace detail

// The `denied_items` of an API whose requests are allowed or denied as a whole.
inline constexpr std::monostate whole_request;

// Defines a served API. The last three parameters apply to every principal that is not a super user:
// - `authorize` moves the unauthorized items of the request to its third argument, with their errors, and returns false
//   if that is the whole response. Otherwise `handle` gets the remaining items.
// - `denied_items` points to the list in the response to which those items are appended, or is `whole_request`.
// - `filter_response` removes unauthorized resources that the handler has added to the response.
template <class Request, class Response, class... Dependencies>
Handler make_handler(
    ApiTag<Request> /*tag*/, Task<Response> (*handle)(RequestContext&, Request&, Dependencies&...),
    std::type_identity_t<bool (*)(RequestContext&, Request&, Response&)> authorize, auto denied_items,
    std::type_identity_t<void (*)(RequestContext&, const Request&, Response&)> filter_response = nullptr) {
  const detail::ApiFunctions<Request, decltype(denied_items), Dependencies...> api{handle, authorize, denied_items,
                                                                                   filter_response};
  return {Request::api,
          [api](RequestContext context, codec::Reader& body, const HandlerDependencies& dependencies) -> Result<> {
            auto request = protocol::decode_request<Request>(body, context.get_version());
            if (!request) return make_error(request.error().code, "{}: {}", Request::api.name, request.error().message);
            if (!detail::TopicNameCheck()(*request).is_valid) {
              return make_error(ErrorCode::invalid_request, "{}: a topic's name is too long", Request::api.name);
            }
            spawn(detail::run_handler(std::move(context), std::move(*request), api, dependencies));
            return {};
          }};
}

}  // namespace mq::broker
