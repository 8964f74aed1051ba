#pragma once
#include "inspect/verify.h"

namespace mq::inspect {

// Rebuilds the files that `verification` reports as invalid and that can be derived from valid logs. Returns their
// paths.
[[nodiscard]] Result<std::vector<env::Path>> repair_indexes(env::Disk& disk, const Target& target,
                                                            const VerificationResult& verification);

}  // namespace mq::inspect
