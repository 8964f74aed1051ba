#include "schema/protobuf/printer.h"

#include <fmt/format.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/stubs/strutil.h>
#include <google/protobuf/text_format.h>

#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "base/text.h"
#include "schema/protobuf/message_table.h"

namespace mq::schema::protobuf {
namespace {

using FieldProto = pb::FieldDescriptorProto;
using MessageList = pb::RepeatedPtrField<pb::DescriptorProto>;

std::string quote_literal(const std::string& text) {
  const bool is_utf8 = pb::internal::IsStructurallyValidUTF8(text);
  return '"' + (is_utf8 ? pb::strings::Utf8SafeCEscape(text) : pb::CEscape(text)) + '"';
}

std::string indent_lines(std::string_view text) {
  std::string output;
  for (const auto line : std::views::split(text.substr(0, text.size() - 1), '\n'))
    output.append(line.empty() ? "" : "  ").append(std::string_view(line)) += '\n';
  return output;
}

// A section is preceded by a line break unless it is empty.
std::string make_section(const std::string& text) { return text.empty() ? "" : '\n' + text; }

std::string make_block(std::string_view heading, std::initializer_list<std::string> sections) {
  std::string text = fmt::format("{} {{", heading);
  for (const std::string& section : sections) text += make_section(indent_lines(section));
  return text + "}\n";
}

std::string format_option_value(const pb::UninterpretedOption& option) {
  if (option.has_identifier_value()) return option.identifier_value();
  if (option.has_positive_int_value()) return std::to_string(option.positive_int_value());
  if (option.has_negative_int_value()) return std::to_string(option.negative_int_value());
  // The parser does not accept -inf.
  if (std::isinf(option.double_value())) return option.double_value() > 0 ? "1e999" : "-1e999";
  if (option.has_double_value()) return fmt::format("{:#}", option.double_value());
  if (option.has_string_value()) return quote_literal(option.string_value());
  return "{ " + option.aggregate_value() + " }";
}

std::string format_inline_options(const std::vector<std::string>& options) {
  if (options.empty()) return "";
  if (options.size() == 1) return " [" + options[0] + "]";
  return fmt::format(" [\n  {}\n]", fmt::join(options, ",\n  "));
}

std::string format_range(int first, int last, int max_number) {
  if (first == last) return std::to_string(first);
  return fmt::format("{} to {}", first, last >= max_number ? "max" : std::to_string(last));
}

template <class Element>
std::string print_reserved(const Element& element) {
  // Only the ranges of an enum include their end.
  constexpr bool is_enum = std::same_as<Element, pb::EnumDescriptorProto>;
  constexpr int max_number = is_enum ? std::numeric_limits<int>::max() : pb::FieldDescriptor::kMaxNumber;
  std::string text;
  for (const auto& range : element.reserved_range())
    text += fmt::format("reserved {};\n", format_range(range.start(), range.end() - (is_enum ? 0 : 1), max_number));
  for (const std::string& name : element.reserved_name()) text += fmt::format("reserved {};\n", quote_literal(name));
  return text;
}

std::string format_type(const FieldProto& field) {
  if (field.has_type_name()) return field.type_name();
  return pb::FieldDescriptor::TypeName(static_cast<pb::FieldDescriptor::Type>(field.type()));
}

// The messages of a file or of a message. A map or a group declares one implicitly, at the position of its field.
class MessageScope {
 public:
  MessageScope(const MessageList& messages, std::initializer_list<const pb::RepeatedPtrField<FieldProto>*> field_lists)
      : messages_(messages) {
    std::map<std::string_view, const pb::DescriptorProto*> messages_by_name;
    for (const pb::DescriptorProto& message : messages) messages_by_name.emplace(message.name(), &message);
    for (const auto* fields : field_lists) {
      for (const FieldProto& field : *fields) {
        const bool is_group = field.type() == FieldProto::TYPE_GROUP;
        const std::string_view name = field.type_name();
        const auto entry = messages_by_name.find(is_group ? name.substr(name.rfind('.') + 1) : name);
        if (entry == messages_by_name.end() || !(is_group || entry->second->options().map_entry())) continue;
        if (implicit_messages_.insert(entry->second).second) messages_by_field_.emplace(&field, entry->second);
      }
    }
  }

  [[nodiscard]] const pb::DescriptorProto* find_implicit_message(const FieldProto& field) const {
    const auto entry = messages_by_field_.find(&field);
    return entry == messages_by_field_.end() ? nullptr : entry->second;
  }

  // Removes the next `implicit_count` implicit messages, and returns the explicit ones that precede the last of them.
  std::vector<const pb::DescriptorProto*> take_explicit_messages(int implicit_count) {
    std::vector<const pb::DescriptorProto*> explicit_messages;
    while (implicit_count > 0 && next_index_ < messages_.size()) {
      const pb::DescriptorProto* message = &messages_[next_index_++];
      if (implicit_messages_.contains(message))
        --implicit_count;
      else
        explicit_messages.push_back(message);
    }
    return explicit_messages;
  }

 private:
  const MessageList& messages_;
  std::set<const pb::DescriptorProto*> implicit_messages_;
  std::map<const FieldProto*, const pb::DescriptorProto*> messages_by_field_;
  int next_index_ = 0;
};

class FilePrinter {
 public:
  FilePrinter(const pb::FileDescriptorProto& file, const pb::DescriptorPool& pool) : file_(file), pool_(pool) {}

  std::string print_file() {
    std::string text;
    if (!file_.syntax().empty()) text += fmt::format("syntax = \"{}\";\n", file_.syntax());
    if (!file_.package().empty()) text += fmt::format("package {};\n", file_.package());
    const std::set<int> public_indexes(file_.public_dependency().begin(), file_.public_dependency().end());
    std::string imports;
    for (const bool is_public : {false, true})
      for (int index = 0; index < file_.dependency_size(); ++index)
        if (public_indexes.contains(index) == is_public)
          imports += fmt::format("import {}{};\n", is_public ? "public " : "", quote_literal(file_.dependency(index)));
    MessageScope scope(file_.message_type(), {&file_.extension()});
    const std::string extensions = print_extensions(file_.extension(), scope);
    const std::string types = print_types(scope, file_.enum_type());
    std::string services;
    for (const pb::ServiceDescriptorProto& service : file_.service()) services += print_service(service);
    return text + make_section(imports) + make_section(print_options(file_.options())) +
           (has_group_extension_ ? make_section(extensions) + make_section(types)
                                 : make_section(types) + make_section(extensions)) +
           make_section(services);
  }

 private:
  // Returns "name = value" for each option.
  template <class Options>
  std::vector<std::string> list_options(const Options& options) {
    std::vector<std::string> assignments;
    for (const pb::UninterpretedOption& option : options.uninterpreted_option())
      assignments.push_back(format_option_name(option) + " = " + format_option_value(option));
    return assignments.empty() && options.ByteSizeLong() > 0 ? list_interpreted_options(options) : assignments;
  }

  std::vector<std::string> list_interpreted_options(const pb::Message& generated_options) {
    // Custom options are extensions of the pool's own copy of descriptor.proto.
    const pb::Descriptor* type = pool_.FindMessageTypeByName(generated_options.GetTypeName());
    const std::unique_ptr<pb::Message> options(type ? factory_.GetPrototype(type)->New() : generated_options.New());
    options->ParsePartialFromString(generated_options.SerializePartialAsString());
    std::vector<const pb::FieldDescriptor*> fields;
    options->GetReflection()->ListFields(*options, &fields);
    pb::TextFormat::Printer printer;
    printer.SetSingleLineMode(true);
    printer.SetHideUnknownFields(true);
    std::vector<std::string> assignments;
    for (const pb::FieldDescriptor* field : fields) {
      const int count = field->is_repeated() ? options->GetReflection()->FieldSize(*options, field) : 1;
      for (int index = 0; index < count; ++index) {
        std::string value;
        printer.PrintFieldValueToString(*options, field, field->is_repeated() ? index : -1, &value);
        assignments.push_back((field->is_extension() ? '(' + field->full_name() + ')' : field->name()) + " = " +
                              (field->message_type() ? "{ " + value + '}' : value));
      }
    }
    return assignments;
  }

  template <class Options>
  std::string print_options(const Options& options) {
    std::string text;
    for (const std::string& assignment : list_options(options)) text += fmt::format("option {};\n", assignment);
    return text;
  }

  std::string print_field(const FieldProto& field, const MessageScope& scope) {
    std::vector<std::string> options = list_options(field.options());
    if (field.has_default_value()) {
      const std::string& value = field.default_value();  // That of a bytes field is already escaped.
      options.push_back("default = " + (field.type() == FieldProto::TYPE_STRING  ? quote_literal(value)
                                        : field.type() == FieldProto::TYPE_BYTES ? '"' + value + '"'
                                                                                 : value));
    }
    if (field.has_json_name() && field.json_name() != to_camel_case(field.name()))
      options.push_back("json_name = " + quote_literal(field.json_name()));
    const std::string suffix = fmt::format(" = {}{}", field.number(), format_inline_options(options));
    const bool is_optional = field.proto3_optional() || (file_.syntax() != "proto3" && !field.has_oneof_index());
    const std::string_view label = field.label() == FieldProto::LABEL_REPEATED   ? "repeated "
                                   : field.label() == FieldProto::LABEL_REQUIRED ? "required "
                                   : is_optional                                 ? "optional "
                                                                                 : "";
    const pb::DescriptorProto* message = scope.find_implicit_message(field);
    if (!message) return fmt::format("{}{} {}{};\n", label, format_type(field), field.name(), suffix);
    if (field.type() == FieldProto::TYPE_GROUP)
      return print_message(fmt::format("{}group {}{}", label, message->name(), suffix), *message);
    return fmt::format("map<{}, {}> {}{};\n", format_type(message->field(0)), format_type(message->field(1)),
                       field.name(), suffix);
  }

  std::string print_explicit_messages(MessageScope& scope, int implicit_count) {
    std::string text;
    for (const pb::DescriptorProto* message : scope.take_explicit_messages(implicit_count))
      text += print_message("message " + message->name(), *message);
    return text;
  }

  // Prints `fields` in a block, after the messages whose indexes are below those of its groups.
  std::string print_field_block(const std::string& heading, const std::string& options,
                                const std::vector<const FieldProto*>& fields, MessageScope& scope) {
    std::string body;
    int group_count = 0;
    for (const FieldProto* field : fields) {
      body += print_field(*field, scope);
      group_count += scope.find_implicit_message(*field) != nullptr;
    }
    return print_explicit_messages(scope, group_count) + make_block(heading, {options, body});
  }

  std::string print_extensions(const pb::RepeatedPtrField<FieldProto>& extensions, MessageScope& scope) {
    std::string text;
    std::vector<const FieldProto*> fields;
    for (int index = 0; index < extensions.size(); ++index) {
      const FieldProto& field = extensions[index];
      fields.push_back(&field);
      has_group_extension_ |= field.type() == FieldProto::TYPE_GROUP;
      if (index + 1 == extensions.size() || extensions[index + 1].extendee() != field.extendee())
        text += print_field_block("extend " + field.extendee(), "", std::exchange(fields, {}), scope);
    }
    return text;
  }

  std::string print_message(const std::string& heading, const pb::DescriptorProto& message) {
    MessageScope scope(message.nested_type(), {&message.field(), &message.extension()});
    std::string fields;
    std::map<int, std::vector<const FieldProto*>> oneof_fields;
    for (const FieldProto& field : message.field()) {
      if (field.has_oneof_index() && !field.proto3_optional()) {
        oneof_fields[field.oneof_index()].push_back(&field);
      } else {
        fields += print_explicit_messages(scope, scope.find_implicit_message(field) ? 1 : 0);
        fields += print_field(field, scope);
      }
    }
    std::string oneofs;
    for (const auto& [index, members] : oneof_fields) {
      const pb::OneofDescriptorProto& oneof = message.oneof_decl(index);
      oneofs += print_field_block("oneof " + oneof.name(), print_options(oneof.options()), members, scope);
    }
    std::string ranges;
    for (const auto& range : message.extension_range())
      ranges += fmt::format("extensions {};\n",
                            format_range(range.start(), range.end() - 1, pb::FieldDescriptor::kMaxNumber));
    return make_block(heading, {print_reserved(message), print_options(message.options()), fields, oneofs, ranges,
                                print_extensions(message.extension(), scope), print_types(scope, message.enum_type())});
  }

  std::string print_types(MessageScope& scope, const pb::RepeatedPtrField<pb::EnumDescriptorProto>& enums) {
    std::string text = print_explicit_messages(scope, std::numeric_limits<int>::max());
    for (const pb::EnumDescriptorProto& enum_type : enums) {
      std::string body = print_reserved(enum_type) + print_options(enum_type.options());
      for (const pb::EnumValueDescriptorProto& value : enum_type.value())
        body += fmt::format("{} = {}{};\n", value.name(), value.number(),
                            format_inline_options(list_options(value.options())));
      text += make_block("enum " + enum_type.name(), {body});
    }
    return text;
  }

  std::string print_service(const pb::ServiceDescriptorProto& service) {
    std::string methods;
    for (const pb::MethodDescriptorProto& method : service.method()) {
      const std::string signature =
          fmt::format("rpc {} ({}{}) returns ({}{})", method.name(), method.client_streaming() ? "stream " : "",
                      method.input_type(), method.server_streaming() ? "stream " : "", method.output_type());
      const std::string options = print_options(method.options());
      methods += options.empty() ? signature : std::string(trim_whitespace(make_block(signature, {options})));
      methods += ";\n";
    }
    return make_block("service " + service.name(), {print_options(service.options()), methods});
  }

  const pb::FileDescriptorProto& file_;
  const pb::DescriptorPool& pool_;
  pb::DynamicMessageFactory factory_;
  bool has_group_extension_ = false;
};

}  // namespace

std::string format_option_name(const pb::UninterpretedOption& option) {
  std::string name;
  for (const auto& part : option.name())
    name += (name.empty() ? "" : ".") + (part.is_extension() ? '(' + part.name_part() + ')' : part.name_part());
  return name;
}

std::string print_file(const pb::FileDescriptorProto& file, const pb::DescriptorPool& pool) {
  return FilePrinter(file, pool).print_file();
}

}  // namespace mq::schema::protobuf
