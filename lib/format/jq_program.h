#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "format/large_integer_map.h"

namespace mq::format {

// The parts of a JSON object that a program can observe.
struct FieldSelection {
  std::string name;
  bool is_whole = false;
  std::vector<FieldSelection> members;  // Applies unless `is_whole`.

  // Returns null if the field `member_name` cannot be observed.
  [[nodiscard]] const FieldSelection* find_member(std::string_view member_name) const;
};

// A jq expression, analyzed by its tokens. libjq checks its syntax.
struct JqProgram {
  std::string text;       // The expression, with its large integer literals replaced as in `large_integers`.
  FieldSelection fields;  // The other fields of the input do not affect whether an output is true.
  LargeIntegerMap large_integers;

  // Fails if `expression` uses files, the environment or a standard stream, or is an assignment.
  [[nodiscard]] static Result<JqProgram> analyze_expression(std::string_view expression);
  // Returns the program for a record whose value is null. In jq every field of null is null. In this program, indexing
  // null fails as it does for a value that is not JSON.
  [[nodiscard]] std::string make_null_value_text() const;
};

}  // namespace mq::format
