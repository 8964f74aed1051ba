#include "base/offset_spec.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "base/timestamp.h"

namespace mq {

Result<OffsetSpec> parse_offset_spec(std::string_view text, Timestamp now) {
  using enum OffsetSpec::Kind;
  if (text == "earliest" || text == "beginning") return OffsetSpec{earliest};
  if (text == "latest" || text == "end") return OffsetSpec{latest};
  if (const auto number = parse_integer<std::int64_t>(text)) {
    if (!text.starts_with('-')) return OffsetSpec{offset, *number};
    return OffsetSpec{before_end, -std::max(*number, -std::numeric_limits<std::int64_t>::max())};
  }
  const auto parsed_time = parse_time(text, now);
  if (!parsed_time && text.starts_with('@')) return make_error(parsed_time.error());
  if (!parsed_time)
    return make_error(ErrorCode::bad_input, "{}; an offset is a bare integer", parsed_time.error().message);
  return OffsetSpec{time, *parsed_time};
}

Result<> check_range_order(const OffsetSpec& start_spec, const OffsetSpec& end_spec) {
  using enum OffsetSpec::Kind;
  if (start_spec.kind != end_spec.kind || (start_spec.kind != offset && start_spec.kind != time) ||
      end_spec.value >= start_spec.value)
    return {};
  const auto format_position = [](const OffsetSpec& spec) {
    return spec.kind == time ? format_time(spec.value) : std::to_string(spec.value);
  };
  return make_error(ErrorCode::bad_input, "--until {} is below --from {}", format_position(end_spec),
                    format_position(start_spec));
}

std::unexpected<Error> make_offset_beyond_end_error(Offset offset, Offset end) {
  constexpr Timestamp min_time = 1'000'000'000'000;  // This timestamp is in the year 2001.
  const std::int64_t value = offset.value;
  const Timestamp seconds_as_time = value < min_time ? value * 1000 : 0;
  std::string hint;
  for (const Timestamp time : {seconds_as_time, value, value / 1000, value / 1'000'000}) {
    if (time >= min_time && time < 4 * min_time)
      hint = fmt::format("; for the time {}, write @{}", format_time(time), time);
  }
  return make_error(ErrorCode::bad_input, "offset {} is beyond the end offset {}{}", value, end.value, hint);
}

}  // namespace mq
