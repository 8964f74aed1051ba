#include "schema/protobuf/normalization.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "schema/protobuf/printer.h"
#include "schema/protobuf/syntax.h"

namespace mq::schema::protobuf {
namespace {

template <class Element, class GetKey>
void sort_elements(pb::RepeatedPtrField<Element>& elements, GetKey get_key) {
  std::stable_sort(elements.pointer_begin(), elements.pointer_end(), [&](const Element* left, const Element* right) {
    return std::invoke(get_key, *left) < std::invoke(get_key, *right);
  });
}

template <class Element>
void sort_reserved(Element& element) {
  sort_elements(*element.mutable_reserved_range(), [](const auto& range) { return range.start(); });
  sort_elements(*element.mutable_reserved_name(), std::identity());
}

void qualify_field(pb::FieldDescriptorProto& field, const pb::FieldDescriptor& descriptor) {
  if (descriptor.is_extension()) field.set_extendee('.' + descriptor.containing_type()->full_name());
  if (descriptor.enum_type()) field.set_type_name('.' + descriptor.enum_type()->full_name());
  // The printer recognizes a map by the simple name of its entry.
  if (const pb::Descriptor* type = descriptor.message_type())
    field.set_type_name(descriptor.is_map() ? type->name() : '.' + type->full_name());
}

// Normalizes the enums and extensions of a file or a message.
template <class Scope, class Descriptor>
void normalize_scope(Scope& scope, const Descriptor& descriptor) {
  for (pb::EnumDescriptorProto& enum_type : *scope.mutable_enum_type()) {
    sort_reserved(enum_type);
    // The first value is the default, and so stays first.
    const int default_number = enum_type.value(0).number();
    sort_elements(*enum_type.mutable_value(), [&](const pb::EnumValueDescriptorProto& value) {
      return std::tuple(value.number() != default_number, value.number(), value.name());
    });
  }
  for (int index = 0; index < scope.extension_size(); ++index)
    qualify_field(*scope.mutable_extension(index), *descriptor.extension(index));
  sort_elements(*scope.mutable_extension(),
                [](const pb::FieldDescriptorProto& field) { return std::pair(field.extendee(), field.number()); });
}

// Sorts the fields by number, and the oneofs by their lowest field number.
void sort_fields(pb::DescriptorProto& message) {
  sort_elements(*message.mutable_field(), &pb::FieldDescriptorProto::number);
  pb::RepeatedPtrField<pb::OneofDescriptorProto> oneofs;
  std::map<int, int> new_indexes;
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    if (!field.has_oneof_index()) continue;
    const auto [entry, is_new] = new_indexes.emplace(field.oneof_index(), oneofs.size());
    if (is_new) *oneofs.Add() = message.oneof_decl(field.oneof_index());
    field.set_oneof_index(entry->second);
  }
  message.mutable_oneof_decl()->Swap(&oneofs);
}

void normalize_message(pb::DescriptorProto& message, const pb::Descriptor& descriptor) {
  for (int index = 0; index < message.field_size(); ++index) {
    const pb::FieldDescriptor& field = *descriptor.field(index);
    qualify_field(*message.mutable_field(index), field);
    if (field.is_map())
      message.mutable_nested_type(field.message_type()->index())->mutable_options()->set_map_entry(true);
  }
  for (int index = 0; index < message.nested_type_size(); ++index)
    normalize_message(*message.mutable_nested_type(index), *descriptor.nested_type(index));
  normalize_scope(message, descriptor);
  sort_fields(message);
  sort_reserved(message);
  sort_elements(*message.mutable_extension_range(), &pb::DescriptorProto::ExtensionRange::start);
}

void sort_imports(pb::FileDescriptorProto& file) {
  std::set<std::string> public_paths;
  for (const int index : file.public_dependency()) public_paths.insert(file.dependency(index));
  sort_elements(*file.mutable_dependency(), std::identity());
  file.clear_public_dependency();
  for (int index = 0; index < file.dependency_size(); ++index)
    if (public_paths.contains(file.dependency(index))) file.add_public_dependency(index);
}

}  // namespace

std::string print_normalized_file(const ProtoFile& file) {
  pb::FileDescriptorProto tree = file.syntax_tree;
  if (tree.syntax() != "proto3") tree.clear_syntax();
  sort_imports(tree);
  visit_option_lists(tree, [](OptionList& options) { sort_elements(options, format_option_name); });
  for (int index = 0; index < tree.message_type_size(); ++index)
    normalize_message(*tree.mutable_message_type(index), *file.descriptor->message_type(index));
  normalize_scope(tree, *file.descriptor);
  for (int service_index = 0; service_index < tree.service_size(); ++service_index) {
    for (int index = 0; pb::MethodDescriptorProto& method : *tree.mutable_service(service_index)->mutable_method()) {
      const pb::MethodDescriptor& descriptor = *file.descriptor->service(service_index)->method(index++);
      method.set_input_type('.' + descriptor.input_type()->full_name());
      method.set_output_type('.' + descriptor.output_type()->full_name());
    }
  }
  return print_file(tree, *file.pool);
}

}  // namespace mq::schema::protobuf
