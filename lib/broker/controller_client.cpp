#include "broker/controller_client.h"

#include "async/await.h"
#include "async/backoff.h"

namespace mq::broker {
namespace {

using controller::CommandResult;
using controller::Commands;
using CommandResults = std::vector<CommandResult>;
using ResponseResult = Result<Commands::Response>;

// Commands are safe to retry, so a lost response costs at most this timeout.
constexpr Duration attempt_timeout = 3s;
constexpr Duration max_retry_backoff = 50ms;
constexpr const char* no_controller_message =
    "no controller responded in time: check that a majority of the brokers is running";

// Idempotent commands need no stored result: CreateTopic carries its topic id, and repeating ControlledShutdown or
// ReserveProducerIds is harmless.
bool is_idempotent(const controller::Command& command) {
  return std::holds_alternative<controller::CreateTopic>(command) ||
         std::holds_alternative<controller::ControlledShutdown>(command) ||
         std::holds_alternative<controller::ReserveProducerIds>(command);
}

}  // namespace

ControllerClient::ControllerClient(env::Loop& control_loop, Peers& peers, const MetadataLog& log)
    : control_loop_(control_loop), peers_(peers), log_(log) {}

Task<CommandResults> ControllerClient::submit_commands(env::Loop& loop, Commands commands, Duration timeout) {
  const std::size_t command_count = commands.commands.size();
  ResponseResult response = co_await execute_commands(loop, std::move(commands), timeout);
  if (!response) co_return CommandResults(command_count, {response.error().code, response.error().message});
  co_return std::move(response->results);
}

Task<ResponseResult> ControllerClient::execute_commands(env::Loop& loop, Commands commands, Duration timeout) {
  if (commands.id.empty()) {
    if (commands.commands.empty()) co_return Commands::Response();
    if (!commands.validate_only && !std::ranges::all_of(commands.commands, is_idempotent)) {
      commands.id = loop.get_clock().generate_uuid().to_string();
    }
  }
  const Instant deadline = loop.now() + timeout;
  co_return co_await async::call_on_executor<ResponseResult>(
      loop, control_loop_, [&](Callback<ResponseResult> on_complete) {
        spawn(submit_with_retries(std::move(commands), deadline), std::move(on_complete));
      });
}

Task<ResponseResult> ControllerClient::submit_with_retries(Commands commands, Instant deadline) {
  for (async::Backoff backoff(1ms, max_retry_backoff); control_loop_.now() < deadline;) {
    if (const auto leader = log_.get_quorum().get_leader()) {
      const Duration timeout = std::min(attempt_timeout, deadline - control_loop_.now());
      ResponseResult response = co_await await_callback<ResponseResult>([&](Callback<ResponseResult> on_complete) {
        peers_.send_request(*leader, PeerMessageType::commands, commands, timeout, std::move(on_complete));
      });
      if (response && response->error == ErrorCode::none) co_return response;
      if (response && response->error == ErrorCode::kafka_storage_error) {
        co_return make_error(response->error, "the controller's disk is full");
      }
    }
    co_await async::sleep(control_loop_, backoff.get_next_delay());
  }
  co_return make_error(ErrorCode::request_timed_out, no_controller_message);
}

Task<Result<quorum::QuorumStatus>> ControllerClient::fetch_quorum_status(env::Loop& loop) {
  using StatusResult = Result<quorum::QuorumStatus>;
  const Instant deadline = loop.now() + attempt_timeout;
  for (async::Backoff backoff(1ms, max_retry_backoff); loop.now() < deadline;) {
    const StatusResult status =
        co_await async::call_on_executor<StatusResult>(loop, control_loop_, [this](Callback<StatusResult> on_complete) {
          const std::optional<NodeId> leader = log_.get_quorum().get_leader();
          if (!leader) return on_complete(quorum::QuorumStatus());
          peers_.send_request<NodeId, quorum::QuorumStatus>(*leader, PeerMessageType::quorum_status, *leader,
                                                            attempt_timeout, std::move(on_complete));
        });
    if (status && status->leader.is_valid()) co_return status;
    co_await async::sleep(loop, backoff.get_next_delay());
  }
  co_return make_error(ErrorCode::request_timed_out, no_controller_message);
}

Task<Result<ProducerId>> ControllerClient::allocate_producer_id(env::Loop& loop) {
  co_return co_await async::call_on_executor<Result<ProducerId>>(
      loop, control_loop_, [&](Callback<Result<ProducerId>> on_complete) {
        producer_id_callbacks_.push_back(std::move(on_complete));
        assign_producer_ids();
      });
}

void ControllerClient::assign_producer_ids() {
  for (; !producer_id_callbacks_.empty() && !producer_ids_.empty();
       producer_id_callbacks_.pop_front(), producer_ids_.pop_front()) {
    producer_id_callbacks_.front()(producer_ids_.front());
  }
  prefetch_producer_ids();
}

void ControllerClient::prefetch_producer_ids() {
  constexpr std::int64_t block_size = controller::ReserveProducerIds::block_size;
  if (std::ssize(producer_ids_) > block_size / 2 || std::exchange(is_prefetching_, true)) return;
  spawn(submit_with_retries({{controller::ReserveProducerIds{}}}, control_loop_.now() + attempt_timeout),
        [this](ResponseResult response) {
          is_prefetching_ = false;
          if (response && response->results.front().error == ErrorCode::none) {
            const CommandResult& result = response->results.front();
            for (std::int64_t i = 0; i < block_size; ++i) producer_ids_.push_back(result.first_producer_id + i);
            return assign_producer_ids();
          }
          for (auto& on_complete : std::exchange(producer_id_callbacks_, {}))
            on_complete(make_error(ErrorCode::coordinator_load_in_progress));
        });
}

}  // namespace mq::broker
