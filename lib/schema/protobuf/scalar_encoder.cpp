#include "schema/protobuf/scalar_encoder.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "base/base64.h"
#include "base/text.h"
#include "record/records.h"
#include "schema/protobuf/wire.h"

namespace mq::schema::protobuf {
namespace {

using OptionalBits = std::optional<std::uint64_t>;

template <std::floating_point Number>
std::optional<Number> parse_floating_point(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Also accepts forms such as 1e3 and 1.0, in the range in which a double is exact.
template <std::integral Integer>
OptionalBits parse_integer_bits(std::string_view text) {
  if (const auto integer = parse_integer<Integer>(text)) return static_cast<std::uint64_t>(*integer);
  const auto number = parse_floating_point<double>(text);
  if (!number || std::trunc(*number) != *number || std::abs(*number) >= 0x1p53) return std::nullopt;
  const auto integer = static_cast<std::int64_t>(*number);
  return std::in_range<Integer>(integer) ? OptionalBits(integer) : std::nullopt;
}

OptionalBits parse_scalar_bits(const FieldEntry& field, JsonScalar scalar) {
  const std::string_view text = scalar.text;
  const auto to_zigzag = [](std::uint64_t bits) { return record::encode_zigzag(static_cast<std::int64_t>(bits)); };
  switch (field.type) {
    case FieldType::TYPE_BOOL:
      return text == "true" || text == "false" ? OptionalBits(text == "true") : std::nullopt;
    case FieldType::TYPE_ENUM:
      if (field.is_null_value && text == "null") return 0;
      if (scalar.is_string)
        if (const auto* value = field.descriptor->enum_type()->FindValueByName(std::string(text)))
          return static_cast<std::uint64_t>(value->number());
      return parse_integer_bits<std::int32_t>(text);
    case FieldType::TYPE_DOUBLE:
      return parse_floating_point<double>(text).transform(
          [](double number) { return std::bit_cast<std::uint64_t>(number); });
    case FieldType::TYPE_FLOAT:
      return parse_floating_point<float>(text).transform(
          [](float number) { return std::bit_cast<std::uint32_t>(number); });
    case FieldType::TYPE_INT32:
    case FieldType::TYPE_SFIXED32:
      return parse_integer_bits<std::int32_t>(text);
    case FieldType::TYPE_UINT32:
    case FieldType::TYPE_FIXED32:
      return parse_integer_bits<std::uint32_t>(text);
    case FieldType::TYPE_SINT32:
      return parse_integer_bits<std::int32_t>(text).transform(to_zigzag);
    case FieldType::TYPE_INT64:
    case FieldType::TYPE_SFIXED64:
      return parse_integer_bits<std::int64_t>(text);
    case FieldType::TYPE_SINT64:
      return parse_integer_bits<std::int64_t>(text).transform(to_zigzag);
    default:
      return parse_integer_bits<std::uint64_t>(text);
  }
}

}  // namespace

std::unexpected<Error> make_type_error(std::string_view expected_type, JsonScalar scalar) {
  return make_error(ErrorCode::bad_input, "expected {}, got {}", expected_type,
                    scalar.is_string ? "the string " + quote(scalar.text) : std::string(scalar.text.substr(0, 64)));
}

Result<> encode_scalar(const FieldEntry& field, JsonScalar scalar, Buffer& output) {
  const bool keeps_default = field.has_presence || field.is_repeated;
  if (field.type == FieldType::TYPE_STRING) {
    if (!scalar.is_string) return make_type_error("string", scalar);
    if (keeps_default || !scalar.text.empty()) write_bytes_field(output, field.number, scalar.text);
  } else if (field.type == FieldType::TYPE_BYTES) {
    const std::optional<std::string> bytes = scalar.is_string ? from_base64(scalar.text) : std::nullopt;
    if (!bytes) return make_type_error("bytes in base64", scalar);
    if (keeps_default || !bytes->empty()) write_bytes_field(output, field.number, *bytes);
  } else {
    const OptionalBits bits = parse_scalar_bits(field, scalar);
    if (!bits) return make_type_error(describe_field_type(*field.descriptor), scalar);
    if (!keeps_default && *bits == 0) return {};
    if (!field.is_packed) write_tag(output, field.number, field.wire_type);
    write_number(output, field.wire_type, *bits);
  }
  return {};
}

}  // namespace mq::schema::protobuf
