#include "schema/json/graph.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "schema/json/values.h"
#include "schema/json_tree.h"

namespace mq::schema::json_schema {
namespace {

using JsonValue = boost::json::value;
using Draft = JsonSchemaDraft;

constexpr std::size_t max_total_program_size = 2'000'000;  // In instructions of RE2.

// Compiles one subschema at a time from a queue, so that a chain of references does not recurse.
class GraphCompiler {
 public:
  GraphCompiler(const JsonSchemaDocuments& documents, Graph& graph) : documents_(documents), graph_(graph) {}

  Result<> compile_nodes() {
    keyword_ = "the root";
    add_node(documents_.get_root());
    for (std::size_t index = 0; index < sources_.size() && !error_; ++index) {
      schema_ = sources_[index];
      compile_node(graph_.nodes[index]);
    }
    if (error_) return make_error(*error_);
    return {};
  }

 private:
  void reject_keyword(std::string_view expected_value, const JsonValue& value) {
    if (error_) return;
    error_ = {ErrorCode::bad_input, fmt::format("invalid JSON Schema: expected {} in {}, got {}", expected_value,
                                                keyword_, quote(serialize_json_tree(value)))};
  }

  // Returns null if the schema lacks `keyword`, or if its draft does not define it.
  const JsonValue* find_keyword(std::string_view keyword, Draft first_draft = Draft::draft_4,
                                Draft last_draft = Draft::unspecified) {
    keyword_ = keyword;
    const bool is_defined = draft_ == Draft::unspecified || (draft_ >= first_draft && draft_ <= last_draft);
    return is_defined ? schema_->get_object().if_contains(keyword) : nullptr;
  }

  const Node* add_node(const JsonValue& value) {
    if (!value.is_object() && !value.is_bool()) reject_keyword("a schema", value);
    const auto [entry, is_new] = nodes_by_source_.try_emplace(&value);
    if (is_new) {
      entry->second = &graph_.nodes.emplace_back();
      sources_.push_back(&value);
    }
    return entry->second;
  }

  const Node* read_node(const JsonValue* value) { return value ? add_node(*value) : nullptr; }

  NodeList read_nodes(const JsonValue* value) {
    if (!value) return {};
    if (!value->is_array() || value->get_array().empty()) reject_keyword("a non-empty array of schemas", *value);
    NodeList nodes;
    if (value->is_array())
      for (const JsonValue& element : value->get_array()) nodes.push_back(add_node(element));
    return nodes;
  }

  template <class Visit>
  void read_members(const JsonValue* value, Visit visit) {
    if (!value) return;
    if (!value->is_object()) return reject_keyword("an object", *value);
    for (const auto& member : value->get_object()) visit(std::string_view(member.key()), member.value());
  }

  std::string_view read_string(const JsonValue& value) {
    if (value.is_string()) return value.get_string();
    reject_keyword("a string", value);
    return {};
  }

  std::vector<std::string_view> read_strings(const JsonValue* value) {
    std::vector<std::string_view> strings;
    if (value && !value->is_array()) reject_keyword("an array of strings", *value);
    if (value && value->is_array())
      for (const JsonValue& element : value->get_array()) strings.push_back(read_string(element));
    return strings;
  }

  void read_size(const JsonValue* value, std::size_t& size) {
    if (!value) return;
    if (!is_integral(*value) || get_number(*value) < 0) return reject_keyword("a non-negative integer", *value);
    size = static_cast<std::size_t>(std::min(get_number(*value), 0x1p62L));
  }

  void read_size_range(std::string_view min_keyword, std::string_view max_keyword, SizeRange& range,
                       Draft first_draft = Draft::draft_4) {
    read_size(find_keyword(min_keyword, first_draft), range.min_size);
    read_size(find_keyword(max_keyword, first_draft), range.max_size);
  }

  const EcmaPattern* read_pattern(std::string_view text) {
    if (const auto entry = graph_.patterns.find(text); entry != graph_.patterns.end()) return &entry->second;
    if (error_) return nullptr;
    Result<EcmaPattern> pattern = EcmaPattern::compile_pattern(text);
    total_program_size_ += pattern ? pattern->get_program_size() : max_total_program_size / 200;
    if (total_program_size_ > max_total_program_size)
      error_ = {ErrorCode::bad_input, "the patterns of the schema are too large"};
    if (pattern) return &graph_.patterns.emplace(text, std::move(*pattern)).first->second;
    (EcmaPattern::needs_backtracking(text) ? graph_.unsupported_pattern_error : error_) = pattern.error();
    return nullptr;
  }

  void compile_node(Node& node) {
    if (schema_->is_bool()) {
      if (!schema_->get_bool()) node.types = 0;
      return;
    }
    node.resource = &documents_.get_resource(*schema_);
    draft_ = node.resource->draft;
    add_dynamic_anchors(*node.resource);
    for (const std::string_view keyword : {"definitions", "$defs"})
      read_members(find_keyword(keyword), [&](std::string_view, const JsonValue& value) { add_node(value); });
    if (const JsonValue* target = resolve_reference(find_keyword("$ref"))) {
      node.all_of.push_back(add_node(*target));
      if (draft_ <= Draft::draft_7) return;
    }
    compile_dynamic_references(node);
    compile_value_keywords(node);
    compile_number_keywords(node);
    compile_array_keywords(node);
    compile_object_keywords(node);
    node.all_of.append_range(read_nodes(find_keyword("allOf")));
    node.any_of = read_nodes(find_keyword("anyOf"));
    node.one_of = read_nodes(find_keyword("oneOf"));
    node.negation = read_node(find_keyword("not"));
    node.condition = read_node(find_keyword("if", Draft::draft_7));
    node.then_branch = read_node(find_keyword("then", Draft::draft_7));
    node.else_branch = read_node(find_keyword("else", Draft::draft_7));
  }

  const JsonValue* resolve_reference(const JsonValue* reference) {
    if (!reference) return nullptr;
    const Result<const JsonValue*> target = documents_.resolve_reference(*schema_, read_string(*reference));
    if (!target) error_ = target.error();
    return target.value_or(nullptr);
  }

  static bool has_member(const JsonValue& schema, std::string_view keyword, const JsonValue& expected_value) {
    const JsonValue* value = schema.is_object() ? schema.get_object().if_contains(keyword) : nullptr;
    return value && *value == expected_value;
  }

  void add_dynamic_anchors(const JsonSchemaResource& resource) {
    if (!known_resources_.insert(&resource).second) return;
    for (const auto& [name, schema] : resource.dynamic_anchors)
      graph_.dynamic_anchors[{&resource, name}] = add_node(*schema);
    if (has_member(*resource.root, "$recursiveAnchor", true))
      graph_.dynamic_anchors[{&resource, ""}] = add_node(*resource.root);
  }

  // A reference is dynamic only if its static target has the same dynamic anchor.
  void compile_dynamic_references(Node& node) {
    const JsonValue* reference = find_keyword("$recursiveRef", Draft::draft_2019_09, Draft::draft_2019_09);
    if (const JsonValue* target = resolve_reference(reference)) {
      if (has_member(*target, "$recursiveAnchor", true))
        node.dynamic_target = add_node(*target);
      else
        node.all_of.push_back(add_node(*target));
    }
    reference = find_keyword("$dynamicRef", Draft::draft_2020_12);
    if (const JsonValue* target = resolve_reference(reference)) {
      const std::string_view uri = read_string(*reference);
      const std::string_view anchor = uri.contains('#') ? uri.substr(uri.find('#') + 1) : "";
      if (anchor.empty() || !has_member(*target, "$dynamicAnchor", boost::json::string_view(anchor)))
        return node.all_of.push_back(add_node(*target));
      if (node.dynamic_target) return reject_keyword("no $recursiveRef beside the reference", *reference);
      node.dynamic_target = add_node(*target);
      node.dynamic_anchor = anchor;
    }
  }

  void compile_value_keywords(Node& node) {
    if (const JsonValue* type = find_keyword("type")) {
      node.types = 0;
      for (const std::string_view name : type->is_array() ? read_strings(type) : std::vector{read_string(*type)})
        node.types |= 1U << (std::ranges::find(json_type_names, name) - json_type_names.begin());
      if (node.types == 0 || node.types > all_types) reject_keyword("the names of JSON types", *type);
    }
    const auto add_value = [&](const JsonValue& value) {
      std::string key;
      append_equality_key(value, key);
      node.value_sets.back().equality_keys.insert(std::move(key));
    };
    if (const JsonValue* constant = find_keyword("const", Draft::draft_6)) {
      node.value_sets.emplace_back(constant, true);
      add_value(*constant);
    }
    if (const JsonValue* values = find_keyword("enum")) {
      if (!values->is_array()) return reject_keyword("an array", *values);
      node.value_sets.emplace_back(values, false);
      std::ranges::for_each(values->get_array(), add_value);
    }
    read_size_range("minLength", "maxLength", node.length);
    if (const JsonValue* pattern = find_keyword("pattern")) node.pattern = read_pattern(read_string(*pattern));
  }

  void compile_number_keywords(Node& node) {
    const auto add_bound = [&](const JsonValue* limit, bool is_minimum, bool is_exclusive) {
      if (limit && !limit->is_number()) reject_keyword("a number", *limit);
      if (limit) node.bounds.emplace_back(limit, is_minimum, is_exclusive);
    };
    for (const bool is_minimum : {true, false}) {
      const JsonValue* exclusive = find_keyword(is_minimum ? "exclusiveMinimum" : "exclusiveMaximum");
      const bool is_flag =
          exclusive && exclusive->is_bool() && (draft_ == Draft::draft_4 || draft_ == Draft::unspecified);
      if (!is_flag) add_bound(exclusive, is_minimum, true);
      add_bound(find_keyword(is_minimum ? "minimum" : "maximum"), is_minimum, is_flag && exclusive->get_bool());
    }
    const JsonValue* divisor = node.multiple_of = find_keyword("multipleOf");
    if (divisor && (!divisor->is_number() || get_number(*divisor) <= 0 || !std::isfinite(get_number(*divisor))))
      reject_keyword("a positive number", *divisor);
  }

  void compile_array_keywords(Node& node) {
    read_size_range("minItems", "maxItems", node.item_count);
    if (const JsonValue* flag = find_keyword("uniqueItems")) {
      if (!flag->is_bool()) return reject_keyword("a boolean", *flag);
      node.has_unique_items = flag->get_bool();
    }
    node.prefix_items = read_nodes(find_keyword("prefixItems", Draft::draft_2020_12));
    const JsonValue* items = find_keyword("items");
    if (items && items->is_array() && draft_ != Draft::draft_2020_12 && node.prefix_items.empty()) {
      if (!items->get_array().empty()) node.prefix_items = read_nodes(items);
      items = find_keyword("additionalItems");
    }
    node.items = read_node(items);
    node.contains = read_node(find_keyword("contains", Draft::draft_6));
    read_size_range("minContains", "maxContains", node.contains_count, Draft::draft_2019_09);
    node.unevaluated_items = read_node(find_keyword("unevaluatedItems", Draft::draft_2019_09));
  }

  void compile_object_keywords(Node& node) {
    read_size_range("minProperties", "maxProperties", node.property_count);
    node.required = read_strings(find_keyword("required"));
    read_members(find_keyword("properties"),
                 [&](std::string_view name, const JsonValue& value) { node.properties[name] = add_node(value); });
    read_members(find_keyword("patternProperties"), [&](std::string_view pattern, const JsonValue& value) {
      node.pattern_properties.emplace_back(read_pattern(pattern), add_node(value));
    });
    node.additional_properties = read_node(find_keyword("additionalProperties"));
    node.property_names = read_node(find_keyword("propertyNames", Draft::draft_6));
    node.unevaluated_properties = read_node(find_keyword("unevaluatedProperties", Draft::draft_2019_09));
    const auto add_names = [&](std::string_view name, const JsonValue& value) {
      for (const std::string_view required_name : read_strings(&value))
        node.dependent_required.emplace_back(name, required_name);
    };
    const auto add_schema = [&](std::string_view name, const JsonValue& value) {
      node.dependent_schemas.emplace_back(name, add_node(value));
    };
    read_members(find_keyword("dependencies", Draft::draft_4, Draft::draft_7),
                 [&](std::string_view name, const JsonValue& value) {
                   value.is_array() ? add_names(name, value) : add_schema(name, value);
                 });
    read_members(find_keyword("dependentRequired", Draft::draft_2019_09), add_names);
    read_members(find_keyword("dependentSchemas", Draft::draft_2019_09), add_schema);
  }

  const JsonSchemaDocuments& documents_;
  Graph& graph_;
  std::vector<const JsonValue*> sources_;  // Has the indexes of `graph_.nodes`.
  std::unordered_map<const JsonValue*, const Node*> nodes_by_source_;
  std::set<const JsonSchemaResource*> known_resources_;
  std::size_t total_program_size_ = 0;
  std::optional<Error> error_;
  // The position of the compiler.
  const JsonValue* schema_ = nullptr;
  Draft draft_ = Draft::unspecified;
  std::string_view keyword_;
};

// Sorts the nodes topologically by their in-place edges, which fails if they have a cycle.
Result<> check_reference_cycles(const Graph& graph) {
  std::unordered_map<const Node*, int> parent_counts;
  for (const Node& node : graph.nodes)
    for (const Node* child : node.list_in_place_nodes()) ++parent_counts[child];
  NodeList sorted_nodes;
  for (const Node& node : graph.nodes)
    if (!parent_counts.contains(&node)) sorted_nodes.push_back(&node);
  for (std::size_t index = 0; index < sorted_nodes.size(); ++index)
    for (const Node* child : sorted_nodes[index]->list_in_place_nodes())
      if (--parent_counts[child] == 0) sorted_nodes.push_back(child);
  if (sorted_nodes.size() == graph.nodes.size()) return {};
  return make_error(ErrorCode::bad_input, "invalid JSON Schema: a cycle of $ref has no property or item in it");
}

}  // namespace

NodeList Node::list_in_place_nodes() const {
  NodeList nodes{negation, condition, then_branch, else_branch};
  std::erase(nodes, nullptr);
  for (const NodeList* list : {&all_of, &any_of, &one_of}) nodes.append_range(*list);
  for (const auto& [name, node] : dependent_schemas) nodes.push_back(node);
  return nodes;
}

Result<> compile_graph(const JsonSchemaDocuments& documents, Graph& graph) {
  MQ_TRY(GraphCompiler(documents, graph).compile_nodes());
  return check_reference_cycles(graph);
}

}  // namespace mq::schema::json_schema
