#include "schema/json_tree.h"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_stack.hpp>
#include <charconv>

namespace mq::schema {
namespace {

// A handler for boost::json::basic_parser. Boost 1.81's own rounds a number of more than 15 digits incorrectly.
struct JsonTreeBuilder {
  using ParseError = boost::json::error_code;
  using Text = boost::json::string_view;

  static constexpr std::size_t max_object_size = boost::json::object::max_size();
  static constexpr std::size_t max_array_size = boost::json::array::max_size();
  static constexpr std::size_t max_key_size = boost::json::string::max_size();
  static constexpr std::size_t max_string_size = boost::json::string::max_size();

  boost::json::value_stack stack;

  bool on_document_begin(ParseError&) { return stack.reset(), true; }
  static bool on_document_end(ParseError&) { return true; }
  static bool on_object_begin(ParseError&) { return true; }
  bool on_object_end(std::size_t size, ParseError&) { return stack.push_object(size), true; }
  static bool on_array_begin(ParseError&) { return true; }
  bool on_array_end(std::size_t size, ParseError&) { return stack.push_array(size), true; }
  bool on_key_part(Text text, std::size_t, ParseError&) { return stack.push_chars(text), true; }
  bool on_key(Text text, std::size_t, ParseError&) { return stack.push_key(text), true; }
  bool on_string_part(Text text, std::size_t, ParseError&) { return stack.push_chars(text), true; }
  bool on_string(Text text, std::size_t, ParseError&) { return stack.push_string(text), true; }
  static bool on_number_part(Text, ParseError&) { return true; }  // Not called, because the input is one buffer.
  bool on_int64(std::int64_t number, Text, ParseError&) { return stack.push_int64(number), true; }
  bool on_uint64(std::uint64_t number, Text, ParseError&) { return stack.push_uint64(number), true; }
  bool on_double(double number, Text text, ParseError&) {
    std::from_chars(text.data(), text.data() + text.size(), number);  // Keeps `number` on overflow and underflow.
    return stack.push_double(number), true;
  }
  bool on_bool(bool boolean, ParseError&) { return stack.push_bool(boolean), true; }
  bool on_null(ParseError&) { return stack.push_null(), true; }
  static bool on_comment_part(Text, ParseError&) { return true; }
  static bool on_comment(Text, ParseError&) { return true; }
};

}  // namespace

Result<boost::json::value> parse_json_tree(std::string_view text, int max_depth) {
  boost::json::parse_options options;
  options.max_depth = static_cast<std::size_t>(max_depth);
  boost::json::basic_parser<JsonTreeBuilder> parser(options);
  boost::json::error_code error;
  const std::string_view parsed_text = text.substr(0, parser.write_some(false, text.data(), text.size(), error));
  if (!error && parsed_text.size() < text.size()) error = boost::json::error::extra_data;
  if (!error) return parser.handler().stack.release();
  if (error == boost::json::error::too_deep)
    return make_error(ErrorCode::bad_input, "the JSON is nested deeper than the limit of {} levels", max_depth);
  return make_error(ErrorCode::bad_input, "invalid JSON at line {}, column {}: {}",
                    std::ranges::count(parsed_text, '\n') + 1, parsed_text.size() - parsed_text.rfind('\n'),
                    error.message());
}

std::string serialize_json_tree(const boost::json::value& value) { return boost::json::serialize(value); }

}  // namespace mq::schema
