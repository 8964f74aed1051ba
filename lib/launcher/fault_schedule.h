#pragma once
#include "launcher/plan.h"

namespace mq::launcher {

// Injects the faults that `seed` determines into the running cluster of `plan`, and logs each on stderr. It calls
// `report_ready` once the first faults are in effect, and returns only after an error.
[[nodiscard]] Result<> run_fault_schedule(const LaunchPlan& plan, std::uint64_t seed,
                                          const ReadyCallback& report_ready);

}  // namespace mq::launcher
