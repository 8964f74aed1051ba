#include "base/json.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace mq {
namespace {

// Returns the length of the multi-byte UTF-8 sequence at `cursor`, or 0 if the sequence is malformed.
std::size_t get_utf8_sequence_length(const char* cursor, const char* end) {
  const auto get_byte = [&](std::ptrdiff_t index) -> unsigned char { return index < end - cursor ? cursor[index] : 0; };
  const auto is_continuation_byte = [&](std::ptrdiff_t index) { return (get_byte(index) & 0xc0) == 0x80; };
  const unsigned lead_byte = get_byte(0);
  if (lead_byte < 0xc2 || lead_byte > 0xf4 || !is_continuation_byte(1)) return 0;
  if (lead_byte < 0xe0) return 2;
  const unsigned second_byte = get_byte(1);
  const bool is_overlong = (lead_byte == 0xe0 && second_byte < 0xa0) || (lead_byte == 0xf0 && second_byte < 0x90);
  const bool is_invalid_code_point =
      (lead_byte == 0xed && second_byte > 0x9f) || (lead_byte == 0xf4 && second_byte > 0x8f);
  if (is_overlong || is_invalid_code_point || !is_continuation_byte(2)) return 0;
  return lead_byte < 0xf0 ? 3 : is_continuation_byte(3) ? 4 : 0;
}

char* write_hex_escape(char* destination, std::string_view prefix, unsigned char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  destination = std::ranges::copy(prefix, destination).out;
  *destination++ = digits[byte >> 4];
  *destination++ = digits[byte & 15];
  return destination;
}

using ByteVector = signed char __attribute__((vector_size(16)));
constexpr std::size_t lane_count = sizeof(ByteVector);

// Copies 16 bytes, and returns the length of the prefix that needs no JSON escaping.
std::size_t copy_plain_vectors(const char* source, char* destination) {
  ByteVector bytes;
  std::memcpy(&bytes, source, lane_count);
  std::memcpy(destination, &bytes, lane_count);
  const ByteVector escape_mask = (bytes < 0x20) | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
  const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(escape_mask);
  const auto count_plain_bytes = [](std::uint64_t word) {
    return (std::endian::native == std::endian::little ? std::countr_zero(word) : std::countl_zero(word)) / 8;
  };
  if ((words[0] | words[1]) == 0) return lane_count;
  return words[0] != 0 ? count_plain_bytes(words[0]) : 8 + count_plain_bytes(words[1]);
}

}  // namespace

bool append_json_string(Buffer& output, std::string_view text) {
  char* const start = output.prepare_write(6 * text.size() + 2);
  char* destination = start;
  *destination++ = '"';
  const char* const end = text.data() + text.size();
  for (const char* cursor = text.data(); cursor < end;) {
    if (const std::size_t remaining_bytes = end - cursor; remaining_bytes >= lane_count) {
      const std::size_t unescaped_count = copy_plain_vectors(cursor, destination);
      cursor += unescaped_count;
      destination += unescaped_count;
      if (unescaped_count == lane_count) continue;
    } else if (char last_bytes[lane_count]; text.size() >= lane_count &&
                                            destination - start > std::ptrdiff_t{lane_count} &&
                                            copy_plain_vectors(end - lane_count, last_bytes) == lane_count) {
      // The last 16 bytes need no escaping, so the overlapping copy rewrites identical bytes.
      destination += remaining_bytes;
      std::memcpy(destination - lane_count, last_bytes, lane_count);
      break;
    }
    const unsigned char byte = *cursor;
    if (byte >= 0x80) {
      const std::size_t length = get_utf8_sequence_length(cursor, end);
      if (length == 0) return false;
      // JSON permits unescaped DEL and C1 control characters, but terminals interpret them.
      if (const unsigned char second_byte = cursor[1]; byte == 0xc2 && second_byte < 0xa0) {
        destination = write_hex_escape(destination, "\\u00", second_byte);
        cursor += length;
      } else {
        for (std::size_t i = 0; i < length; ++i) *destination++ = *cursor++;
      }
      continue;
    }
    ++cursor;
    if (byte >= 0x20 && byte != 0x7f && byte != '"' && byte != '\\') {
      *destination++ = static_cast<char>(byte);
    } else if (byte == '"' || byte == '\\' || byte == '\n' || byte == '\r' || byte == '\t') {
      *destination++ = '\\';
      *destination++ = static_cast<char>(byte >= 0x20 ? byte : byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
    } else {
      destination = write_hex_escape(destination, "\\u00", byte);
    }
  }
  *destination++ = '"';
  output.commit_write(destination - start);
  return true;
}

void append_printable(Buffer& output, std::string_view text) {
  char* const start = output.prepare_write(4 * text.size());
  char* destination = start;
  const char* const end = text.data() + text.size();
  for (const char* cursor = text.data(); cursor < end;) {
    const unsigned char byte = *cursor;
    const std::size_t length =
        byte >= 0x80 ? get_utf8_sequence_length(cursor, end) : (byte >= 0x20 && byte != 0x7f) || byte == '\t';
    // Terminals interpret U+0080 to U+009F as control characters.
    if (length == 0 || (byte == 0xc2 && static_cast<unsigned char>(cursor[1]) < 0xa0)) {
      destination = write_hex_escape(destination, "\\x", *cursor++);
    } else {
      destination = std::copy_n(cursor, length, destination);
      cursor += length;
    }
  }
  output.commit_write(destination - start);
}

std::string escape_unprintable(std::string_view text) {
  Buffer output;
  append_printable(output, text);
  return std::string(output.view());
}

ReportValue::ReportValue(std::string_view text) : plain_text(text.empty() ? "-" : escape_unprintable(text)) {
  Buffer output;
  if (!append_json_string(output, text)) std::ignore = append_json_string(output, plain_text);
  json = output.view();
  // A tab separates the columns of a report.
  for (std::size_t index = plain_text.find('\t'); index != std::string::npos; index = plain_text.find('\t', index))
    plain_text.replace(index, 1, "\\x09");
}

ReportValue ReportValue::with_plain_text(std::string text) && {
  plain_text = std::move(text);
  return std::move(*this);
}

ReportValue ReportValue::make_list(const std::vector<ReportValue>& elements) {
  ReportValue result;
  result.json = "[";
  if (!elements.empty()) result.plain_text.clear();
  for (const ReportValue& element : elements) {
    const std::string_view comma = &element == elements.data() ? "" : ",";
    result.json.append(comma).append(element.json);
    result.plain_text.append(comma).append(element.plain_text);
  }
  result.json += ']';
  return result;
}

ReportRow& ReportRow::add_field(std::string_view name, ReportValue value) {
  fields_.push_back({std::string(name), std::move(value)});
  return *this;
}

ReportRow::operator ReportValue() const {
  ReportValue result;
  result.json = "{";
  if (!fields_.empty()) result.plain_text.clear();
  for (const Field& field : fields_) {
    const bool is_first = &field == fields_.data();
    const ReportValue name(field.name);
    result.json.append(is_first ? "" : ",").append(name.json).append(":").append(field.value.json);
    result.plain_text.append(is_first ? "" : " ").append(name.plain_text).append("=").append(field.value.plain_text);
  }
  result.json += '}';
  return result;
}

}  // namespace mq
