#include "format/large_integer_map.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

namespace mq::format {
namespace {

constexpr std::string_view min_large_integer = "9007199254740992";

bool is_smaller_integer(std::string_view left, std::string_view right) {
  return std::pair(left.size(), left) < std::pair(right.size(), right);
}

double get_next_double(double number) { return std::nextafter(number, std::numeric_limits<double>::infinity()); }

}  // namespace

LargeIntegerMap::LargeIntegerMap(std::vector<std::string> literals) : literals_(std::move(literals)) {
  std::ranges::sort(literals_, is_smaller_integer);
  literals_.erase(std::ranges::unique(literals_).begin(), literals_.end());
  double previous_number = parse_json_number(min_large_integer) - 1;
  for (const std::string& literal : literals_) {
    previous_number = std::max(parse_json_number(literal), get_next_double(get_next_double(previous_number)));
    numbers_.push_back(previous_number);
  }
}

bool LargeIntegerMap::is_large_integer(std::string_view text) {
  return !is_smaller_integer(text, min_large_integer) && text.size() < std::numeric_limits<double>::max_exponent10 &&
         text[0] != '0' && std::ranges::all_of(text, [](char digit) { return digit >= '0' && digit <= '9'; });
}

double LargeIntegerMap::map_integer(std::string_view digits) const {
  const std::size_t index = std::ranges::lower_bound(literals_, digits, is_smaller_integer) - literals_.begin();
  if (index < literals_.size() && literals_[index] == digits) return numbers_[index];
  double number = parse_json_number(digits);
  if (index < literals_.size()) number = std::min(number, std::nextafter(numbers_[index], 0.0));
  return index == 0 ? number : std::max(number, get_next_double(numbers_[index - 1]));
}

double parse_json_number(std::string_view text) {
  double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc()) return number;
  return std::strtod(std::string(text).c_str(), nullptr);  // Unlike from_chars, it rounds to 0 or infinity.
}

}  // namespace mq::format
