#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.h"
#include "base/result.h"

namespace mq::schema::json_schema {

// A regular expression of ECMAScript, translated to RE2. Lookaheads are supported only directly after a leading ^.
class EcmaPattern {
 public:
  [[nodiscard]] static Result<EcmaPattern> compile_pattern(std::string_view text);
  // Returns whether `text` has a lookaround or a backreference, and so may be valid although it does not compile.
  [[nodiscard]] static bool needs_backtracking(std::string_view text);

  [[nodiscard]] bool has_partial_match(std::string_view text) const;
  [[nodiscard]] const std::string& get_text() const { return text_; }
  [[nodiscard]] std::size_t get_program_size() const { return program_size_; }

 private:
  struct Condition {
    Pattern pattern;
    bool must_match;
  };

  Result<> add_condition(std::string_view text, bool must_match);

  std::string text_;
  std::vector<Condition> conditions_;
  std::size_t program_size_ = 0;
};

}  // namespace mq::schema::json_schema
