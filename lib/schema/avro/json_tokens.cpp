#include "schema/avro/json_tokens.h"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <deque>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "base/text.h"
#include "schema/schema.h"

namespace mq::schema::avro {

// A handler for Boost.JSON's event parser, which is faster on a small record than simdjson's iterator. It keeps the
// text of each number, so a decimal has any precision.
class JsonTokenizer::TokenCollector {
 public:
  using Text = boost::json::string_view;
  using Status = boost::json::error_code;
  static constexpr std::size_t max_object_size = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::size_t max_array_size = max_object_size;
  static constexpr std::size_t max_key_size = max_object_size;
  static constexpr std::size_t max_string_size = max_object_size;

  [[nodiscard]] const JsonToken* get_root() const { return tokens_.data(); }

  void start_document(std::string_view json) {
    input_ = json;
    tokens_.clear();
    open_indexes_.clear();
    unescaped_strings_.clear();
    partial_string_.clear();
    key_ = {};
  }

  bool on_object_begin(Status& /*status*/) { return open_container(JsonKind::object); }
  bool on_array_begin(Status& /*status*/) { return open_container(JsonKind::array); }
  bool on_object_end(std::size_t child_count, Status& /*status*/) { return close_container(child_count); }
  bool on_array_end(std::size_t child_count, Status& /*status*/) { return close_container(child_count); }
  bool on_key_part(Text text, std::size_t /*size*/, Status& /*status*/) { return append_part(text); }
  bool on_string_part(Text text, std::size_t /*size*/, Status& /*status*/) { return append_part(text); }
  bool on_key(Text text, std::size_t /*size*/, Status& /*status*/) {
    key_ = finish_string(text);
    return true;
  }
  bool on_string(Text text, std::size_t /*size*/, Status& /*status*/) {
    return add_token(JsonKind::string, finish_string(text));
  }
  bool on_int64(std::int64_t /*value*/, Text text, Status& /*status*/) { return add_token(JsonKind::integer, text); }
  bool on_uint64(std::uint64_t /*value*/, Text text, Status& /*status*/) { return add_token(JsonKind::integer, text); }
  bool on_double(double /*value*/, Text text, Status& /*status*/) {
    const auto is_fraction_marker = [](char character) { return character == '.' || character > '9'; };
    return add_token(std::ranges::any_of(text, is_fraction_marker) ? JsonKind::fractional : JsonKind::integer, text);
  }
  bool on_bool(bool value, Status& /*status*/) { return add_token(JsonKind::boolean, value ? "true" : "false"); }
  bool on_null(Status& /*status*/) { return add_token(JsonKind::null, "null"); }
  // Comments are not allowed, and a number is never split, because the input is complete.
  static bool on_number_part(Text /*text*/, Status& /*status*/) { return true; }
  static bool on_comment_part(Text /*text*/, Status& /*status*/) { return true; }
  static bool on_comment(Text /*text*/, Status& /*status*/) { return true; }
  static bool on_document_begin(Status& /*status*/) { return true; }
  static bool on_document_end(Status& /*status*/) { return true; }

 private:
  [[gnu::always_inline]] bool add_token(JsonKind kind, std::string_view text) {
    JsonToken& token = tokens_.emplace_back();
    token.kind = kind;
    token.key = {key_.data(), key_.size()};
    token.text = text;
    key_ = {};
    return true;
  }

  bool open_container(JsonKind kind) {
    open_indexes_.push_back(tokens_.size());
    return add_token(kind, {});
  }

  bool close_container(std::size_t child_count) {
    JsonToken& token = tokens_[open_indexes_.back()];
    token.child_count = static_cast<std::uint32_t>(child_count);
    token.descendant_count = static_cast<std::uint32_t>(tokens_.size() - open_indexes_.back() - 1);
    open_indexes_.pop_back();
    return true;
  }

  bool append_part(std::string_view text) {
    partial_string_ += text;
    return true;
  }

  // The parser passes a string with an escape from a temporary buffer.
  [[gnu::always_inline]] std::string_view finish_string(std::string_view text) {
    const bool is_in_input = std::less_equal()(input_.data(), text.data()) && std::less()(text.data(), input_.end());
    if (is_in_input && partial_string_.empty()) [[likely]]
      return text;
    append_part(text);
    return unescaped_strings_.emplace_back(std::exchange(partial_string_, {}));
  }

  std::string_view input_;
  std::vector<JsonToken> tokens_;
  std::vector<std::size_t> open_indexes_;
  std::deque<std::string> unescaped_strings_;
  std::string partial_string_;
  std::string_view key_;
};

struct JsonTokenizer::State {
  // Each level of a value, and a duration in the last, may be enclosed in an object that names a union branch.
  static constexpr std::size_t max_json_depth = 2 * (std::size_t{max_value_nesting} + 1);

  boost::json::basic_parser<TokenCollector> parser{{.max_depth = max_json_depth}};
};

std::string describe_token(const JsonToken& token) {
  if (token.kind == JsonKind::object) return "an object";
  if (token.kind == JsonKind::array) return "an array";
  if (token.kind == JsonKind::string) return "the string " + quote(token.text);
  constexpr std::size_t max_size = 60;
  return std::string(token.text.substr(0, max_size)) + (token.text.size() > max_size ? "..." : "");
}

JsonTokenizer::JsonTokenizer() : state_(std::make_unique<State>()) {}
JsonTokenizer::~JsonTokenizer() = default;

Result<const JsonToken*> JsonTokenizer::tokenize_json(std::string_view json) {
  auto& parser = state_->parser;
  parser.reset();
  parser.handler().start_document(json);
  boost::json::error_code status;
  if (parser.write_some(false, json.data(), json.size(), status) == json.size() && !status)
    return parser.handler().get_root();
  if (status == boost::json::error::too_deep)
    return make_error(ErrorCode::bad_input, "the value is nested deeper than the limit of {} levels",
                      max_value_nesting);
  if (status == boost::json::error::exponent_overflow)
    return make_error(ErrorCode::bad_input, "expected a number whose exponent fits in 32 bits, in {}", quote(json));
  return make_error(ErrorCode::bad_input, "{} is not valid JSON", quote(json));
}

}  // namespace mq::schema::avro
