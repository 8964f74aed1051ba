#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "support/require_value.h"

// The interface and shared helpers of the fuzz targets. A finding is a crash, a sanitizer report or a failed MQ_CHECK.
namespace mq::fuzz {

// Returns valid initial inputs, built by mq's own encoders.
[[nodiscard]] std::vector<std::string> get_seeds();
void run_target(std::string_view input);

// Separates the parts of an input. Unlike a length prefix, it survives insertions and deletions.
inline constexpr std::string_view part_separator = "\xf0|~|";

[[nodiscard]] inline std::string join_parts(const std::vector<std::string>& parts) {
  std::string input;
  for (const std::string& part : parts) input.append(part).append(part_separator);
  return input;
}

// Returns copies of exact size, so that a read past the end of a part is detected.
[[nodiscard]] inline std::vector<std::string> split_parts(std::string_view input) {
  std::vector<std::string> parts;
  while (!input.empty()) {
    const std::size_t size = parts.emplace_back(input.substr(0, input.find(part_separator))).size();
    input.remove_prefix(std::min(input.size(), size + part_separator.size()));
  }
  return parts;
}

}  // namespace mq::fuzz
