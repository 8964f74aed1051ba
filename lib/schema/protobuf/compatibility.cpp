#include "schema/protobuf/compatibility.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.pb.h>

#include <deque>
#include <set>
#include <string_view>
#include <utility>

#include "schema/protobuf/message_table.h"

namespace mq::schema::protobuf {
namespace {

enum class FieldKind { scalar, map, message };

FieldKind get_field_kind(const pb::FieldDescriptor& field) {
  return field.is_map() ? FieldKind::map : field.message_type() ? FieldKind::message : FieldKind::scalar;
}

// Returns one representative of each set of types that share an encoding.
FieldType get_scalar_kind(const pb::FieldDescriptor& field) {
  switch (field.type()) {
    case FieldType::TYPE_INT32:
    case FieldType::TYPE_UINT32:
    case FieldType::TYPE_UINT64:
    case FieldType::TYPE_BOOL:
    case FieldType::TYPE_ENUM:
      return FieldType::TYPE_INT64;
    case FieldType::TYPE_SINT32:
      return FieldType::TYPE_SINT64;
    case FieldType::TYPE_STRING:
      return FieldType::TYPE_BYTES;
    case FieldType::TYPE_SFIXED32:
      return FieldType::TYPE_FIXED32;
    case FieldType::TYPE_SFIXED64:
      return FieldType::TYPE_FIXED64;
    default:
      return field.type();
  }
}

std::string_view get_name_in_package(const pb::Descriptor& message) {
  const std::string& package = message.file()->package();
  return std::string_view(message.full_name()).substr(package.empty() ? 0 : package.size() + 1);
}

bool has_explicit_label(const pb::FieldDescriptor& field) {
  return !field.is_optional() || field.has_optional_keyword();
}

class FileComparison {
 public:
  std::vector<std::string> compare_files(const pb::FileDescriptor& reader, const pb::FileDescriptor& writer) && {
    for (int index = 0; index < writer.message_type_count(); ++index)
      match_message(reader.FindMessageTypeByName(writer.message_type(index)->name()), *writer.message_type(index));
    for (; !pending_pairs_.empty(); pending_pairs_.pop_front())
      compare_messages(*pending_pairs_.front().first, *pending_pairs_.front().second);
    return std::move(reasons_);
  }

 private:
  using MessagePair = std::pair<const pb::Descriptor*, const pb::Descriptor*>;

  template <class Element>
  void add_reason(std::string_view difference, const Element& element, std::string_view description) {
    reasons_.push_back(fmt::format("{}: '{}' {}", difference, element.full_name(), description));
  }

  void match_message(const pb::Descriptor* reader, const pb::Descriptor& writer) {
    if (writer.options().map_entry()) return;
    if (!reader)
      add_reason("MESSAGE_REMOVED", writer, "is a message of the writer, but not of the reader");
    else if (visited_pairs_.emplace(reader, &writer).second)
      pending_pairs_.emplace_back(reader, &writer);
  }

  void compare_messages(const pb::Descriptor& reader, const pb::Descriptor& writer) {
    for (int index = 0; index < reader.real_oneof_decl_count(); ++index)
      check_moved_fields(*reader.oneof_decl(index), writer);
    for (int index = 0; index < reader.field_count(); ++index)
      if (const auto& field = *reader.field(index); field.is_required() && !writer.FindFieldByNumber(field.number()))
        add_reason("REQUIRED_FIELD_ADDED", field, "is required by the reader, but is not a field of the writer");
    for (int index = 0; index < writer.field_count(); ++index) {
      const pb::FieldDescriptor& field = *writer.field(index);
      const pb::FieldDescriptor* reader_field = reader.FindFieldByNumber(field.number());
      const pb::OneofDescriptor* oneof = field.real_containing_oneof();
      const pb::OneofDescriptor* reader_oneof = oneof ? reader.FindOneofByName(oneof->name()) : nullptr;
      if (reader_oneof && (!reader_field || reader_field->containing_oneof() != reader_oneof))
        add_reason("ONEOF_FIELD_REMOVED", field, "is in a oneof of the writer, but not in that of the reader");
      else if (reader_field)
        compare_fields(*reader_field, field);
      else if (field.is_required())
        add_reason("REQUIRED_FIELD_REMOVED", field, "is required by the writer, but is not a field of the reader");
    }
    for (int index = 0; index < writer.nested_type_count(); ++index)
      match_message(reader.FindNestedTypeByName(writer.nested_type(index)->name()), *writer.nested_type(index));
  }

  void check_moved_fields(const pb::OneofDescriptor& oneof, const pb::Descriptor& writer) {
    int moved_count = 0;
    int existing_count = 0;
    for (int index = 0; index < oneof.field_count(); ++index)
      if (const pb::FieldDescriptor* field = writer.FindFieldByNumber(oneof.field(index)->number()))
        ++(field->real_containing_oneof() ? existing_count : moved_count);
    if (moved_count > 1)
      add_reason("MULTIPLE_FIELDS_MOVED_TO_ONEOF", oneof, "has several fields that the writer can set together");
    else if (moved_count == 1 && existing_count > 0)
      add_reason("FIELD_MOVED_TO_EXISTING_ONEOF", oneof, "has a field that is outside the oneof of the writer");
  }

  void compare_fields(const pb::FieldDescriptor& reader, const pb::FieldDescriptor& writer) {
    const auto add_type_reason = [&](std::string_view difference) {
      add_reason(difference, reader,
                 fmt::format("is {} in the reader, but {} in the writer", describe_field_type(reader),
                             describe_field_type(writer)));
    };
    if (get_field_kind(reader) != get_field_kind(writer)) {
      add_type_reason("FIELD_KIND_CHANGED");
    } else if (reader.is_map()) {
      for (const int index : {0, 1})
        compare_fields(*reader.message_type()->field(index), *writer.message_type()->field(index));
    } else if (reader.message_type()) {
      if (get_name_in_package(*reader.message_type()) == get_name_in_package(*writer.message_type()))
        match_message(reader.message_type(), *writer.message_type());
      else
        add_type_reason("FIELD_NAMED_TYPE_CHANGED");
    } else if (get_scalar_kind(reader) != get_scalar_kind(writer)) {
      add_type_reason("FIELD_SCALAR_KIND_CHANGED");
    } else if (get_scalar_kind(reader) != FieldType::TYPE_BYTES && reader.label() != writer.label() &&
               has_explicit_label(reader) && has_explicit_label(writer)) {
      add_reason("FIELD_NUMERIC_LABEL_CHANGED", reader, "has different labels in the reader and in the writer");
    }
  }

  std::set<MessagePair> visited_pairs_;
  std::deque<MessagePair> pending_pairs_;
  std::vector<std::string> reasons_;
};

}  // namespace

std::vector<std::string> find_file_incompatibilities(const pb::FileDescriptor& reader,
                                                     const pb::FileDescriptor& writer) {
  return FileComparison().compare_files(reader, writer);
}

}  // namespace mq::schema::protobuf
