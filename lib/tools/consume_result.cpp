#include "tools/consume_result.h"

#include "base/units.h"

namespace mq::tools {

Result<> check_consume_result(const ConsumeJob& job, const ConsumeResult& result) {
  using enum ConsumeResult::StopReason;
  const std::string records = format_count(result.record_count, "record");
  const bool requires_count = job.count && !job.has_kafka_semantics;
  const bool is_incomplete =
      result.stop_reason != completion && (requires_count || job.is_bounded() || result.wait_subject);
  if (is_incomplete) {
    const std::string cause = result.stop_reason == deadline
                                  ? fmt::format("the deadline of {} passed", format_duration(*job.deadline))
                                  : fmt::format("no record was received for {},", format_duration(*job.timeout));
    const std::optional<std::int64_t> target_count = job.count ? job.count : job.expected_count;
    return make_error(ErrorCode::request_timed_out, "{} after {}{}{}{}", cause, records,
                      target_count ? fmt::format(" of {}", *target_count) : "",
                      job.is_bounded() && !job.count ? " and before the end" : "",
                      result.wait_subject ? ", while waiting for " + *result.wait_subject : "");
  }
  if (!job.expected_count || result.record_count == *job.expected_count) return {};
  return make_error(ErrorCode::unknown_server_error, "expected {}, but found {}",
                    format_count(*job.expected_count, "record"), result.record_count);
}

Error make_deadline_error(const ConsumeJob& job, ConsumeResult result) {
  result.stop_reason = ConsumeResult::StopReason::deadline;
  if (!result.wait_subject) result.wait_subject = "the brokers, or the reader of the output";
  return check_consume_result(job, result).error();
}

}  // namespace mq::tools
