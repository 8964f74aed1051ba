#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace mq::format {

// jq 1.6 stores numbers as doubles, in which neighbouring integers from 2^53 on are equal. This class maps the large
// integer literals of a program to distinct doubles, and every other large integer to a double on the correct side of
// each of them, so that comparisons with a literal are exact. Integers are decimal digits without a sign.
class LargeIntegerMap {
 public:
  LargeIntegerMap() = default;
  // Each of `literals` must satisfy is_large_integer().
  explicit LargeIntegerMap(std::vector<std::string> literals);

  // Returns true if `text` is an integer of at least 2^53 that is in the range of a double, without leading zeros.
  [[nodiscard]] static bool is_large_integer(std::string_view text);
  [[nodiscard]] bool has_literals() const { return !literals_.empty(); }
  [[nodiscard]] double map_integer(std::string_view digits) const;

 private:
  std::vector<std::string> literals_;  // Ascending.
  std::vector<double> numbers_;        // One for each literal, with at least one double between neighbours.
};

// Returns the double that is nearest to the JSON number `text`.
[[nodiscard]] double parse_json_number(std::string_view text);

}  // namespace mq::format
