#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "tools/consume_job.h"

namespace mq::tools {

// How a ConsumeJob ended, if it neither failed nor was cut short by a signal.
struct ConsumeResult {
  enum class StopReason { completion, timeout, deadline };

  StopReason stop_reason = StopReason::completion;
  std::int64_t record_count = 0;  // The number of records that matched the filters.
  // What the job was still waiting for before it could read all its partitions.
  std::optional<std::string> wait_subject;
};

// Fails if `result` does not satisfy the count, the end or the expected count of `job`.
[[nodiscard]] Result<> check_consume_result(const ConsumeJob& job, const ConsumeResult& result);
// Returns the error of a job that could not finish within the grace period after its deadline.
[[nodiscard]] Error make_deadline_error(const ConsumeJob& job, ConsumeResult result);

}  // namespace mq::tools
