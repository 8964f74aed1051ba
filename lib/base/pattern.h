#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace re2 {
class RE2;
}

namespace mq {

// A regular expression in RE2's syntax, which is matched in linear time.
class Pattern {
 public:
  // Fails with invalid_regular_expression. `max_memory_bytes` limits the compiled program and its caches.
  [[nodiscard]] static Result<Pattern> compile_pattern(const std::string& text,
                                                       std::int64_t max_memory_bytes = 1 << 20);
  [[nodiscard]] bool is_full_match(std::string_view text) const;
  [[nodiscard]] const re2::RE2& get_regex() const { return *compiled_regex_; }

 private:
  std::shared_ptr<const re2::RE2> compiled_regex_;
};

}  // namespace mq
