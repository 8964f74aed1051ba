#include "format/jq_input_builder.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/base64.h"
#include "base/json.h"

namespace mq::format {

JqValue JqInputBuilder::build_input(const TopicPartition& source, const record::Record& record) {
  has_scalar_value_ = has_null_value_ = has_rounded_integer_ = false;
  const FieldSelection& fields = program_.fields;
  JqValue input = JqValue::make_object();
  if (fields.find_member("topic")) input.set_field("topic", JqValue::make_string(source.topic));
  for (const auto& [name, number] : {std::pair<std::string_view, std::int64_t>{"partition", source.partition},
                                     {"offset", record.offset.value},
                                     {"timestamp", record.timestamp}}) {
    if (fields.find_member(name)) input.set_field(name, JqValue::make_number(static_cast<double>(number)));
  }
  if (fields.find_member("key") || fields.find_member("key_base64")) set_bytes_field(input, "key", record.key);
  if (fields.find_member("value_base64")) set_bytes_field(input, "value", record.value);
  // A binary value is also a string under "value". If it were absent, a filter such as .value.id != 7 would match it.
  if (const FieldSelection* selection = fields.find_member("value")) {
    JqValue value = convert_record_value(record.value, *selection);
    has_scalar_value_ = value.get_kind() != JV_KIND_OBJECT && value.get_kind() != JV_KIND_ARRAY;
    has_null_value_ = value.get_kind() == JV_KIND_NULL;
    input.set_field("value", std::move(value));
  }
  if (!fields.find_member("headers")) return input;
  JqValue headers = JqValue::make_array();
  for (const record::Header& header : record.headers) {
    JqValue object = JqValue::make_object();
    set_bytes_field(object, "key", header.name);
    set_bytes_field(object, "value", header.value);
    headers.append_element(std::move(object));
  }
  input.set_field("headers", std::move(headers));
  return input;
}

void JqInputBuilder::set_bytes_field(JqValue& object, std::string_view name, record::NullableBytes bytes) {
  if (!bytes) return object.set_field(name, JqValue::make_null());
  scratch_.clear();
  if (append_json_string(scratch_, *bytes)) return object.set_field(name, JqValue::make_string(*bytes));
  object.set_field(std::string(name) + "_base64", JqValue::make_string(to_base64(*bytes)));
}

JqValue JqInputBuilder::convert_record_value(record::NullableBytes value, const FieldSelection& selection) {
  if (!value) return JqValue::make_null();
  std::optional<JqValue> parsed_value;
  const bool is_json = document_.visit_root(*value, [&](ondemand::value& root) -> Result<> {
    parsed_value = MQ_TRY(convert_json(root, selection, 0));
    return {};
  });
  if (is_json && parsed_value) return std::move(*parsed_value);
  has_rounded_integer_ = false;
  return JqValue::make_string(*value);
}

Result<JqValue> JqInputBuilder::convert_json(ondemand::value& value, const FieldSelection& selection, int depth) {
  MQ_TRY(check_json_depth(depth));
  switch (MQ_TRY(unwrap_json_result(value.type()))) {
    case json_type::object: {
      JqValue object = JqValue::make_object();
      const auto add_field = [&](std::string_view name, ondemand::value& field) -> Result<> {
        const FieldSelection* field_selection = selection.find_member(name);
        if (!field_selection) return visit_json(field, depth + 1);
        object.set_field(name, MQ_TRY(convert_json(field, *field_selection, depth + 1)));
        return {};
      };
      MQ_TRY(for_each_json_field(value, add_field));
      return object;
    }
    case json_type::array: {
      // Unless the selection is whole, the program only fails to index this array by name, whatever its elements.
      JqValue array = JqValue::make_array();
      const auto add_element = [&](ondemand::value& element) -> Result<> {
        if (!selection.is_whole) return visit_json(element, depth + 1);
        array.append_element(MQ_TRY(convert_json(element, selection, depth + 1)));
        return {};
      };
      MQ_TRY(for_each_json_element(value, add_element));
      return array;
    }
    case json_type::string:
      return JqValue::make_string(MQ_TRY(unwrap_json_result(value.get_string())));
    default:
      return convert_token(MQ_TRY(read_json_token(value)));
  }
}

JqValue JqInputBuilder::convert_token(std::string_view token) {
  if (token == "null") return JqValue::make_null();
  if (token == "true" || token == "false") return JqValue::make_boolean(token == "true");
  const bool is_negative = token.starts_with('-');
  const std::string_view magnitude = token.substr(is_negative ? 1 : 0);
  if (!LargeIntegerMap::is_large_integer(magnitude)) return JqValue::make_number(parse_json_number(token));
  has_rounded_integer_ |= !program_.large_integers.has_literals();
  const double number = program_.large_integers.map_integer(magnitude);
  return JqValue::make_number(is_negative ? -number : number);
}

}  // namespace mq::format
