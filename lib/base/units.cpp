#include "base/units.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/text.h"

namespace mq {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t factor;
};

constexpr auto time_units =
    std::to_array<Unit>({{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});
constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", 1L << 10},
                                                 {"m", 1L << 20},
                                                 {"g", 1L << 30},
                                                 {"t", 1L << 40},
                                                 {"kib", 1L << 10},
                                                 {"mib", 1L << 20},
                                                 {"gib", 1L << 30},
                                                 {"tib", 1L << 40},
                                                 {"kb", 1'000},
                                                 {"mb", 1'000'000},
                                                 {"gb", 1'000'000'000},
                                                 {"tb", 1'000'000'000'000}});

std::string_view consume_while(std::string_view& text, int (*predicate)(int)) {
  const auto end = std::ranges::find_if_not(text, [&](unsigned char character) { return predicate(character); });
  const std::string_view prefix(text.begin(), end);
  text.remove_prefix(prefix.size());
  return prefix;
}

std::optional<std::int64_t> consume_quantity(std::string_view& text, std::span<const Unit> units) {
  const auto integer_part = parse_integer<std::int64_t>(consume_while(text, isdigit));
  if (text.starts_with('.')) text.remove_prefix(1);
  const std::string_view fraction = consume_while(text, isdigit).substr(0, 15);
  consume_while(text, isblank);
  const auto unit = std::ranges::find(units, consume_while(text, isalpha), &Unit::name);
  if (!integer_part || unit == units.end() || *integer_part > std::numeric_limits<std::int64_t>::max() / unit->factor)
    return {};
  std::int64_t fraction_value = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit)
    fraction_value = (fraction_value + (*digit - '0') * unit->factor) / 10;
  std::int64_t total = 0;
  if (__builtin_add_overflow(*integer_part * unit->factor, fraction_value, &total)) return {};
  return total;
}

}  // namespace

Result<Millis> parse_duration(std::string_view text) {
  std::string_view remaining_text = trim_whitespace(text);
  if (remaining_text == "0") return 0ms;
  std::int64_t total_ms = 0;
  do {
    const auto quantity_ms = consume_quantity(remaining_text, time_units);
    if (!quantity_ms || __builtin_add_overflow(total_ms, *quantity_ms, &total_ms)) {
      return make_error(ErrorCode::bad_input, "{} is not a duration: write one like 500ms, 10s, 15m, 168h or 7d",
                        quote(text));
    }
  } while (!remaining_text.empty());
  return Millis(total_ms);
}

Result<std::int64_t> parse_size(std::string_view text) {
  const std::string lower_case_text = to_lower_case(trim_whitespace(text));
  std::string_view remaining_text = lower_case_text;
  if (const auto size = consume_quantity(remaining_text, size_units); size && remaining_text.empty()) return *size;
  return make_error(ErrorCode::bad_input, "{} is not a size: write one like 4096, 512KiB or 64MiB", quote(text));
}

std::string format_duration(Millis duration) {
  if (duration <= 0ms) return fmt::format("{}ms", duration.count());
  std::string text;
  std::int64_t remaining_ms = duration.count();
  for (const auto& [name, factor] : time_units) {
    if (remaining_ms >= factor) text += fmt::format("{}{}", remaining_ms / factor, name);
    remaining_ms %= factor;
  }
  return text;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const int power = (std::bit_width(bytes) - 1) / 10;
  return fmt::format("{:.1f} {}iB", static_cast<double>(bytes) / (1UL << (10 * power)), "KMGTPE"[power - 1]);
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

}  // namespace mq
