#include "replication/record_requests.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "async/await.h"

namespace mq::replication {
namespace {

// Uses the time of the majority of the brokers. While that time is unknown, no timestamp is out of range.
record::ProduceConstraints make_produce_constraints(const TopicConfig& config, env::Clock& clock,
                                                    const env::ClockSkew& skew) {
  record::ProduceConstraints constraints =
      config.make_produce_rules(skew.get_offset() ? skew.get_corrected_time(clock) : clock.get_wall_time());
  if (!skew.get_offset()) {
    constraints.earliest_timestamp = std::numeric_limits<Timestamp>::min();
    constraints.latest_timestamp = std::numeric_limits<Timestamp>::max();
  }
  return constraints;
}

}  // namespace

Result<AppendedRecords> validate_and_append(ReplicaPtr replica, const AppendRecordsRequest& request, env::Clock& clock,
                                            const env::ClockSkew& clock_skew,
                                            const record::OnRejectedRecord& on_rejected) {
  const auto config = replica->get_config();
  const record::ProduceConstraints constraints = make_produce_constraints(*config, clock, clock_skew);
  std::span<char> bytes = request.batch;
  // Validation may rewrite the header into one that it rejects, so the header is restored for a repeated attempt.
  std::array<char, record::batch_header_size> original_header{};
  std::ranges::copy(bytes | std::views::take(original_header.size()), original_header.begin());
  const record::Batch batch = MQ_TRY(record::validate_produced_batch(bytes, constraints, on_rejected));
  if (batch.get_compression() == record::Compression::zstd && !request.allows_zstd) {
    return make_error(ErrorCode::unsupported_compression_type);
  }
  if (batch.get_base_offset() != Offset(0)) {
    return make_error(ErrorCode::invalid_record, "the base offset of a produced batch is {}, not 0",
                      batch.get_base_offset());
  }
  Replica::AppendOptions options;
  if (request.verifier) {
    options = MQ_TRY(request.verifier->verify_batch(*replica, batch));
  } else if (batch.is_transactional()) {
    return make_error(ErrorCode::invalid_txn_state, "a transactional batch needs transaction verification");
  }
  options.durability = request.durability;
  options.blocking = request.blocking;

  Buffer recompressed_batch;
  if (config->compression && *config->compression != batch.get_compression()) {
    recompressed_batch = MQ_TRY(record::recompress_batch(batch, *config->compression, config->compression_level));
    if (recompressed_batch.size() > config->max_batch_size) return make_error(ErrorCode::message_too_large);
    bytes = recompressed_batch.span();
  }
  const Result<AppendResult> append_result = replica->append_batch(bytes, options);
  if (get_error_code(append_result) == ErrorCode::would_block)
    std::ranges::copy(original_header, request.batch.begin());
  if (get_error_code(append_result) == ErrorCode::fenced_leader_epoch)
    return make_error(ErrorCode::not_leader_or_follower);
  if (!append_result) return make_error(append_result.error());
  return AppendedRecords{std::move(replica), *append_result, constraints.log_append_time.value_or(-1),
                         batch.get_record_count(), bytes.size()};
}

// Only the last completion wakes the loop.
Task<std::vector<ErrorCode>> wait_for_durability(env::Loop& loop, std::vector<AppendedRecords> appends,
                                                 Durability durability, Instant deadline) {
  using Errors = std::vector<ErrorCode>;
  struct State {
    Errors errors;
    std::atomic<std::size_t> pending_count;
    Callback<Errors> on_complete;
  };
  co_return co_await async::wait_for<Errors>(loop, [&](Callback<Errors> on_complete) {
    const auto state = std::make_shared<State>(Errors(appends.size()), appends.size(), std::move(on_complete));
    for (std::size_t index = 0; index < appends.size(); ++index) {
      const AppendResult& append_result = appends[index].append_result;
      appends[index].replica->await_durability(append_result.end, append_result.epoch, durability, deadline,
                                               [state, index](ErrorCode error) {
                                                 state->errors[index] = error;
                                                 if (--state->pending_count == 0)
                                                   std::exchange(state->on_complete, nullptr)(std::move(state->errors));
                                               });
    }
  });
}

Result<std::optional<FetchedRecords>> find_divergence(Replica& replica, const FetchRecordsRequest& request) {
  const auto compare_epochs = [&](storage::Log& log,
                                  const LogOffsetSnapshot& offsets) -> Result<std::optional<FetchedRecords>> {
    if (request.last_fetched_epoch > offsets.epoch) return make_error(ErrorCode::offset_out_of_range);
    const storage::EpochEnd epoch_end = log.find_epoch_end(request.last_fetched_epoch);
    if (epoch_end.epoch >= request.last_fetched_epoch && epoch_end.end >= request.read.start_offset)
      return std::nullopt;
    return FetchedRecords{.read_info = {.offsets = offsets}, .diverging_epoch = epoch_end};
  };
  return replica.inspect_log(Replica::Role::leader, request.read.current_epoch, compare_epochs);
}

}  // namespace mq::replication
