#pragma once
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/pattern.h"
#include "base/result.h"

namespace mq::format {

// A Pattern for searching many values. Text that lacks a literal part of it is rejected without running RE2.
class Regex {
 public:
  // Fails with ErrorCode::bad_input.
  [[nodiscard]] static Result<Regex> compile_pattern(const std::string& pattern);

  [[nodiscard]] bool is_full_match(std::string_view text) const { return pattern_.is_full_match(text); }
  [[nodiscard]] bool has_partial_match(std::string_view text) const;

 private:
  explicit Regex(Pattern pattern) : pattern_(std::move(pattern)) {}

  Pattern pattern_;
  // If this is not empty, every match contains one of these strings, in which bit 5 of each byte is set and ignored.
  std::vector<std::string> required_literals_;
};

}  // namespace mq::format
