#include "broker/handlers/command_batch.h"

#include "broker/controller_client.h"
#include "record/batch.h"

namespace mq::broker {

using controller::CommandResult;

void CommandBatch::add_command(Result<controller::Command> command) {
  context_.rejections.emplace_back();
  if (command) return commands_.commands.push_back(std::move(*command));
  context_.rejections.back() = CommandResult{command.error().code, std::move(command.error().message)};
}

// The id includes the principal, so that no user gets another user's result. The checksum covers the items that passed
// authorization, so a different request with the same request_id is executed.
void CommandBatch::set_command_id(const RequestContext& context, Uuid request_id, std::string_view encoded_request) {
  commands_.id = fmt::format("{} {} {:x} {}", request_id.to_string(), context.header.key,
                             record::crc32c(encoded_request), context.get_authorizer().get_principal());
}

Result<> CommandBatch::restore_context(std::string_view encoded_context) {
  if (encoded_context.empty()) return {};
  auto first_context = MQ_TRY(codec::decode_message<Context>(encoded_context, {}, encoded_context.size()));
  if (first_context.rejections.size() != context_.rejections.size()) {
    return make_error(ErrorCode::invalid_request, "the request id was used for a request with {} items, not {}",
                      first_context.rejections.size(), context_.rejections.size());
  }
  context_ = std::move(first_context);
  return {};
}

Task<std::vector<CommandResult>> CommandBatch::submit_commands(const RequestContext& context, std::int32_t timeout_ms) {
  // A timeout of zero means "do not wait", but the result arrives quickly and is more informative.
  const Duration timeout = timeout_ms > 0 ? Millis(timeout_ms) : 5s;
  const bool may_be_retry = !commands_.id.empty();
  if (may_be_retry) commands_.context.bytes = codec::encode_message(context_);
  auto controller_response =
      co_await controller_client_.execute_commands(context.get_loop(), std::move(commands_), timeout);
  if (const Result<> restore_result =
          controller_response ? restore_context(controller_response->context.bytes) : Result<>();
      !restore_result) {
    controller_response = make_error(restore_result.error());
  }

  std::vector<CommandResult> command_results;
  command_results.reserve(context_.rejections.size());
  for (std::size_t command_index = 0; auto& rejection : context_.rejections) {
    // Without the controller's response, a rejection of a retry may be the effect of the first attempt.
    if (rejection && (controller_response || !may_be_retry)) {
      command_results.push_back(std::move(*rejection));
    } else if (controller_response) {
      command_results.push_back(std::move(controller_response->results.at(command_index++)));
    } else {
      command_results.push_back({controller_response.error().code, controller_response.error().message});
    }
  }
  co_return command_results;
}

}  // namespace mq::broker
