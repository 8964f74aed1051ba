#include "base/timestamp.h"

#include <algorithm>
#include <chrono>
#include <sstream>

#include "base/text.h"
#include "base/units.h"

namespace mq {
namespace {

// Consumes a prefix of `text` with the std::chrono::parse `format`. std::chrono::parse accepts signs, omitted leading
// zeros and minutes above 59, which RFC 3339 forbids. The prefix must therefore also match `layout`, in which each
// digit is the maximum for its position.
template <class T>
std::optional<T> consume_time_field(std::string_view& text, std::string_view layout, const char* format) {
  const std::string_view field = text.substr(0, layout.size());
  const auto matches_layout = [](char character, char layout_character) {
    return layout_character >= '0' && layout_character <= '9' ? character >= '0' && character <= layout_character
                                                              : character == layout_character;
  };
  if (!std::ranges::equal(field, layout, matches_layout)) return {};
  text.remove_prefix(field.size());
  T value{};
  std::istringstream stream{std::string(field)};
  if (!(stream >> std::chrono::parse(format, value))) return {};
  return value;
}

std::optional<Millis> parse_utc_offset(std::string_view text) {
  if (text.empty() || text == "Z" || text == "z") return 0ms;
  if (!text.starts_with('+') && !text.starts_with('-')) return {};
  const int sign = text.starts_with('-') ? -1 : 1;
  text.remove_prefix(1);
  const auto offset = text.contains(':') ? consume_time_field<Millis>(text, "29:59", "%R")
                                         : consume_time_field<Millis>(text, "2959", "%H%M");
  if (!offset || !text.empty()) return {};
  return sign * *offset;
}

// Returns the time of day in UTC.
std::optional<Millis> parse_time_of_day(std::string_view text) {
  auto time = consume_time_field<Millis>(text, "29:59", "%R");
  if (!time) return {};
  if (text.starts_with(':')) {
    const auto seconds = consume_time_field<Millis>(text, ":69", ":%S");
    if (!seconds || *seconds > 60s) return {};  // 60 is a leap second.
    *time += *seconds;
  }
  if (text.starts_with('.')) {  // The fraction is truncated to milliseconds, whereas %S would round it.
    const std::string_view digits = text.substr(1, text.find_first_not_of("0123456789", 1) - 1);
    *time += Millis(*parse_integer<int>((std::string(digits) + "000").substr(0, 3)));
    text.remove_prefix(1 + digits.size());
  }
  return parse_utc_offset(text).transform([&](Millis offset) { return *time - offset; });
}

std::optional<Timestamp> parse_calendar_time(std::string_view text) {
  const auto date = consume_time_field<std::chrono::year_month_day>(text, "9999-19-39", "%F");
  if (!date || (!text.empty() && !std::string_view("Tt ").contains(text.front()))) return {};
  const auto time = text.empty() ? 0ms : parse_time_of_day(text.substr(1));
  if (!time) return {};
  return (std::chrono::sys_days(*date).time_since_epoch() + *time).count();
}

// Rejects a `value` that is probably not in milliseconds, because it would be before May 1970 or after the year 5000.
Result<> check_epoch_unit(Timestamp value) {
  const auto make_unit_error = [value](std::string_view unit, Timestamp milliseconds) {
    return make_error(ErrorCode::bad_input,
                      "@{} looks like {} since 1970, but the unit is milliseconds: write @{} for {}", value, unit,
                      milliseconds, format_time(milliseconds));
  };
  if (value >= 100'000'000'000'000'000) return make_unit_error("nanoseconds", value / 1'000'000);
  if (value >= 100'000'000'000'000) return make_unit_error("microseconds", value / 1000);
  if (value >= 100'000'000 && value < 10'000'000'000) return make_unit_error("seconds", value * 1000);
  return {};
}

}  // namespace

Result<Timestamp> parse_time(std::string_view text, Timestamp now) {
  const std::string_view trimmed_text = trim_whitespace(text);
  std::optional<Timestamp> time;
  if (trimmed_text == "now") {
    time = now;
  } else if (trimmed_text.starts_with('@')) {
    time = parse_integer<Timestamp>(trimmed_text.substr(1));
    if (time) MQ_TRY(check_epoch_unit(*time));
  } else if (trimmed_text.ends_with("ago")) {
    if (const auto age = parse_duration(trimmed_text.substr(0, trimmed_text.size() - 3)))
      time = std::max(now - age->count(), 0L);
  } else {
    time = parse_calendar_time(trimmed_text);
  }
  if (!time) {
    return make_error(ErrorCode::bad_input,
                      "{} is not a time: write one like 2024-05-01T12:00:00Z, 2024-05-01, '15m ago' or @1714564800000",
                      quote(text));
  }
  if (*time < 0) return make_error(ErrorCode::bad_input, "{} is before 1970, where timestamps start", quote(text));
  return *time;
}

std::string format_time(Timestamp time) {
  using namespace std::chrono;
  constexpr Timestamp year_10000 = 253'402'300'800'000;
  if (time < 0 || time >= year_10000) return fmt::format("@{}", time);
  const days day = floor<days>(Millis(time));
  const year_month_day date{sys_days(day)};
  const hh_mm_ss time_of_day(Millis(time) - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int(date.year()), unsigned(date.month()),
                     unsigned(date.day()), time_of_day.hours().count(), time_of_day.minutes().count(),
                     time_of_day.seconds().count(), time_of_day.subseconds().count());
}

}  // namespace mq
