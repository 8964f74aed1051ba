#include "schema/avro/temporal.h"

#include <chrono>

namespace mq::schema::avro {
namespace {

constexpr std::int64_t seconds_per_day = 86'400;
constexpr std::int64_t first_day_of_year_0 = -719'528;
constexpr std::int64_t first_day_of_year_10000 = 2'932'897;

constexpr std::int64_t get_units_per_second(int scale) {
  return scale == 3 ? 1000 : scale == 6 ? 1'000'000 : 1'000'000'000;
}

template <int digit_count>
char* write_digits(char* cursor, std::uint32_t value) {
  for (int index = digit_count - 1; index >= 0; --index, value /= 10)
    cursor[index] = static_cast<char>('0' + value % 10);
  return cursor + digit_count;
}

char* write_date(char* cursor, std::int64_t day) {
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
  cursor = write_digits<4>(cursor, static_cast<int>(date.year()));
  *cursor++ = '-';
  cursor = write_digits<2>(cursor, static_cast<unsigned>(date.month()));
  *cursor++ = '-';
  return write_digits<2>(cursor, static_cast<unsigned>(date.day()));
}

// Returns the end of the text, or null if `value` is out of range. `scale` is a constant to avoid divisions.
template <int scale>
char* write_date_time(char* cursor, LogicalType type, std::int64_t value) {
  constexpr std::int64_t units_per_second = get_units_per_second(scale);
  constexpr std::int64_t units_per_day = seconds_per_day * units_per_second;
  const bool has_negative_remainder = value % units_per_day < 0;
  const std::int64_t day = value / units_per_day - has_negative_remainder;
  const std::int64_t time = value % units_per_day + (has_negative_remainder ? units_per_day : 0);
  if (type == LogicalType::time ? day != 0 : day < first_day_of_year_0 || day >= first_day_of_year_10000)
    return nullptr;
  if (type != LogicalType::time) {
    cursor = write_date(cursor, day);
    *cursor++ = 'T';
  }
  const auto seconds = static_cast<std::uint32_t>(time / units_per_second);
  cursor = write_digits<2>(cursor, seconds / 3600);
  *cursor++ = ':';
  cursor = write_digits<2>(cursor, seconds / 60 % 60);
  *cursor++ = ':';
  cursor = write_digits<2>(cursor, seconds % 60);
  *cursor++ = '.';
  cursor = write_digits<scale>(cursor, static_cast<std::uint32_t>(time % units_per_second));
  if (type == LogicalType::timestamp) *cursor++ = 'Z';
  return cursor;
}

// Consumes the parts of a text. After a mismatch, the results have no meaning and is_complete() is false.
class TemporalScanner {
 public:
  explicit TemporalScanner(std::string_view text) : text_(text) {}

  [[nodiscard]] bool is_complete() const { return is_valid_ && text_.empty(); }

  bool skip_character(char character) {
    const bool has_character = text_.starts_with(character);
    text_.remove_prefix(has_character);
    return has_character;
  }

  // Returns days since 1970.
  std::int64_t read_date() {
    const std::chrono::year year(read_number(4, 9999));
    is_valid_ &= skip_character('-');
    const std::chrono::month month(read_number(2, 12));
    is_valid_ &= skip_character('-');
    const std::chrono::year_month_day date(year, month, std::chrono::day(read_number(2, 31)));
    is_valid_ &= date.ok();
    return is_valid_ ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
  }

  // Returns seconds since midnight, and sets `fraction` in units of 10^-`scale` seconds.
  int read_time(int scale, std::int64_t& fraction) {
    int seconds = 3600 * read_number(2, 23);
    is_valid_ &= skip_character(':');
    seconds += 60 * read_number(2, 59);
    if (!skip_character(':')) return seconds;
    seconds += read_number(2, 59);
    if (!skip_character('.')) return seconds;
    is_valid_ &= has_digit();
    for (int index = 0; index < scale; ++index) fraction = 10 * fraction + (has_digit() ? read_number(1, 9) : 0);
    while (text_.starts_with('0')) text_.remove_prefix(1);
    return seconds;
  }

  // Returns seconds ahead of UTC.
  int read_utc_offset() {
    if (text_.empty() || skip_character('Z') || skip_character('z')) return 0;
    const bool is_negative = skip_character('-');
    is_valid_ &= is_negative || skip_character('+');
    int seconds = 3600 * read_number(2, 23);
    if (skip_character(':') || has_digit()) seconds += 60 * read_number(2, 59);
    return is_negative ? -seconds : seconds;
  }

 private:
  [[nodiscard]] bool has_digit() const { return !text_.empty() && text_.front() >= '0' && text_.front() <= '9'; }

  int read_number(int digit_count, int max_value) {
    int value = 0;
    for (; digit_count > 0 && has_digit(); --digit_count, text_.remove_prefix(1)) value = 10 * value + (text_[0] - '0');
    is_valid_ &= digit_count == 0 && value <= max_value;
    return value;
  }

  std::string_view text_;
  bool is_valid_ = true;
};

}  // namespace

bool append_temporal(const Node& type, std::int64_t value, Buffer& output) {
  char* const start = output.prepare_write(sizeof "\"0000-00-00T00:00:00.000000000Z\"");
  char* end = nullptr;
  if (type.scale == 3)
    end = write_date_time<3>(start + 1, type.logical_type, value);
  else if (type.scale == 6)
    end = write_date_time<6>(start + 1, type.logical_type, value);
  else if (type.scale == 9)
    end = write_date_time<9>(start + 1, type.logical_type, value);
  else if (value >= first_day_of_year_0 && value < first_day_of_year_10000)
    end = write_date(start + 1, value);
  if (!end) return false;
  *start = *end++ = '"';
  output.commit_write(static_cast<std::size_t>(end - start));
  return true;
}

std::optional<std::int64_t> parse_temporal(const Node& type, std::string_view text) {
  TemporalScanner scanner(text);
  const bool is_time = type.logical_type == LogicalType::time;
  const std::int64_t day = is_time ? 0 : scanner.read_date();
  if (type.logical_type == LogicalType::date) return scanner.is_complete() ? std::optional(day) : std::nullopt;

  std::int64_t seconds = day * seconds_per_day;
  std::int64_t fraction = 0;
  if (is_time || scanner.skip_character('T') || scanner.skip_character('t') || scanner.skip_character(' ')) {
    seconds += scanner.read_time(type.scale, fraction);
    if (type.logical_type == LogicalType::timestamp) seconds -= scanner.read_utc_offset();
  }
  const std::int64_t units_per_second = get_units_per_second(type.scale);
  if (seconds < 0) {  // The start of the second that contains the minimum value would overflow.
    ++seconds;
    fraction -= units_per_second;
  }
  std::int64_t value = 0;
  if (!scanner.is_complete() || __builtin_mul_overflow(seconds, units_per_second, &value) ||
      __builtin_add_overflow(value, fraction, &value))
    return std::nullopt;
  return value;
}

}  // namespace mq::schema::avro
