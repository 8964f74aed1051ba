#include "schema/avro/decimals.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <iterator>

#include "base/text.h"
#include "schema/avro/binary_encoding.h"
#include "schema/avro/logical_types.h"

// The unscaled value of a decimal is a big-endian two's complement integer.
namespace mq::schema::avro {
namespace {

using boost::multiprecision::cpp_int;

bool has_sign_bit(std::string_view bytes) { return !bytes.empty() && (bytes.front() & 0x80) != 0; }
char get_sign_byte(std::string_view bytes) { return has_sign_bit(bytes) ? '\xff' : '\0'; }

std::string_view trim_sign_extension(std::string_view bytes) {
  while (bytes.size() > 1 && bytes.front() == get_sign_byte(bytes.substr(1))) bytes.remove_prefix(1);
  return bytes;
}

void format_unscaled_value(std::string_view bytes, std::string& text) {
  if (bytes.size() <= sizeof(std::int64_t)) [[likely]] {
    std::int64_t value = has_sign_bit(bytes) ? -1 : 0;
    for (const unsigned char byte : bytes) value = (value << 8) | byte;
    std::array<char, 20> digits;
    text.assign(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    return;
  }
  cpp_int value;
  const auto* const start = reinterpret_cast<const unsigned char*>(bytes.data());
  import_bits(value, start, start + bytes.size());
  if (has_sign_bit(bytes)) value -= cpp_int(1) << (8 * bytes.size());
  text = value.str();
}

// Returns the shortest encoding of the integer `text`, which is stored in `bytes`.
std::string_view encode_unscaled_value(const std::string& text, std::string& bytes) {
  if (const auto value = parse_integer<std::int64_t>(text)) [[likely]] {
    bytes.resize(sizeof *value);
    store_big_endian(bytes.data(), *value);
  } else {
    cpp_int large_value(text);
    const bool is_negative = large_value < 0;
    if (is_negative) large_value += cpp_int(1) << (8 * text.size());
    bytes.assign(1, is_negative ? '\xff' : '\0');
    export_bits(large_value, std::back_inserter(bytes), 8);
  }
  return trim_sign_extension(bytes);
}

// The contents of a big-decimal are the unscaled value as Avro bytes, and the scale as an Avro int.
bool split_big_decimal(std::string_view& bytes, std::int64_t& scale) {
  const char* cursor = bytes.data();
  const char* const end = cursor + bytes.size();
  std::int64_t size = 0;
  if (!take_long(cursor, end, size) || size < 0 || size > end - cursor) return false;
  bytes = {cursor, static_cast<std::size_t>(size)};
  cursor += size;
  return take_long(cursor, end, scale) && cursor == end && std::in_range<std::int32_t>(scale);
}

void append_repeated(Buffer& output, char character, std::size_t count) {
  std::fill_n(output.prepare_write(count), count, character);
  output.commit_write(count);
}

}  // namespace

bool DecimalConverter::append_json(const Node& type, std::string_view bytes, Buffer& output) {
  const bool is_big_decimal = type.logical_type == LogicalType::big_decimal;
  const std::size_t precision = is_big_decimal ? max_decimal_precision : type.precision;
  std::int64_t scale = type.scale;
  if (is_big_decimal && !split_big_decimal(bytes, scale)) return false;
  bytes = trim_sign_extension(bytes);
  if (bytes.size() > precision) return false;
  format_unscaled_value(bytes, integer_text_);
  const std::string_view digits = std::string_view(integer_text_).substr(has_sign_bit(bytes));
  if (digits.size() > precision) return false;

  output.append(has_sign_bit(bytes) ? "\"-" : "\"");
  // The exponent prevents a big-decimal of a few bytes from expanding to many zeros.
  constexpr std::int64_t max_leading_zero_count = 100;
  if (scale <= 0 || (is_big_decimal && scale > std::ssize(digits) + max_leading_zero_count)) {
    output.append(digits);
    if (scale != 0) output.append("e" + std::to_string(-scale));
  } else {
    const std::size_t fraction_size = std::min(digits.size(), static_cast<std::size_t>(scale));
    output.append(fraction_size < digits.size() ? digits.substr(0, digits.size() - fraction_size) : "0");
    output.append(".");
    append_repeated(output, '0', static_cast<std::size_t>(scale) - fraction_size);
    output.append(digits.substr(digits.size() - fraction_size));
  }
  output.append("\"");
  return true;
}

bool DecimalConverter::encode_number(const Node& type, const NumberText& number, Buffer& output) {
  const bool is_big_decimal = type.logical_type == LogicalType::big_decimal;
  const std::int64_t scale = is_big_decimal ? number.get_scale() : type.scale;
  if (!std::in_range<std::int32_t>(scale) ||
      !scale_to_integer(number, scale, is_big_decimal ? max_decimal_precision : type.precision, integer_text_))
    return false;
  const std::string_view bytes = encode_unscaled_value(integer_text_, integer_bytes_);
  if (is_big_decimal) {
    big_decimal_bytes_.clear();
    append_sized_bytes(big_decimal_bytes_, bytes);
    append_long(big_decimal_bytes_, scale);
    append_sized_bytes(output, big_decimal_bytes_.view());
  } else if (type.type == Type::bytes) {
    append_sized_bytes(output, bytes);
  } else {
    append_repeated(output, get_sign_byte(bytes), type.size - bytes.size());
    output.append(bytes);
  }
  return true;
}

}  // namespace mq::schema::avro
