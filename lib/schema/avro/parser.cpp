#include "schema/avro/parser.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "base/text.h"
#include "schema/avro/default_values.h"
#include "schema/avro/logical_types.h"
#include "schema/avro/union_branches.h"
#include "schema/json_tree.h"

namespace mq::schema::avro {
namespace {

std::optional<Type> parse_keyword(std::string_view text) {
  if (text == "error") return Type::record;
  const auto keyword = std::ranges::find(type_keywords, text);
  if (keyword == type_keywords.end() || text == "union") return std::nullopt;
  return static_cast<Type>(keyword - type_keywords.begin());
}

Result<> check_identifier(std::string_view text, std::string_view role) {
  const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
  const auto is_allowed = [&](char character) {
    return is_digit(character) || character == '_' || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
  };
  if (!text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_allowed)) return {};
  return make_error(ErrorCode::bad_input, "the {} {} does not match [A-Za-z_][A-Za-z0-9_]*", role, quote(text));
}

// Names are written to JSON without escapes.
Result<> check_printable_name(std::string_view text, std::string_view role) {
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  return std::ranges::any_of(text, needs_escape) ? check_identifier(text, role) : Result<>();
}

Result<> check_identifiers(const Node& node) {
  if (!is_named(node.type)) return {};
  MQ_TRY(check_identifier(node.name.simple_name, "type name"));
  for (const auto part : std::views::split(node.name.space, '.'))
    MQ_TRY(check_identifier(std::string_view(part), "namespace component"));
  for (const std::string_view symbol : node.symbols) MQ_TRY(check_identifier(symbol, "enum symbol"));
  for (const Field& field : node.fields) MQ_TRY(check_identifier(field.name, "field name"));
  return {};
}

Name split_name(std::string_view text, std::string_view default_space) {
  const std::size_t dot_index = text.rfind('.');
  if (dot_index == std::string_view::npos) return {default_space, text};
  return {text.substr(0, dot_index), text.substr(dot_index + 1)};
}

std::string join_name(const Name& name) {
  return fmt::format("{}{}{}", name.space, name.space.empty() ? "" : ".", name.simple_name);
}

Result<const boost::json::value*> get_attribute(const boost::json::object& object, std::string_view key) {
  if (const boost::json::value* value = object.if_contains(key)) return value;
  return make_error(ErrorCode::bad_input, "the attribute \"{}\" is missing", key);
}

Result<std::string_view> get_string_attribute(const boost::json::object& object, std::string_view key) {
  if (const boost::json::string* text = MQ_TRY(get_attribute(object, key))->if_string()) return std::string_view(*text);
  return make_error(ErrorCode::bad_input, "the attribute \"{}\" must be a string", key);
}

Result<std::vector<std::string_view>> get_strings_attribute(const boost::json::object& object, std::string_view key) {
  const boost::json::array* array = MQ_TRY(get_attribute(object, key))->if_array();
  if (!array || !std::ranges::all_of(*array, &boost::json::value::is_string))
    return make_error(ErrorCode::bad_input, "the attribute \"{}\" must be an array of strings", key);
  std::vector<std::string_view> strings;
  for (const boost::json::value& element : *array) strings.emplace_back(element.get_string());
  return strings;
}

// Returns the distinct aliases in their order, each converted by `convert`.
template <class Alias, class Convert>
Result<std::vector<Alias>> parse_aliases(const boost::json::object& object, Convert convert) {
  std::vector<Alias> aliases;
  if (!object.contains("aliases")) return aliases;
  std::set<Alias> distinct_aliases;
  for (const std::string_view text : MQ_TRY(get_strings_attribute(object, "aliases")))
    if (distinct_aliases.insert(convert(text)).second) aliases.push_back(convert(text));
  return aliases;
}

Result<> parse_name(Node& node, std::string_view space) {
  const boost::json::object& definition = *node.definition;
  if (const auto* attribute = definition.if_contains("namespace"); attribute && attribute->is_string())
    space = attribute->get_string();
  node.name = split_name(MQ_TRY(get_string_attribute(definition, "name")), space);
  node.full_name = join_name(node.name);
  if (node.full_name.size() > max_full_name_size)
    return make_error(ErrorCode::bad_input, "the full name {} has {} bytes, above the limit of {}",
                      quote(node.full_name), node.full_name.size(), max_full_name_size);
  MQ_TRY(check_printable_name(node.full_name, "type name"));
  if (const auto type = parse_keyword(node.full_name); type && is_primitive(*type))
    return make_error(ErrorCode::bad_input, "the primitive type {} cannot be redefined", node.full_name);
  node.aliases =
      MQ_TRY(parse_aliases<Name>(definition, [&](std::string_view text) { return split_name(text, node.name.space); }));
  return {};
}

Result<> add_member(Node& node, std::string_view name, std::string_view role) {
  if (node.member_indexes.emplace(name, static_cast<std::uint32_t>(node.member_indexes.size())).second) return {};
  return make_error(ErrorCode::bad_input, "duplicate {} {}", role, quote(name));
}

Result<> parse_symbols(Node& node) {
  node.symbols = MQ_TRY(get_strings_attribute(*node.definition, "symbols"));
  for (const std::string_view symbol : node.symbols) {
    MQ_TRY(check_printable_name(symbol, "enum symbol"));
    MQ_TRY(add_member(node, symbol, "enum symbol"));
  }
  if (const auto* attribute = node.definition->if_contains("default"); attribute && attribute->is_string()) {
    node.default_symbol = attribute->get_string();
    if (!node.find_member(*node.default_symbol))
      return make_error(ErrorCode::bad_input, "the default {} is not a symbol of the enum {}",
                        quote(*node.default_symbol), node.full_name);
  }
  return {};
}

Result<> parse_fixed_size(Node& node) {
  constexpr std::int64_t max_size = std::numeric_limits<std::int32_t>::max();
  const std::int64_t* size = MQ_TRY(get_attribute(*node.definition, "size"))->if_int64();
  if (!size || *size < 0 || *size > max_size)
    return make_error(ErrorCode::bad_input, "the attribute \"size\" must be an integer from 0 to {}", max_size);
  node.size = static_cast<std::size_t>(*size);
  return {};
}

Result<std::string> parse_sort_order(const boost::json::object& definition) {
  if (!definition.contains("order")) return "";
  std::string order = to_lower_case(MQ_TRY(get_string_attribute(definition, "order")));
  if (order == "ascending") return "";
  if (order == "descending" || order == "ignore") return order;
  return make_error(ErrorCode::bad_input, "the order {} is not ascending, descending or ignore", quote(order));
}

class GraphParser {
 public:
  explicit GraphParser(Graph& graph) : graph_(graph) {
    for (std::size_t index = 0; is_primitive(static_cast<Type>(index)); ++index) {
      const Node& node = add_node(static_cast<Type>(index));
      types_by_name_.emplace(node.full_name, &node);
    }
  }

  Result<const Node*> parse_document(std::string_view text) {
    graph_.documents.push_back(MQ_TRY(parse_json_tree(text, max_schema_nesting)));
    auto root = parse_type(graph_.documents.back(), "");
    if (!root && !field_location_.empty()) root.error().message.insert(0, field_location_);
    return root;
  }

  // A default may be a value of an enclosing record, so this needs the complete document.
  Result<> check_last_document() {
    for (const Node& node : graph_.nodes) {
      if (node.document_index != graph_.documents.size() - 1) continue;
      MQ_TRY(check_identifiers(node));
      for (const Field& field : node.fields) MQ_TRY(default_values_.check_default(node, field));
    }
    return {};
  }

 private:
  Node& add_node(Type type) {
    Node& node = graph_.nodes.emplace_back();
    node.type = type;
    node.full_name = get_keyword(type);
    node.document_index = graph_.documents.size() - 1;
    return node;
  }

  Result<const Node*> find_type(std::string_view name, std::string_view space) const {
    const auto keyword = parse_keyword(name);
    auto entry = types_by_name_.end();
    if (!name.contains('.') && !(keyword && is_primitive(*keyword)))
      entry = types_by_name_.find(join_name({space, name}));
    if (entry == types_by_name_.end()) entry = types_by_name_.find(name);
    if (entry != types_by_name_.end()) return entry->second;
    return make_error(ErrorCode::bad_input, "the type {} is not defined before its use or in a reference", quote(name));
  }

  Result<const Node*> parse_type(const boost::json::value& json, std::string_view space) {
    if (json.is_string()) return find_type(json.get_string(), space);
    if (json.is_array()) return parse_union(json.get_array(), space);
    if (!json.is_object())
      return make_error(ErrorCode::bad_input, "a type must be a string, an object or an array, not {}",
                        serialize_json_tree(json));
    const std::string_view type_name = MQ_TRY(get_string_attribute(json.get_object(), "type"));
    const std::optional<Type> type = parse_keyword(type_name);
    if (!type) return find_type(type_name, space);

    Node& node = add_node(*type);
    node.definition = &json.get_object();
    if (is_named(*type)) {
      MQ_TRY(parse_name(node, space));
      const Node* defined_type = types_by_name_.emplace(node.full_name, &node).first->second;
      if (defined_type != &node) {
        // Several references may each contain the same definition.
        if (defined_type->document_index != node.document_index && *defined_type->definition == *node.definition)
          return defined_type;
        return make_error(ErrorCode::bad_input, "the type {} is defined twice", node.full_name);
      }
    }
    if (*type == Type::record) MQ_TRY(parse_fields(node));
    if (*type == Type::enumeration) MQ_TRY(parse_symbols(node));
    if (*type == Type::fixed) MQ_TRY(parse_fixed_size(node));
    if (*type == Type::array || *type == Type::map) {
      const auto* item_type = MQ_TRY(get_attribute(*node.definition, *type == Type::array ? "items" : "values"));
      node.item_type = MQ_TRY(parse_type(*item_type, space));
    }
    resolve_logical_type(node);
    return &node;
  }

  Result<const Node*> parse_union(const boost::json::array& branches, std::string_view space) {
    Node& node = add_node(Type::union_type);
    for (const boost::json::value& json : branches) {
      if (json.is_array()) return make_error(ErrorCode::bad_input, "a union cannot be a branch of a union");
      node.branches.push_back(MQ_TRY(parse_type(json, space)));
      MQ_TRY(add_member(node, node.branches.back()->full_name, "union branch"));
    }
    index_union_branches(node);
    return &node;
  }

  Result<> parse_fields(Node& record) {
    const boost::json::array* fields = MQ_TRY(get_attribute(*record.definition, "fields"))->if_array();
    if (!fields || !std::ranges::all_of(*fields, &boost::json::value::is_object))
      return make_error(ErrorCode::bad_input, "the attribute \"fields\" must be an array of objects");
    for (const boost::json::value& json : *fields) {
      Field& field = record.fields.emplace_back();
      field.definition = &json.get_object();
      const Result<> result = parse_field(record, field);
      if (!result && field_location_.empty())
        field_location_ = fmt::format(
            "field {} of record {}: ", field.name.empty() ? std::to_string(record.fields.size()) : quote(field.name),
            record.full_name);
      MQ_TRY(result);
    }
    return {};
  }

  Result<> parse_field(Node& record, Field& field) {
    field.name = MQ_TRY(get_string_attribute(*field.definition, "name"));
    MQ_TRY(check_printable_name(field.name, "field name"));
    MQ_TRY(add_member(record, field.name, "field name"));
    field.type = MQ_TRY(parse_type(*MQ_TRY(get_attribute(*field.definition, "type")), record.name.space));
    field.json_prefix = fmt::format("{}\"{}\":", record.fields.size() > 1 ? "," : "", field.name);
    field.default_value = field.definition->if_contains("default");
    field.aliases = MQ_TRY(parse_aliases<std::string_view>(*field.definition, std::identity()));
    field.order = MQ_TRY(parse_sort_order(*field.definition));
    record.required_field_count += field.default_value == nullptr;
    return {};
  }

  Graph& graph_;
  std::unordered_map<std::string_view, const Node*> types_by_name_;
  DefaultValues default_values_;
  std::string field_location_;  // Of the innermost field that has an error.
};

}  // namespace

Result<std::unique_ptr<const Graph>> parse_graph(const SchemaDefinition& definition) {
  auto graph = std::make_unique<Graph>();
  GraphParser parser(*graph);
  for (const ReferencedSchema& reference : definition.references)
    if (const auto result = parser.parse_document(reference.text); !result)
      return make_error(ErrorCode::bad_input, "in the reference {}: {}", quote(reference.name), result.error().message);
  graph->root = MQ_TRY(parser.parse_document(definition.text));
  graph->strict_check = parser.check_last_document();
  return graph;
}

}  // namespace mq::schema::avro
