#pragma once
#include <string_view>

#include "base/result.h"
#include "base/types.h"

namespace mq {

// A position in a partition: an offset, "-N" for N before the end offset, "earliest", "latest", or a time.
struct OffsetSpec {
  enum class Kind { earliest, latest, offset, before_end, time };
  Kind kind = Kind::latest;
  std::int64_t value = 0;
};
[[nodiscard]] Result<OffsetSpec> parse_offset_spec(std::string_view text, Timestamp now);

// An --until offset may exceed the end offset, but an excess of this size probably indicates a timestamp without its
// `@` prefix.
inline constexpr std::int64_t max_until_distance = 1'000'000'000;

// Fails if `end_spec` precedes `start_spec`. Otherwise a group would commit `start_spec` without having read a record.
[[nodiscard]] Result<> check_range_order(const OffsetSpec& start_spec, const OffsetSpec& end_spec);

// Returns the usage error for an `offset` argument that exceeds `end`, the largest end offset of the selected
// partitions. If `offset` is plausible as a time since 1970 in any unit, the message shows the syntax for that time.
[[nodiscard]] std::unexpected<Error> make_offset_beyond_end_error(Offset offset, Offset end);

}  // namespace mq
