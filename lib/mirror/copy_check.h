#pragma once
#include "mirror/planner.h"

namespace mq::mirror {

// Fails with ErrorCode::diverged unless the records before each position of `plans` are the same in `source` and in the
// destination, which `contents` reads. Updates Position::undecided_distance.
Task<Result<>> check_copied_records(Source& source, Source& contents, std::vector<TopicPlan>& plans);

}  // namespace mq::mirror
