#include "schema/avro/scalar_encoder.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "schema/avro/binary_encoding.h"
#include "schema/avro/byte_strings.h"
#include "schema/avro/logical_types.h"
#include "schema/avro/numbers.h"
#include "schema/avro/temporal.h"
#include "schema/csv_cells.h"
#include "schema/wire_format.h"

namespace mq::schema::avro {
namespace {

bool is_number(const JsonToken& token) { return token.kind == JsonKind::integer || token.kind == JsonKind::fractional; }

bool encode_integer(const Node& type, const JsonToken& token, bool is_csv_cell, Buffer& output) {
  std::optional<std::int64_t> value;
  if (type.logical_type != LogicalType::none && token.kind == JsonKind::string)
    value = parse_temporal(type, token.text);
  // A number in the cell of a date may be a spreadsheet's serial number, which has another epoch.
  if (!value && (is_number(token) || (is_csv_cell && type.logical_type != LogicalType::date)))
    value = parse_exact_integer(token.text);
  if (!value || (type.type == Type::int32 && !std::in_range<std::int32_t>(*value))) return false;
  append_long(output, *value);
  return true;
}

template <class Number>
bool encode_floating_point(const JsonToken& token, bool is_csv_cell, Buffer& output) {
  const std::optional<Number> value = parse_floating_point<Number>(token.text);
  if (!value || (token.kind == JsonKind::string && !is_csv_cell && std::isfinite(*value))) return false;
  append_little_endian(output, *value);
  return true;
}

bool encode_duration(const JsonToken& token, Buffer& output) {
  std::array<std::optional<std::uint32_t>, duration_field_names.size()> values;
  for (const JsonToken* member = token.get_first_child(); member != token.get_next_sibling();
       member = member->get_next_sibling()) {
    const std::size_t index = std::ranges::find(duration_field_names, member->key) - duration_field_names.begin();
    if (index == values.size() || values[index] || !is_number(*member)) return false;
    values[index] = parse_integer<std::uint32_t>(member->text);
    if (!values[index]) return false;
  }
  for (const std::optional<std::uint32_t>& value : values) append_little_endian(output, value.value_or(0));
  return true;
}

std::string get_spelling_hint(const Node& type) {
  const std::string time = "12:30:00." + std::string(type.scale, '0');
  switch (type.logical_type) {
    case LogicalType::date:
      return " such as \"2024-05-01\"";
    case LogicalType::time:
      return fmt::format(" such as \"{}\"", time);
    case LogicalType::timestamp:
      return fmt::format(" such as \"2024-05-01T{}Z\"", time);
    case LogicalType::local_timestamp:
      return fmt::format(" such as \"2024-05-01T{}\"", time);
    case LogicalType::duration:
      return R"( such as {"months":1,"days":2,"milliseconds":3})";
    case LogicalType::none:
      break;
    default:
      return "";
  }
  if (type.type == Type::bytes || type.type == Type::fixed) return " (a string of characters up to U+00FF)";
  constexpr std::size_t max_listed_symbols = 10;
  std::string symbols;
  for (std::size_t index = 0; index < type.symbols.size() && index < max_listed_symbols; ++index)
    symbols.append(index > 0 ? ", " : " (").append(type.symbols[index]);
  return symbols.empty() ? "" : symbols + (type.symbols.size() > max_listed_symbols ? ", ...)" : ")");
}

}  // namespace

[[gnu::flatten]] bool ScalarEncoder::encode_scalar(const Node& type, const JsonToken& token, InputStyle style,
                                                   Buffer& output) {
  const bool is_string = token.kind == JsonKind::string;
  const bool is_csv_cell = is_string && style == InputStyle::csv;
  switch (type.type) {
    case Type::null:
      return token.kind == JsonKind::null || (is_csv_cell && token.text.empty());
    case Type::boolean: {
      const std::string_view text = is_csv_cell ? normalize_csv_boolean(token.text) : token.text;
      output.append_big_endian<char>(text == "true" ? 1 : 0);
      return token.kind == JsonKind::boolean || (is_csv_cell && (text == "true" || text == "false"));
    }
    case Type::int32:
    case Type::int64:
      return encode_integer(type, token, is_csv_cell, output);
    case Type::float32:
      return encode_floating_point<float>(token, is_csv_cell, output);
    case Type::float64:
      return encode_floating_point<double>(token, is_csv_cell, output);
    case Type::string:
      append_sized_bytes(output, token.text);
      return is_string;
    case Type::enumeration: {
      const auto index = type.find_member(token.text);
      append_long(output, index.value_or(0));
      return is_string && index;
    }
    default:
      return encode_bytes(type, token, style, output);
  }
}

[[gnu::noinline]] bool ScalarEncoder::encode_bytes(const Node& type, const JsonToken& token, InputStyle style,
                                                   Buffer& output) {
  const bool is_string = token.kind == JsonKind::string;
  if (type.logical_type == LogicalType::duration && token.kind == JsonKind::object)
    return encode_duration(token, output);
  if (type.logical_type == LogicalType::uuid && is_string) {
    if (const auto uuid = parse_guid(token.text)) {
      output.append({uuid->data(), uuid->size()});
      return true;
    }
  }
  if (type.logical_type != LogicalType::decimal && type.logical_type != LogicalType::big_decimal)
    return is_string && encode_byte_string(type, token.text, output);

  if (const auto number = split_number(token.text)) return decimal_converter_.encode_number(type, *number, output);
  // Avro's JSON encoding has the underlying bytes. Printable text is more likely to be a malformed number.
  const auto is_printable = [](char character) { return character >= ' ' && character <= '~'; };
  const std::size_t start_index = output.size();
  if (style == InputStyle::csv || std::ranges::all_of(token.text, is_printable) ||
      !encode_byte_string(type, token.text, output))
    return false;
  const char* cursor = output.data() + start_index;
  const char* const end = output.data() + output.size();
  discarded_output_.clear();
  std::int64_t size = 0;
  return (type.type == Type::fixed || take_long(cursor, end, size)) &&
         decimal_converter_.append_json(type, {cursor, end}, discarded_output_);
}

std::string describe_mismatch(const Node& type, const JsonToken& token) {
  return fmt::format("expected {}{}, got {}", describe_type(type), get_spelling_hint(type), describe_token(token));
}

}  // namespace mq::schema::avro
