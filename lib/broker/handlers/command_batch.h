#pragma once
#include "broker/dispatch.h"
#include "metadata/controller_messages.h"

namespace mq::broker {

// Controller commands for the items of one request, some of which the broker rejects by itself.
class CommandBatch {
 public:
  explicit CommandBatch(ControllerClient& controller_client) : controller_client_(controller_client) {}

  void add_command(Result<controller::Command> command);

  // Returns a result for each add_command(), in order.
  Task<std::vector<controller::CommandResult>> submit_commands(const RequestContext& context, std::int32_t timeout_ms);

  // Like the overload above, for an admin request. `response` holds what the handler has derived from the image. At the
  // time of a retry the image already reflects the first attempt, so a retry with the same request_id gets the results
  // of the first attempt, including rejections, and `response` is replaced with the response of that attempt.
  template <class Request>
  Task<std::vector<controller::CommandResult>> submit_commands(const RequestContext& context, const Request& request,
                                                               typename Request::Response& response) {
    constexpr codec::WireFormat wire_format = Request::api.get_wire_format(Request::api.versions.max_version);
    std::int32_t timeout_ms = default_timeout_ms;
    if constexpr (requires { request.timeout_ms; }) timeout_ms = request.timeout_ms;
    if constexpr (requires { request.validate_only; }) commands_.validate_only = request.validate_only;
    if (request.request_id.is_valid() && !commands_.validate_only) {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is modified if the request has a timeout.
      Request request_without_timeout = request;
      if constexpr (requires { request.timeout_ms; }) request_without_timeout.timeout_ms = 0;
      set_command_id(context, request.request_id, codec::encode_message(request_without_timeout, wire_format));
      context_.response.bytes = codec::encode_message(response, wire_format);
    }
    std::vector<controller::CommandResult> command_results = co_await submit_commands(context, timeout_ms);
    if (context_.response.bytes.empty()) co_return command_results;
    auto first_response = codec::decode_message<typename Request::Response>(context_.response.bytes, wire_format,
                                                                            context_.response.bytes.size());
    if (first_response) response = std::move(*first_response);
    co_return command_results;
  }

 private:
  static constexpr std::int32_t default_timeout_ms = 30'000;

  // The results that this broker has computed before it sends the commands.
  struct Context {
    std::vector<std::optional<controller::CommandResult>> rejections;  // Null for an item that has a command.
    codec::Blob response;
    void visit_fields(auto& f) { f(rejections)(response); }
  };

  void set_command_id(const RequestContext& context, Uuid request_id, std::string_view encoded_request);
  [[nodiscard]] Result<> restore_context(std::string_view encoded_context);

  ControllerClient& controller_client_;
  controller::Commands commands_;
  Context context_;
};

// Fills the error and message of an item of a response.
void set_error(auto& response_item, const controller::CommandResult& command_result) {
  response_item.error = command_result.error;
  if (!command_result.message.empty()) response_item.message = command_result.message;
}

}  // namespace mq::broker
