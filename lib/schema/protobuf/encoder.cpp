#include "schema/protobuf/encoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/base64.h"
#include "base/text.h"
#include "schema/csv_cells.h"
#include "schema/protobuf/scalar_encoder.h"
#include "schema/protobuf/string_forms.h"
#include "schema/protobuf/wire.h"

namespace mq::schema::protobuf {
namespace {

using format::json_type;
using format::unwrap_json_result;

bool has_json_type(format::ondemand::value& value, json_type type) {
  const Result<json_type> actual_type = unwrap_json_result(value.type());
  return actual_type && *actual_type == type;
}

// An object or an array becomes a token that no type accepts.
Result<JsonScalar> read_scalar(format::ondemand::value& value) {
  switch (MQ_TRY(unwrap_json_result(value.type()))) {
    case json_type::string:
      return JsonScalar{MQ_TRY(unwrap_json_result(value.get_string())), true};
    case json_type::object:
      return JsonScalar{"an object", false};
    case json_type::array:
      return JsonScalar{"an array", false};
    default:
      return JsonScalar{MQ_TRY(format::read_json_token(value)), false};
  }
}

Result<> reject_value(std::string_view expected_type, format::ondemand::value& value) {
  return make_type_error(expected_type, MQ_TRY(read_scalar(value)));
}

Result<> write_string_form(const MessageTable& table, JsonScalar scalar, Buffer& output) {
  if (scalar.is_string && encode_string_form(table.form, scalar.text, output)) return {};
  const std::string_view example = table.form == JsonForm::timestamp  ? "2024-05-01T12:00:00Z"
                                   : table.form == JsonForm::duration ? "1.5s"
                                                                      : "user.firstName,id";
  return make_type_error(fmt::format("{} such as \"{}\"", table.descriptor->full_name(), example), scalar);
}

Result<> encode_csv_scalar(const FieldEntry& field, std::string_view cell, Buffer& output) {
  return encode_scalar(field, {field.type == FieldType::TYPE_BOOL ? normalize_csv_boolean(cell) : cell, true}, output);
}

// Returns the field of a google.protobuf.Value that holds `type`.
const FieldEntry& get_value_field(const MessageTable& table, json_type type) {
  constexpr std::array types{json_type::null,    json_type::number, json_type::string,
                             json_type::boolean, json_type::object, json_type::array};
  return table.fields[std::ranges::find(types, type) - types.begin()];
}

bool is_null_a_value(const FieldEntry& field) {
  return !field.is_repeated && (field.is_null_value || (field.message && field.message->form == JsonForm::value));
}

Result<std::size_t> find_named_field(const MessageTable& table, std::string_view name) {
  if (const auto entry = table.indexes_by_name.find(name); entry != table.indexes_by_name.end()) return entry->second;
  std::vector<std::string_view> names;
  names.reserve(table.fields.size());
  for (const FieldEntry& field : table.fields) names.emplace_back(field.descriptor->name());
  return make_error(ErrorCode::bad_input, "{} has no such field{}", table.descriptor->full_name(),
                    format_suggestion(name, names));
}

}  // namespace

template <class Visit>
Result<> Encoder::visit_text(std::string_view json, Visit visit) {
  if (open_document_count_ == documents_.size()) documents_.emplace_back();
  Result<> result;
  const bool is_valid =
      documents_[open_document_count_++].visit_root(json, [&](Value& value) { return result = visit(value); });
  --open_document_count_;
  if (!is_valid && result)
    return make_error(ErrorCode::bad_input, "expected one valid JSON value, got {}", quote(json));
  return result;
}

Result<> Encoder::encode_value(const MessageTable& table, std::string_view json, InputStyle style, Buffer& output) {
  output_ = &output;
  presence_flags_.clear();
  Result<> result = visit_text(json, [&](Value& value) {
    return style == InputStyle::csv ? write_object(table, value, ObjectSource::csv, 1) : write_message(table, value, 1);
  });
  if (!result) return error_path_.finish_error(result.error());
  return {};
}

Result<> Encoder::write_message(const MessageTable& table, Value& value, int depth) {
  MQ_TRY(check_value_depth(depth));
  switch (table.form) {
    case JsonForm::object:
      return write_object(table, value, ObjectSource::json, depth);
    case JsonForm::any:
      return write_any(table, value, depth);
    case JsonForm::single_field:
      return write_field(table.fields[0], value, depth);
    case JsonForm::value:
      return write_element(get_value_field(table, MQ_TRY(unwrap_json_result(value.type()))), value, depth);
    default:
      return write_string_form(table, MQ_TRY(read_scalar(value)), *output_);
  }
}

Result<> Encoder::write_object(const MessageTable& table, Value& object, ObjectSource source, int depth) {
  if (!has_json_type(object, json_type::object)) return reject_value(table.descriptor->full_name(), object);
  const std::size_t flags_start = presence_flags_.size();
  presence_flags_.resize(flags_start + table.fields.size() + table.descriptor->oneof_decl_count());
  const auto write_member = [&](std::string_view name, Value& value) -> Result<> {
    if (name == unknown_fields_key) return write_unknown_fields(value, &table);
    if (name == "@type" && source == ObjectSource::any) return {};
    const std::size_t index = MQ_TRY(find_named_field(table, name));
    const FieldEntry& field = table.fields[index];
    if (format::is_json_null(value) && !is_null_a_value(field)) return {};
    if (source == ObjectSource::csv && has_json_type(value, json_type::string)) {
      const std::string_view text = MQ_TRY(unwrap_json_result(value.get_string()));
      if (text.empty() && !field.is_required) return {};
      MQ_TRY(mark_field_present(table, index, flags_start));
      return write_csv_cell(field, text, depth);
    }
    MQ_TRY(mark_field_present(table, index, flags_start));
    return write_field(field, value, depth);
  };
  MQ_TRY(format::for_each_json_field(object, [&](std::string_view name, Value& value) -> Result<> {
    if (Result<> result = write_member(name, value); !result)
      return error_path_.prepend_name(name, std::move(result).error());
    return {};
  }));
  for (const std::size_t index : table.required_indexes)
    if (!presence_flags_[flags_start + index]) return make_missing_field_error(table.fields[index]);
  presence_flags_.resize(flags_start);
  return {};
}

Result<> Encoder::mark_field_present(const MessageTable& table, std::size_t index, std::size_t flags_start) {
  const FieldEntry& field = table.fields[index];
  if (std::exchange(presence_flags_[flags_start + index], 1))
    return make_error(ErrorCode::bad_input, "the field is given twice");
  if (field.oneof_index >= 0 &&
      std::exchange(presence_flags_[flags_start + table.fields.size() + field.oneof_index], 1))
    return make_error(ErrorCode::bad_input, "another field of the oneof {} is already set",
                      quote(field.descriptor->containing_oneof()->name()));
  return {};
}

// Without a `table`, the bytes are those of an Any whose type is unknown, and are not checked.
Result<> Encoder::write_unknown_fields(Value& value, const MessageTable* table) {
  const JsonScalar scalar = MQ_TRY(read_scalar(value));
  const std::optional<std::string> bytes = scalar.is_string ? from_base64(scalar.text) : std::nullopt;
  if (!bytes) return make_type_error("Protobuf fields in base64", scalar);
  WireField field;
  for (WireReader reader(*bytes); table && !reader.is_at_end();)
    if (!reader.read_field(field) || table->descriptor->FindFieldByNumber(static_cast<int>(field.number)))
      return make_type_error("Protobuf fields that the schema does not declare", scalar);
  output_->append(*bytes);
  return {};
}

// The object is read twice, because "@type" need not be its first member.
Result<> Encoder::write_any(const MessageTable& table, Value& value, int depth) {
  if (!has_json_type(value, json_type::object)) return reject_value(table.descriptor->full_name(), value);
  const std::string_view json = MQ_TRY(documents_[open_document_count_ - 1].read_text(value));
  const auto visit_members = [&](auto visit) {
    return visit_text(json, [&](Value& object) { return format::for_each_json_field(object, visit); });
  };
  std::string type_url;
  MQ_TRY(visit_members([&](std::string_view name, Value& member) -> Result<> {
    if (name != "@type") return {};
    if (!has_json_type(member, json_type::string)) return reject_value("a type URL in \"@type\"", member);
    type_url = MQ_TRY(unwrap_json_result(member.get_string()));
    return {};
  }));
  if (!type_url.empty()) write_bytes_field(*output_, 1, type_url);
  const MessageTable* packed_table = tables_.find_table(type_url);
  const std::size_t tag_start = output_->size();
  const std::size_t start = begin_delimited_field(*output_, 2);
  if (packed_table && packed_table->form == JsonForm::object) {
    MQ_TRY(check_value_depth(depth + 1));
    MQ_TRY(visit_text(
        json, [&](Value& object) { return write_object(*packed_table, object, ObjectSource::any, depth + 1); }));
  } else {
    int value_count = 0;
    MQ_TRY(visit_members([&](std::string_view name, Value& member) -> Result<> {
      if (name == "@type") return {};
      value_count += name == "value" ? 1 : 2;
      if (packed_table) return value_count == 1 ? write_message(*packed_table, member, depth + 1) : Result<>();
      if (name == unknown_fields_key) return write_unknown_fields(member, nullptr);
      return make_error(ErrorCode::bad_input, "the \"@type\" {} is not a message of the schema", quote(type_url));
    }));
    if (packed_table && value_count != 1)
      return make_error(ErrorCode::bad_input, R"(expected the members "@type" and "value" for {})", quote(type_url));
  }
  end_delimited_field(*output_, start);
  if (output_->size() == start) output_->resize(tag_start);
  return {};
}

// A cell holds a scalar without quotes, or the JSON of any other value.
Result<> Encoder::write_csv_cell(const FieldEntry& field, std::string_view text, int depth) {
  if (!field.is_repeated && !field.message) return encode_csv_scalar(field, text, *output_);
  const MessageTable* table = field.is_repeated ? nullptr : field.message;
  const bool is_wrapper = table && table->form == JsonForm::single_field && !table->fields[0].is_repeated;
  if (!is_wrapper && !(table && is_string_form(table->form)))
    return visit_text(text, [&](Value& value) { return write_field(field, value, depth); });
  const std::size_t start = begin_delimited_field(*output_, field.number);
  MQ_TRY(is_wrapper ? encode_csv_scalar(table->fields[0], text, *output_)
                    : write_string_form(*table, {text, true}, *output_));
  end_delimited_field(*output_, start);
  return {};
}

Result<> Encoder::write_field(const FieldEntry& field, Value& value, int depth) {
  if (!field.is_repeated) return write_element(field, value, depth);
  return field.is_map ? write_map(field, value, depth) : write_array(field, value, depth);
}

Result<> Encoder::write_map(const FieldEntry& field, Value& object, int depth) {
  if (!has_json_type(object, json_type::object)) return reject_value("an object", object);
  return format::for_each_json_field(object, [&](std::string_view key, Value& value) -> Result<> {
    const std::size_t start = begin_delimited_field(*output_, field.number);
    Result<> result = encode_scalar(field.message->fields[0], {key, true}, *output_);
    if (result) result = write_element(field.message->fields[1], value, depth);
    if (!result) return error_path_.prepend_name(key, std::move(result).error());
    end_delimited_field(*output_, start);
    return {};
  });
}

Result<> Encoder::write_array(const FieldEntry& field, Value& array, int depth) {
  if (!has_json_type(array, json_type::array))
    return reject_value("an array of " + describe_field_type(*field.descriptor), array);
  const std::size_t tag_start = output_->size();
  const std::size_t start = field.is_packed ? begin_delimited_field(*output_, field.number) : tag_start;
  std::size_t count = 0;
  MQ_TRY(format::for_each_json_element(array, [&](Value& element) -> Result<> {
    if (Result<> result = write_element(field, element, depth); !result)
      return error_path_.prepend_index(count, std::move(result).error());
    ++count;
    return {};
  }));
  if (field.is_packed) end_delimited_field(*output_, start);
  if (count == 0) output_->resize(tag_start);
  return {};
}

Result<> Encoder::write_element(const FieldEntry& field, Value& value, int depth) {
  if (!field.message) return encode_scalar(field, MQ_TRY(read_scalar(value)), *output_);
  if (field.type == FieldType::TYPE_GROUP) {
    write_tag(*output_, field.number, WireType::start_group);
    MQ_TRY(write_message(*field.message, value, depth + 1));
    write_tag(*output_, field.number, WireType::end_group);
    return {};
  }
  const std::size_t start = begin_delimited_field(*output_, field.number);
  MQ_TRY(write_message(*field.message, value, depth + 1));
  end_delimited_field(*output_, start);
  return {};
}

}  // namespace mq::schema::protobuf
