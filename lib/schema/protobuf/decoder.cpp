#include "schema/protobuf/decoder.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "base/base64.h"
#include "base/json.h"
#include "record/records.h"
#include "schema/protobuf/string_forms.h"

namespace mq::schema::protobuf {
namespace {

template <class Number>
void append_number(Buffer& output, Number number) {
  constexpr std::size_t max_size = 32;
  char* const start = output.prepare_write(max_size);
  output.commit_write(std::to_chars(start, start + max_size, number).ptr - start);
}

template <class Number>
void append_quoted_number(Buffer& output, Number number) {
  output.append("\"");
  append_number(output, number);
  output.append("\"");
}

template <std::floating_point Number>
void append_floating_point(Buffer& output, Number number) {
  if (std::isnan(number)) return output.append(R"("NaN")");
  if (std::isinf(number)) return output.append(number > 0 ? R"("Infinity")" : R"("-Infinity")");
  if (number == 0 && std::signbit(number)) return output.append("-0.0");  // Many parsers read -0 as an integer.
  append_number(output, number);
}

void append_base64(Buffer& output, std::string_view bytes) {
  output.append("\"");
  output.append(to_base64(bytes));
  output.append("\"");
}

std::size_t find_field_index(const MessageTable& table, std::uint32_t number) {
  if (number <= table.fields.size() && table.fields[number - 1].number == number) return number - 1;
  const auto field = std::ranges::lower_bound(table.fields, number, {}, &FieldEntry::number);
  return field != table.fields.end() && field->number == number ? field - table.fields.begin() : table.fields.size();
}

bool is_packed_occurrence(const FieldEntry& field, const WireField& value) {
  return field.is_repeated && !field.message && value.wire_type == WireType::length_delimited &&
         field.wire_type != WireType::length_delimited;
}

// The `bits` of a string are its length. A 32-bit type ignores the high bits of its varint.
bool is_zero_value(const FieldEntry& field, const WireField& value) {
  if (static_cast<std::uint32_t>(value.bits) != 0) return false;
  return value.bits == 0 || field.type == FieldType::TYPE_INT32 || field.type == FieldType::TYPE_UINT32 ||
         field.type == FieldType::TYPE_SINT32 || field.type == FieldType::TYPE_ENUM;
}

std::unexpected<Error> make_malformed_error(const MessageTable& table) {
  return make_error(ErrorCode::bad_input, "expected {}, but the bytes are malformed or truncated",
                    table.descriptor->full_name());
}

std::unexpected<Error> make_unrepresentable_error(const MessageTable& table) {
  return make_error(ErrorCode::bad_input, "the {} is invalid, or has unknown fields", table.descriptor->full_name());
}

}  // namespace

Result<> Decoder::decode_payload(const MessageTable& table, std::string_view payload, Buffer& output) {
  output_ = &output;
  occurrences_.assign(1, {.wire = {.bytes = payload}});
  Result<> result = write_message(table, {0, 1}, 1);
  if (!result) return error_path_.finish_error(result.error());
  return {};
}

// Pushes the fields of a message, sorted by index. A message that occurs several times is the merge of these `parts`.
Result<Decoder::Range> Decoder::scan_message(const MessageTable& table, Range parts, int depth) {
  const std::size_t begin = occurrences_.size();
  std::size_t previous_index = 0;
  bool is_sorted = true;
  int oneof_field_count = 0;
  for (std::size_t part = parts.begin; part < parts.end; ++part) {
    for (WireReader reader(occurrences_[part].wire.bytes); !reader.is_at_end();) {
      const char* const start = reader.get_cursor();
      WireField value;
      if (!reader.read_field(value)) return make_malformed_error(table);
      const std::size_t index = find_field_index(table, value.number);
      if (index == table.fields.size()) {
        value.bytes = {start, reader.get_cursor()};
      } else if (const FieldEntry& field = table.fields[index];
                 value.wire_type == field.wire_type || is_packed_occurrence(field, value)) {
        oneof_field_count += field.oneof_index >= 0;
      } else {
        return error_path_.prepend_name(
            field.descriptor->name(),
            {ErrorCode::bad_input, fmt::format("expected {}, got wire type {}", describe_field_type(*field.descriptor),
                                               std::to_underlying(value.wire_type))});
      }
      is_sorted &= std::exchange(previous_index, index) <= index;
      occurrences_.push_back({index, occurrences_.size(), value});
    }
  }
  if (oneof_field_count > 1) MQ_TRY(remove_replaced_oneof_fields(table, begin, depth));
  if (!is_sorted)
    std::ranges::sort(std::span(occurrences_).subspan(begin), {}, [](const Occurrence& occurrence) {
      return std::pair(occurrence.field_index, occurrence.sequence);
    });
  return Range{begin, occurrences_.size()};
}

// A field of a oneof replaces the earlier ones, which must still be valid.
Result<> Decoder::remove_replaced_oneof_fields(const MessageTable& table, std::size_t begin, int depth) {
  constexpr auto replaced_index = static_cast<std::size_t>(-1);
  std::map<int, std::size_t> last_field_indexes;
  for (std::size_t position = occurrences_.size(); position-- > begin;) {
    const std::size_t index = occurrences_[position].field_index;
    if (index == table.fields.size() || table.fields[index].oneof_index < 0) continue;
    std::size_t& last_index = last_field_indexes.emplace(table.fields[index].oneof_index, index).first->second;
    if (last_index == index) continue;
    const std::size_t output_size = output_->size();
    MQ_TRY(write_element(table.fields[index], {position, position + 1}, depth));
    output_->resize(output_size);
    last_index = occurrences_[position].field_index = replaced_index;
  }
  const auto removed =
      std::ranges::remove(std::span(occurrences_).subspan(begin), replaced_index, &Occurrence::field_index);
  occurrences_.resize(occurrences_.size() - removed.size());
  return {};
}

Decoder::Range Decoder::find_field(Range fields, std::size_t field_index) const {
  const Occurrence* const data = occurrences_.data();
  const auto [begin, end] =
      std::ranges::equal_range(data + fields.begin, data + fields.end, field_index, {}, &Occurrence::field_index);
  return {static_cast<std::size_t>(begin - data), static_cast<std::size_t>(end - data)};
}

WireField Decoder::get_last_value(Range values) const {
  return values.is_empty() ? WireField() : occurrences_[values.end - 1].wire;
}

void Decoder::close_container(char bracket) {
  if (output_->view().back() == ',') output_->resize(output_->size() - 1);
  output_->append_big_endian(bracket);
}

Result<> Decoder::write_message(const MessageTable& table, Range parts, int depth) {
  MQ_TRY(check_value_depth(depth));
  if (is_string_form(table.form)) return write_string_form(table, parts);
  const Range fields = MQ_TRY(scan_message(table, parts, depth));
  if (table.form == JsonForm::object) {
    output_->append("{");
    MQ_TRY(write_members(table, fields, depth));
    close_container('}');
  } else {
    MQ_TRY(write_well_known_type(table, fields, depth));
  }
  occurrences_.resize(fields.begin);
  return {};
}

Result<> Decoder::write_string_form(const MessageTable& table, Range parts) {
  std::string payload;
  for (std::size_t part = parts.begin; part < parts.end; ++part) payload += occurrences_[part].wire.bytes;
  const std::optional<std::string> text = format_string_form(table.form, payload);
  if (!text || !append_json_string(*output_, *text)) return make_unrepresentable_error(table);
  return {};
}

Result<> Decoder::write_well_known_type(const MessageTable& table, Range fields, int depth) {
  if (!find_field(fields, table.fields.size()).is_empty()) return make_unrepresentable_error(table);
  if (table.form == JsonForm::any) return write_any(fields, depth);
  if (table.form == JsonForm::single_field) return write_field(table.fields[0], fields, depth);
  if (fields.is_empty()) return make_unrepresentable_error(table);
  const FieldEntry& kind = table.fields[occurrences_[fields.begin].field_index];
  if (kind.type == FieldType::TYPE_DOUBLE && !std::isfinite(std::bit_cast<double>(get_last_value(fields).bits)))
    return make_unrepresentable_error(table);
  return write_element(kind, fields, depth);
}

Result<> Decoder::write_any(Range fields, int depth) {
  const std::string_view type_url = get_last_value(find_field(fields, 0)).bytes;
  Range value = find_field(fields, 1);
  if (!value.is_empty()) value.begin = value.end - 1;
  output_->append("{");
  if (!type_url.empty()) {
    output_->append(R"("@type":)");
    if (!append_json_string(*output_, type_url)) return make_error(ErrorCode::bad_input, "the type URL is not UTF-8");
    output_->append(",");
  }
  if (const MessageTable* table = tables_.find_table(type_url); !table) {
    if (!get_last_value(value).bytes.empty()) write_unknown_fields(value);
  } else if (table->form == JsonForm::object) {
    MQ_TRY(check_value_depth(depth + 1));
    MQ_TRY(write_members(*table, MQ_TRY(scan_message(*table, value, depth + 1)), depth + 1));
  } else {
    output_->append(R"("value":)");
    MQ_TRY(write_message(*table, value, depth + 1));
  }
  close_container('}');
  return {};
}

Result<> Decoder::write_members(const MessageTable& table, Range fields, int depth) {
  for (const std::size_t index : table.required_indexes)
    if (find_field(fields, index).is_empty()) return make_missing_field_error(table.fields[index]);
  for (Range values{fields.begin, fields.begin}; values.end < fields.end; values.begin = values.end) {
    const std::size_t index = occurrences_[values.begin].field_index;
    while (values.end < fields.end && occurrences_[values.end].field_index == index) ++values.end;
    if (index == table.fields.size()) {
      write_unknown_fields(values);
      break;
    }
    const FieldEntry& field = table.fields[index];
    const std::size_t start = output_->size();
    output_->append(field.json_key);
    if (Result<> result = write_field(field, values, depth); !result)
      return error_path_.prepend_name(field.descriptor->name(), std::move(result).error());
    const bool is_default = field.is_repeated ? output_->size() == start + field.json_key.size() + 2
                                              : !field.has_presence && is_zero_value(field, get_last_value(values));
    if (is_default)
      output_->resize(start);
    else
      output_->append(",");
  }
  return {};
}

void Decoder::write_unknown_fields(Range values) {
  std::string bytes;
  for (std::size_t position = values.begin; position < values.end; ++position)
    bytes += occurrences_[position].wire.bytes;
  output_->append(fmt::format("\"{}\":", unknown_fields_key));
  append_base64(*output_, bytes);
}

Result<> Decoder::write_field(const FieldEntry& field, Range values, int depth) {
  if (!field.is_repeated) return write_element(field, values, depth);
  output_->append(field.is_map ? "{" : "[");
  for (std::size_t position = values.begin; position < values.end; ++position) {
    if (is_packed_occurrence(field, occurrences_[position].wire)) {
      MQ_TRY(write_packed_elements(field, occurrences_[position].wire.bytes));
      continue;
    }
    const Range value{position, position + 1};
    Result<> result = field.is_map ? write_map_entry(*field.message, value, depth) : write_element(field, value, depth);
    if (!result) return error_path_.prepend_index(position - values.begin, std::move(result).error());
    output_->append(",");
  }
  close_container(field.is_map ? '}' : ']');
  return {};
}

// Writes the default if `values` is empty. Of several scalars the last one applies, but each must be valid.
Result<> Decoder::write_element(const FieldEntry& field, Range values, int depth) {
  if (field.message) return write_message(*field.message, values, depth + 1);
  if (values.is_empty()) return write_scalar(field, {});
  const std::size_t start = output_->size();
  for (std::size_t position = values.begin; position < values.end; ++position) {
    output_->resize(start);
    MQ_TRY(write_scalar(field, occurrences_[position].wire));
  }
  return {};
}

Result<> Decoder::write_packed_elements(const FieldEntry& field, std::string_view bytes) {
  for (WireReader reader(bytes); !reader.is_at_end();) {
    WireField value;
    if (!reader.read_number(field.wire_type, value.bits))
      return make_error(ErrorCode::bad_input, "a packed {} is truncated", describe_field_type(*field.descriptor));
    MQ_TRY(write_scalar(field, value));
    output_->append(",");
  }
  return {};
}

Result<> Decoder::write_map_entry(const MessageTable& table, Range parts, int depth) {
  const Range fields = MQ_TRY(scan_message(table, parts, depth));
  if (!find_field(fields, 2).is_empty()) return make_unrepresentable_error(table);
  const pb::FieldDescriptor::CppType key_type = table.fields[0].descriptor->cpp_type();
  const bool needs_quotes = key_type == pb::FieldDescriptor::CPPTYPE_INT32 ||
                            key_type == pb::FieldDescriptor::CPPTYPE_UINT32 ||
                            key_type == pb::FieldDescriptor::CPPTYPE_BOOL;
  output_->append(needs_quotes ? "\"" : "");
  MQ_TRY(write_element(table.fields[0], find_field(fields, 0), depth));
  output_->append(needs_quotes ? "\":" : ":");
  MQ_TRY(write_element(table.fields[1], find_field(fields, 1), depth));
  occurrences_.resize(fields.begin);
  return {};
}

void Decoder::write_enum(const FieldEntry& field, std::int32_t number) {
  if (field.is_null_value && number == 0) return output_->append("null");
  const pb::EnumValueDescriptor* value = field.descriptor->enum_type()->FindValueByNumber(number);
  if (!value) return append_number(*output_, number);
  MQ_CHECK(append_json_string(*output_, value->name()));
}

Result<> Decoder::write_scalar(const FieldEntry& field, const WireField& value) {
  Buffer& output = *output_;
  const auto low_bits = static_cast<std::uint32_t>(value.bits);
  switch (field.type) {
    case FieldType::TYPE_STRING:
      if (!append_json_string(output, value.bytes))
        return make_error(ErrorCode::bad_input, "expected string, but the bytes are not UTF-8");
      break;
    case FieldType::TYPE_BYTES:
      append_base64(output, value.bytes);
      break;
    case FieldType::TYPE_BOOL:
      output.append(value.bits != 0 ? "true" : "false");
      break;
    case FieldType::TYPE_ENUM:
      write_enum(field, static_cast<std::int32_t>(low_bits));
      break;
    case FieldType::TYPE_DOUBLE:
      append_floating_point(output, std::bit_cast<double>(value.bits));
      break;
    case FieldType::TYPE_FLOAT:
      append_floating_point(output, std::bit_cast<float>(low_bits));
      break;
    case FieldType::TYPE_INT32:
    case FieldType::TYPE_SFIXED32:
      append_number(output, static_cast<std::int32_t>(low_bits));
      break;
    case FieldType::TYPE_UINT32:
    case FieldType::TYPE_FIXED32:
      append_number(output, low_bits);
      break;
    case FieldType::TYPE_SINT32:
      append_number(output, record::decode_zigzag(low_bits));
      break;
    case FieldType::TYPE_INT64:
    case FieldType::TYPE_SFIXED64:
      append_quoted_number(output, static_cast<std::int64_t>(value.bits));
      break;
    case FieldType::TYPE_SINT64:
      append_quoted_number(output, record::decode_zigzag(value.bits));
      break;
    default:
      append_quoted_number(output, value.bits);
  }
  return {};
}

}  // namespace mq::schema::protobuf
