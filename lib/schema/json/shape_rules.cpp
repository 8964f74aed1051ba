// The rules for scalars, combinations, and shapes of different kinds.
#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <limits>

#include "schema/json/shape_comparison.h"
#include "schema/json/values.h"

namespace mq::schema::json_compatibility {
namespace {

std::string_view get_kind_name(const Shape& shape) {
  constexpr std::array<std::string_view, 15> names{"any value", "false", "null",   "boolean", "number",
                                                   "string",    "array", "object", "enum",    "const",
                                                   "not",       "if",    "allOf",  "anyOf",   "oneOf"};
  return shape.is_integer ? "integer" : names[std::to_underlying(shape.kind)];
}

std::string describe_kinds(const ShapePair& pair) {
  return fmt::format("the reader has {}, and the writer has {}", get_kind_name(pair.reader),
                     get_kind_name(pair.writer));
}

// Returns null unless `shape` has a valid multipleOf.
const boost::json::value* find_divisor(const Shape& shape) {
  const boost::json::value* divisor = shape.find_keyword("multipleOf");
  return divisor && divisor->is_number() && divisor->to_number<double>() > 0 &&
                 std::isfinite(divisor->to_number<double>())
             ? divisor
             : nullptr;
}

void apply_number_rules(ShapePair& pair) {
  pair.compare_bound("maximum", "MAXIMUM");
  pair.compare_bound("minimum", "MINIMUM");
  pair.compare_bound("exclusiveMaximum", "EXCLUSIVE_MAXIMUM");
  pair.compare_bound("exclusiveMinimum", "EXCLUSIVE_MINIMUM");
  if (pair.reader.is_integer && !pair.writer.is_integer) pair.add_difference("", "TYPE_NARROWED", describe_kinds(pair));

  using json_schema::is_multiple;
  const boost::json::value* reader_divisor = find_divisor(pair.reader);
  const boost::json::value* writer_divisor = find_divisor(pair.writer);
  if (!reader_divisor || (writer_divisor && is_multiple(*writer_divisor, *reader_divisor))) return;
  pair.add_difference("/multipleOf",
                      !writer_divisor                                 ? "MULTIPLE_OF_ADDED"
                      : is_multiple(*reader_divisor, *writer_divisor) ? "MULTIPLE_OF_EXPANDED"
                                                                      : "MULTIPLE_OF_CHANGED",
                      fmt::format("the reader requires a multiple of {}, and the writer does not",
                                  reader_divisor->to_number<double>()));
}

void apply_string_rules(ShapePair& pair) {
  pair.compare_bound("maxLength", "MAX_LENGTH");
  pair.compare_bound("minLength", "MIN_LENGTH");
  const boost::json::value* reader_pattern = pair.reader.find_keyword("pattern");
  const boost::json::value* writer_pattern = pair.writer.find_keyword("pattern");
  if (reader_pattern && (!writer_pattern || *reader_pattern != *writer_pattern))
    pair.add_difference("/pattern", writer_pattern ? "PATTERN_CHANGED" : "PATTERN_ADDED",
                        "the reader has a pattern that the writer lacks");
}

void apply_value_rules(ShapePair& pair) {
  const std::vector<std::size_t>& reader_ids = pair.comparer.get_value_ids(pair.reader);
  const std::vector<std::size_t>& writer_ids = pair.comparer.get_value_ids(pair.writer);
  if (std::ranges::includes(reader_ids, writer_ids)) return;
  const bool are_constants = pair.reader.kind == ShapeKind::constant && pair.writer.kind == ShapeKind::constant;
  pair.add_difference(are_constants ? "/const" : "/enum",
                      std::ranges::includes(writer_ids, reader_ids) ? "ENUM_ARRAY_NARROWED" : "ENUM_ARRAY_CHANGED",
                      "the writer allows a value that the reader does not");
}

bool are_compatible(const ShapePair& pair, const Shape& reader, const Shape& writer) {
  return pair.comparer.compare_shapes(reader, writer).is_compatible();
}

// Returns the size of a maximum matching between compatible subschemas, which it finds by augmenting paths.
std::size_t count_matched_subschemas(const ShapePair& pair) {
  constexpr std::size_t none = std::numeric_limits<std::size_t>::max();
  const std::size_t reader_count = pair.reader.subschemas.size();
  std::vector<std::size_t> matched_writers(reader_count, none);
  std::vector<std::size_t> matched_readers(pair.writer.subschemas.size(), none);
  std::size_t match_count = 0;
  for (std::size_t start = 0; start < matched_readers.size() && pair.comparer.add_steps(1 + reader_count / 256);
       ++start) {
    std::map<std::size_t, std::size_t> preceding_writers;  // For each visited subschema of the reader.
    std::size_t free_reader = none;
    for (std::deque<std::size_t> queue{start}; !queue.empty() && free_reader == none; queue.pop_front()) {
      const std::size_t writer = queue.front();
      // Most subschemas keep their index, so the search starts there.
      for (std::size_t offset = 0; offset < reader_count && free_reader == none && pair.comparer.add_steps(1);
           ++offset) {
        const std::size_t reader = (writer + offset) % reader_count;
        if (preceding_writers.contains(reader) ||
            !are_compatible(pair, pair.reader.load_member(reader), pair.writer.load_member(writer)))
          continue;
        preceding_writers[reader] = writer;
        if (matched_writers[reader] == none)
          free_reader = reader;
        else
          queue.push_back(matched_writers[reader]);
      }
    }
    match_count += free_reader != none;
    for (std::size_t reader = free_reader; reader != none;) {
      matched_writers[reader] = preceding_writers[reader];
      reader = std::exchange(matched_readers[matched_writers[reader]], reader);
    }
  }
  return match_count;
}

void apply_combination_rules(ShapePair& pair) {
  using enum ShapeKind;
  const std::size_t reader_count = pair.reader.subschemas.size();
  const std::size_t writer_count = pair.writer.subschemas.size();
  const bool is_extended = pair.reader.kind == any_of || (writer_count == 1 && pair.reader.kind == one_of) ||
                           (reader_count == 1 && (writer_count == 1 || pair.writer.kind == all_of));
  if (pair.reader.kind != pair.writer.kind && !is_extended)
    return pair.add_difference("", "COMBINED_TYPE_CHANGED", describe_kinds(pair));
  const auto describe_counts = [&] {
    return fmt::format("the reader's {} has {} subschemas, and the writer's has {}", get_kind_name(pair.reader),
                       reader_count, writer_count);
  };
  if (reader_count > writer_count && pair.reader.kind == all_of)
    pair.add_difference("", "PRODUCT_TYPE_EXTENDED", describe_counts());
  if (reader_count < writer_count && pair.writer.kind != all_of)
    pair.add_difference("", "SUM_TYPE_NARROWED", describe_counts());
  if (count_matched_subschemas(pair) < std::min(reader_count, writer_count))
    pair.add_difference("", "COMBINED_TYPE_SUBSCHEMAS_CHANGED",
                        "a subschema of the writer has no compatible subschema in the reader");
}

// Returns whether one shape is a combination, with a subschema that makes it compatible with the other shape.
bool has_compatible_member(const ShapePair& pair) {
  if (pair.reader.is_combination() == pair.writer.is_combination()) return false;
  const bool is_reader_combination = pair.reader.is_combination();
  const Shape& combination = is_reader_combination ? pair.reader : pair.writer;
  if (combination.subschemas.size() != 1 && is_reader_combination == (combination.kind == ShapeKind::all_of))
    return false;
  for (std::size_t index = 0; index < combination.subschemas.size(); ++index) {
    const Shape& member = combination.load_member(index);
    if (is_reader_combination ? are_compatible(pair, member, pair.writer) : are_compatible(pair, pair.reader, member))
      return true;
  }
  return false;
}

bool lists_values(const Shape& shape) {
  return shape.kind == ShapeKind::enumeration || shape.kind == ShapeKind::constant;
}

// Kafka Connect has written its bytes type both as a string and as a number.
bool is_connect_bytes(const Shape& shape) {
  const boost::json::value* type = shape.find_keyword("connect.type");
  return type && *type == "bytes";
}

}  // namespace

void apply_shape_rules(ShapePair& pair) {
  const Shape& reader = pair.reader;
  const Shape& writer = pair.writer;
  if (reader.kind == ShapeKind::always_valid || writer.kind == ShapeKind::never_valid || has_compatible_member(pair))
    return;
  if (reader.is_combination() && writer.is_combination()) return apply_combination_rules(pair);
  if (lists_values(reader) && lists_values(writer)) return apply_value_rules(pair);
  if (reader.kind != writer.kind) {
    if (!is_connect_bytes(reader) || !is_connect_bytes(writer))
      pair.add_difference("", "TYPE_CHANGED", describe_kinds(pair));
    return;
  }
  if (reader.kind == ShapeKind::number) apply_number_rules(pair);
  if (reader.kind == ShapeKind::string) apply_string_rules(pair);
  if (reader.kind == ShapeKind::array) apply_array_rules(pair);
  if (reader.kind == ShapeKind::object) apply_object_rules(pair);
  if (reader.kind == ShapeKind::negation && !are_compatible(pair, writer.load_subschema(*writer.find_keyword("not")),
                                                            reader.load_subschema(*reader.find_keyword("not"))))
    pair.add_difference("/not", "NOT_TYPE_EXTENDED", "the reader excludes a value that the writer does not");
}

}  // namespace mq::schema::json_compatibility
