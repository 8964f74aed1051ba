#include "schema/avro/schema_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <unordered_set>

#include "base/java_text.h"
#include "schema/avro/default_values.h"
#include "schema/json_tree.h"

namespace mq::schema::avro {
namespace {

// The attributes that are not custom properties.
constexpr std::array<std::string_view, 10> type_attributes{"aliases",   "doc",  "fields",  "items", "name",
                                                           "namespace", "size", "symbols", "type",  "values"};
constexpr std::array<std::string_view, 6> field_attributes{"aliases", "default", "doc", "name", "order", "type"};

using Members = std::vector<const boost::json::key_value_pair*>;

std::string abbreviate_name(const Name& name, std::string_view space) {
  if (name.space.empty() || (name.space == space && !std::ranges::contains(type_keywords, name.simple_name)))
    return std::string(name.simple_name);
  return fmt::format("{}.{}", name.space, name.simple_name);
}

class SchemaWriter {
 public:
  SchemaWriter(const Graph& graph, TextForm form, bool is_resolved = false)
      : document_index_(graph.documents.size() - 1),
        is_normalized_(form == TextForm::normalized),
        is_resolved_(is_resolved) {
    write_type(*graph.root, "");
  }

  std::string take_text() { return std::move(text_); }
  [[nodiscard]] bool is_too_deep() const { return is_too_deep_; }

 private:
  // Escapes as Jackson does.
  void write_string(std::string_view text) {
    constexpr std::string_view special_characters = "\"\\\b\f\n\r\t";
    text_ += '"';
    for (const char character : text) {
      if (const std::size_t index = special_characters.find(character); index != std::string_view::npos)
        text_.append({'\\', "\"\\bfnrt"[index]});
      else if (static_cast<unsigned char>(character) < ' ')
        text_ += fmt::format("\\u{:04X}", static_cast<int>(character));
      else
        text_ += character;
    }
    text_ += '"';
  }

  void write_separator() {
    if (text_.back() != '{' && text_.back() != '[') text_ += ',';
  }

  void write_key(std::string_view key) {
    write_separator();
    write_string(key);
    text_ += ':';
  }

  void write_attribute(std::string_view key, std::string_view text) {
    write_key(key);
    write_string(text);
  }

  template <class Range, class WriteElement>
  void write_array(const Range& elements, WriteElement write_element) {
    text_ += '[';
    for (const auto& element : elements) {
      write_separator();
      write_element(element);
    }
    text_ += ']';
  }

  void write_value(const boost::json::value& value) {
    if (value.is_string()) {
      write_string(value.get_string());
    } else if (value.is_double()) {
      // JSON has no infinity, but a literal that overflows is parsed as one.
      const double number = value.get_double();
      text_ += std::isfinite(number) ? format_java_number(number) : number > 0 ? "1.0E999" : "-1.0E999";
    } else if (value.is_array()) {
      write_array(value.get_array(), [&](const boost::json::value& element) { write_value(element); });
    } else if (value.is_object()) {
      text_ += '{';
      write_members(select_members(value.get_object(), {}));
      text_ += '}';
    } else {
      text_ += serialize_json_tree(value);
    }
  }

  [[nodiscard]] Members select_members(const boost::json::object& object,
                                       std::span<const std::string_view> excluded_keys) const {
    Members members;
    for (const auto& member : object)
      if (!std::ranges::contains(excluded_keys, std::string_view(member.key()))) members.push_back(&member);
    if (is_normalized_)
      std::ranges::sort(members, {}, [](const auto* member) { return std::string_view(member->key()); });
    return members;
  }

  void write_members(const Members& members) {
    for (const auto* member : members) {
      write_key(member->key());
      write_value(member->value());
    }
  }

  [[nodiscard]] Members get_properties(const Node& node) const {
    if (!node.definition) return {};
    Members members = select_members(*node.definition, type_attributes);
    if (node.type == Type::enumeration)
      std::erase_if(members, [](const auto* member) { return member->key() == "default"; });
    const auto* logical_type = node.definition->if_contains("logicalType");
    const bool is_uuid_string = node.type == Type::string && logical_type && *logical_type == "uuid";
    if (is_normalized_ && (node.logical_type != LogicalType::none || is_uuid_string)) {
      std::ranges::stable_partition(members, [&](const auto* member) {
        return member->key() == "logicalType" || (node.precision > 0 && member->key() == "precision") ||
               (node.precision > 0 && node.scale > 0 && member->key() == "scale");
      });
    }
    return members;
  }

  void write_doc(const boost::json::object& definition) {
    if (const auto* doc = definition.if_contains("doc"); doc && doc->is_string())
      write_attribute("doc", doc->get_string());
  }

  template <class Alias, class Format>
  void write_aliases(std::vector<Alias> aliases, Format format_alias) {
    if (aliases.empty()) return;
    if (is_normalized_) std::ranges::sort(aliases);
    write_key("aliases");
    write_array(aliases, [&](const Alias& alias) { write_string(format_alias(alias)); });
  }

  void write_default(const Field& field) {
    write_key("default");
    if (const auto number = parse_quoted_default(field))
      write_value(std::isfinite(*number) ? boost::json::value(*number) : *field.default_value);
    else if (is_normalized_ && is_floating_point(field.type->type) && field.default_value->is_number())
      write_value(field.default_value->to_number<double>());
    else
      write_value(*field.default_value);
  }

  void write_field(const Field& field, std::string_view space) {
    text_ += '{';
    write_attribute("name", field.name);
    write_key("type");
    write_type(*field.type, space);
    write_doc(*field.definition);
    if (field.default_value) write_default(field);
    if (!field.order.empty()) write_attribute("order", field.order);
    write_aliases(field.aliases, std::identity());
    write_members(select_members(*field.definition, field_attributes));
    text_ += '}';
  }

  void write_named_attributes(const Node& node, std::string_view space) {
    write_attribute("name", node.name.simple_name);
    if (node.name.space != space) write_attribute("namespace", node.name.space);
    if (const auto* doc = node.definition->if_contains("doc"); doc && !(is_normalized_ && *doc == ""))
      write_doc(*node.definition);
    if (node.type == Type::record) {
      write_key("fields");
      write_array(node.fields, [&](const Field& field) { write_field(field, node.name.space); });
    } else if (node.type == Type::enumeration) {
      write_key("symbols");
      write_array(node.symbols, [&](std::string_view symbol) { write_string(symbol); });
      if (node.default_symbol) write_attribute("default", *node.default_symbol);
    } else {
      write_key("size");
      text_ += std::to_string(node.size);
    }
  }

  // The limit on the nesting of each document does not bound that of the resolved text.
  void write_type(const Node& node, std::string_view space) {
    constexpr int max_resolved_depth = 256;
    is_too_deep_ |= is_resolved_ && depth_ == max_resolved_depth;
    if (is_too_deep_) return;
    ++depth_;
    write_type_text(node, space);
    --depth_;
  }

  void write_type_text(const Node& node, std::string_view space) {
    if (node.type == Type::union_type)
      return write_array(node.branches, [&](const Node* branch) { write_type(*branch, space); });
    const bool is_external = !is_resolved_ && node.document_index != document_index_;
    if (is_named(node.type) && (is_external || !written_types_.insert(&node).second))
      return write_string(abbreviate_name(node.name, space));
    const Members properties = get_properties(node);
    if (is_primitive(node.type) && properties.empty()) return write_string(node.full_name);

    text_ += '{';
    write_attribute(
        "type", is_normalized_ ? get_keyword(node.type) : std::string_view(node.definition->at("type").get_string()));
    if (is_named(node.type)) write_named_attributes(node, space);
    if (node.item_type) {
      write_key(node.type == Type::array ? "items" : "values");
      write_type(*node.item_type, space);
    }
    write_members(properties);
    write_aliases(node.aliases, [&](const Name& alias) {
      // Without the dot, the alias would be in the namespace of the type.
      return (alias.space.empty() && !node.name.space.empty() ? "." : "") + abbreviate_name(alias, node.name.space);
    });
    text_ += '}';
  }

  const std::size_t document_index_;
  const bool is_normalized_;
  const bool is_resolved_;
  int depth_ = 0;
  bool is_too_deep_ = false;
  std::unordered_set<const Node*> written_types_;
  std::string text_;
};

}  // namespace

std::string format_schema(const Graph& graph, TextForm form) { return SchemaWriter(graph, form).take_text(); }

std::optional<std::string> format_resolved_schema(const Graph& graph) {
  SchemaWriter writer(graph, TextForm::canonical, true);
  if (writer.is_too_deep()) return std::nullopt;
  return writer.take_text();
}

}  // namespace mq::schema::avro
