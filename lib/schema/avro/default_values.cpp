#include "schema/avro/default_values.h"

#include <algorithm>

#include "base/text.h"
#include "schema/avro/binary_encoding.h"
#include "schema/avro/byte_strings.h"
#include "schema/avro/logical_types.h"
#include "schema/avro/numbers.h"
#include "schema/json_tree.h"
#include "schema/schema.h"

namespace mq::schema::avro {

std::optional<double> parse_quoted_default(const Field& field) {
  if (!is_floating_point(field.type->type) || !field.default_value->is_string()) return std::nullopt;
  return parse_floating_point<double>(field.default_value->get_string());
}

Result<> DefaultValues::check_default(const Node& record, const Field& field) {
  if (!field.default_value || parse_quoted_default(field) || matches_type(*field.type, *field.default_value)) return {};
  return make_error(ErrorCode::bad_input, "field {} of record {}: the default {} {} {}", quote(field.name),
                    record.full_name, quote(serialize_json_tree(*field.default_value)),
                    remaining_steps_ < 0 ? "exceeds the limit of comparisons with" : "is not a value of",
                    describe_type(*field.type));
}

const std::optional<std::string>& DefaultValues::get_encoded_default(const Field& field) {
  const auto [entry, is_new] = encoded_defaults_.try_emplace(&field);
  if (Buffer output; is_new && encode_field_default(field, 0, output)) entry->second = output.view();
  return entry->second;
}

bool DefaultValues::matches_type(const Node& type, const boost::json::value& value) {
  if (!consume_steps(1)) return false;
  const auto matches_item = [&](const boost::json::value& item) { return matches_type(*type.item_type, item); };
  switch (type.type) {
    case Type::null:
      return value.is_null();
    case Type::boolean:
      return value.is_bool();
    case Type::int32:
      return value.is_int64() && std::in_range<std::int32_t>(value.get_int64());
    case Type::int64:
      return value.is_int64();
    case Type::float32:
    case Type::float64:
      return value.is_number();
    case Type::record:
      return value.is_object() && matches_record(type, value.get_object());
    case Type::array:
      return value.is_array() && std::ranges::all_of(value.get_array(), matches_item);
    case Type::map:
      return value.is_object() &&
             std::ranges::all_of(value.get_object(), [&](const auto& entry) { return matches_item(entry.value()); });
    case Type::union_type:
      return std::ranges::any_of(type.branches, [&](const Node* branch) { return matches_type(*branch, value); });
    default:
      return value.is_string();
  }
}

bool DefaultValues::matches_record(const Node& record, const boost::json::object& object) {
  std::size_t required_field_count = 0;
  for (const auto& entry : object) {
    if (!consume_steps(1 + entry.key().size() / 16)) return false;
    const auto index = record.find_member(entry.key());
    if (!index) continue;
    if (!matches_type(*record.fields[*index].type, entry.value())) return false;
    required_field_count += record.fields[*index].default_value == nullptr;
  }
  return required_field_count == record.required_field_count;
}

bool DefaultValues::encode_field_default(const Field& field, int depth, Buffer& output) {
  if (const auto number = parse_quoted_default(field)) return encode_default(*field.type, *number, depth, output);
  return matches_type(*field.type, *field.default_value) &&
         encode_default(*field.type, *field.default_value, depth, output);
}

// `value` must satisfy matches_type().
bool DefaultValues::encode_default(const Node& type, const boost::json::value& value, int depth, Buffer& output) {
  if (depth > max_value_nesting || !consume_steps(1 + (value.is_string() ? value.get_string().size() : 0)))
    return false;
  switch (type.type) {
    case Type::null:
      return true;
    case Type::boolean:
      output.append_big_endian<char>(value.get_bool() ? 1 : 0);
      return true;
    case Type::int32:
    case Type::int64:
      append_long(output, value.get_int64());
      return true;
    case Type::float32:
      append_little_endian(output, static_cast<float>(value.to_number<double>()));
      return true;
    case Type::float64:
      append_little_endian(output, value.to_number<double>());
      return true;
    case Type::string:
      append_sized_bytes(output, value.get_string());
      return true;
    case Type::bytes:
    case Type::fixed:
      return encode_byte_string(type, value.get_string(), output);
    case Type::enumeration: {
      const auto index = type.find_member(value.get_string());
      if (index) append_long(output, *index);
      return index.has_value();
    }
    case Type::record:
      return std::ranges::all_of(type.fields, [&](const Field& field) {
        const boost::json::value* member = value.get_object().if_contains(field.name);
        return member ? encode_default(*field.type, *member, depth + 1, output)
                      : encode_field_default(field, depth + 1, output);
      });
    case Type::union_type:
      for (std::uint32_t index = 0; index < type.branches.size(); ++index) {
        if (!matches_type(*type.branches[index], value)) continue;
        const std::size_t start_size = output.size();
        append_long(output, index);
        if (encode_default(*type.branches[index], value, depth, output)) return true;
        output.resize(start_size);
      }
      return false;
    default:
      return encode_collection(type, value, depth + 1, output);
  }
}

bool DefaultValues::encode_collection(const Node& type, const boost::json::value& value, int depth, Buffer& output) {
  const std::size_t count = value.is_array() ? value.get_array().size() : value.get_object().size();
  if (count > 0) append_long(output, static_cast<std::int64_t>(count));
  if (value.is_array()) {
    for (const boost::json::value& item : value.get_array())
      if (!encode_default(*type.item_type, item, depth, output)) return false;
  } else {
    for (const auto& entry : value.get_object()) {
      append_sized_bytes(output, entry.key());
      if (!consume_steps(entry.key().size()) || !encode_default(*type.item_type, entry.value(), depth, output))
        return false;
    }
  }
  append_long(output, 0);
  return true;
}

}  // namespace mq::schema::avro
