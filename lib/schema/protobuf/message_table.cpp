#include "schema/protobuf/message_table.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "schema/field_error.h"
#include "schema/protobuf/builtin_files.h"
#include "schema/schema.h"

namespace mq::schema::protobuf {
namespace {

JsonForm get_json_form(const pb::Descriptor& message) {
  // A schema may declare a different message under a well-known name.
  if (!find_well_known_file(message.file()->name())) return JsonForm::object;
  switch (message.well_known_type()) {
    case pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED:
      return JsonForm::object;
    case pb::Descriptor::WELLKNOWNTYPE_ANY:
      return JsonForm::any;
    case pb::Descriptor::WELLKNOWNTYPE_TIMESTAMP:
      return JsonForm::timestamp;
    case pb::Descriptor::WELLKNOWNTYPE_DURATION:
      return JsonForm::duration;
    case pb::Descriptor::WELLKNOWNTYPE_FIELDMASK:
      return JsonForm::field_mask;
    case pb::Descriptor::WELLKNOWNTYPE_VALUE:
      return JsonForm::value;
    default:
      return JsonForm::single_field;
  }
}

FieldEntry make_field_entry(const pb::FieldDescriptor& field) {
  using pb::internal::WireFormatLite;
  Buffer json_key;
  if (!append_json_string(json_key, field.json_name())) MQ_CHECK(append_json_string(json_key, field.name()));
  json_key.append(":");
  return {.descriptor = &field,
          .number = static_cast<std::uint32_t>(field.number()),
          .type = field.type(),
          .wire_type = static_cast<WireType>(
              WireFormatLite::WireTypeForFieldType(static_cast<WireFormatLite::FieldType>(field.type()))),
          .is_repeated = field.is_repeated(),
          .is_map = field.is_map(),
          .is_packed = field.is_packed(),
          .is_required = field.is_required(),
          .has_presence = field.has_presence() || field.containing_type()->options().map_entry(),
          .is_null_value = field.enum_type() && field.enum_type()->full_name() == "google.protobuf.NullValue",
          .oneof_index = field.real_containing_oneof() ? field.containing_oneof()->index() : -1,
          .json_key = std::string(json_key.view())};
}

void fill_table(MessageTable& table) {
  table.form = get_json_form(*table.descriptor);
  for (int index = 0; index < table.descriptor->field_count(); ++index)
    table.fields.push_back(make_field_entry(*table.descriptor->field(index)));
  std::ranges::sort(table.fields, {}, &FieldEntry::number);
  // In proto2, two fields may have the same JSON name. Each of them is then printed with its declared name.
  std::unordered_map<std::string_view, int> name_counts{{unknown_fields_key, 1}, {"@type", 1}};
  for (const FieldEntry& field : table.fields) {
    ++name_counts[field.descriptor->name()];
    if (field.descriptor->json_name() != field.descriptor->name()) ++name_counts[field.descriptor->json_name()];
  }
  for (std::size_t index = 0; index < table.fields.size(); ++index) {
    FieldEntry& field = table.fields[index];
    table.indexes_by_name.emplace(field.descriptor->name(), index);
    if (name_counts[field.descriptor->json_name()] == 1)
      table.indexes_by_name.emplace(field.descriptor->json_name(), index);
    else
      field.json_key = fmt::format("\"{}\":", field.descriptor->name());
    if (field.is_required) table.required_indexes.push_back(index);
  }
}

}  // namespace

const MessageTable& MessageTables::get_table(const pb::Descriptor& message) {
  std::vector<MessageTable*> pending_tables;
  const auto add_table = [&](const pb::Descriptor* descriptor) {
    const auto [entry, is_new] = tables_.try_emplace(descriptor, descriptor);
    if (is_new) pending_tables.push_back(&entry->second);
    return &entry->second;
  };
  const MessageTable* root = add_table(&message);
  while (!pending_tables.empty()) {
    MessageTable& table = *pending_tables.back();
    pending_tables.pop_back();
    fill_table(table);
    for (FieldEntry& field : table.fields)
      if (const pb::Descriptor* type = field.descriptor->message_type()) field.message = add_table(type);
  }
  return *root;
}

const MessageTable* MessageTables::find_table(std::string_view type_url) {
  const std::string name(type_url.substr(type_url.rfind('/') + 1));
  const pb::Descriptor* message = pool_.FindMessageTypeByName(name);
  if (!message && name.starts_with("google.protobuf."))
    message = pb::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
  return message ? &get_table(*message) : nullptr;
}

std::unexpected<Error> ErrorPath::prepend_name(std::string_view name, Error error) {
  path_.insert(0, fmt::format(".{}", name));
  return make_error(std::move(error));
}

std::unexpected<Error> ErrorPath::prepend_index(std::size_t index, Error error) {
  path_.insert(0, fmt::format("[{}]", index));
  return make_error(std::move(error));
}

std::unexpected<Error> ErrorPath::finish_error(const Error& error) {
  return make_field_error(std::exchange(path_, {}), error.message);
}

Result<> check_value_depth(int depth) {
  if (depth <= max_value_nesting) return {};
  return make_error(ErrorCode::bad_input, "the value is nested deeper than the limit of {} levels", max_value_nesting);
}

std::unexpected<Error> make_missing_field_error(const FieldEntry& field) {
  return make_error(ErrorCode::bad_input, "the required field {} of type {} is missing",
                    quote(field.descriptor->name()), describe_field_type(*field.descriptor));
}

std::string describe_field_type(const pb::FieldDescriptor& field) {
  if (field.is_map()) return "map";
  if (field.message_type()) return field.message_type()->full_name();
  return field.enum_type() ? field.enum_type()->full_name() : field.type_name();
}

std::string to_camel_case(std::string_view name) {
  std::string camel_case_name;
  for (bool follows_underscore = false; const unsigned char character : name) {
    if (character != '_')
      camel_case_name += static_cast<char>(follows_underscore ? std::toupper(character) : character);
    follows_underscore = character == '_';
  }
  return camel_case_name;
}

}  // namespace mq::schema::protobuf
