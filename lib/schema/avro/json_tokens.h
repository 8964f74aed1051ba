#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "schema/avro/node.h"

namespace mq::schema::avro {

// A JSON value in an array that lists the values of a document in preorder. The array can be read
// repeatedly and in any order, which unions and reordered fields need.
struct JsonToken {
  std::string_view key;   // Set in a member of an object.
  std::string_view text;  // The contents of a string, or the text of another scalar.
  std::uint32_t child_count = 0;
  std::uint32_t descendant_count = 0;
  JsonKind kind = JsonKind::null;

  [[nodiscard]] const JsonToken* get_first_child() const { return this + 1; }
  // For the last child, this equals the next sibling of its parent.
  [[nodiscard]] const JsonToken* get_next_sibling() const { return this + 1 + descendant_count; }
};

// Returns the value for an error message, such as "an array" or "the string 'a'".
[[nodiscard]] std::string describe_token(const JsonToken& token);

class JsonTokenizer {
 public:
  JsonTokenizer();
  ~JsonTokenizer();
  // Returns the root of `json`, which has views into `json` and is valid until the next call.
  [[nodiscard]] Result<const JsonToken*> tokenize_json(std::string_view json);

 private:
  class TokenCollector;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mq::schema::avro
