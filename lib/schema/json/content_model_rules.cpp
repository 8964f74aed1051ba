// The rules for objects and arrays. Their content model is open if it allows any undeclared property or item, closed
// if it allows none, and otherwise partially open.
#include <algorithm>
#include <initializer_list>
#include <set>
#include <span>

#include "base/text.h"
#include "schema/json/shape_comparison.h"

namespace mq::schema::json_compatibility {
namespace {

using OptionalJson = const boost::json::value*;
using NameSet = std::set<std::string_view>;

// The parts of Confluent's names that differ between objects and arrays.
struct MemberNames {
  std::string_view singular;
  std::string_view plural;
  std::string_view keyword_suffix;
};
constexpr MemberNames property_names{"PROPERTY", "PROPERTIES", "Properties"};
constexpr MemberNames item_names{"ITEM", "ITEMS", "Items"};

bool has_kind(const Shape& owner, const boost::json::value& subschema, ShapeKind kind) {
  return owner.load_subschema(subschema).kind == kind;
}

struct ContentModel {
  const Shape& shape;
  OptionalJson additional;   // Null if it is absent or true.
  OptionalJson unevaluated;  // Null if it is absent or allows any value.
  const boost::json::object* patterns;

  ContentModel(const Shape& owner, OptionalJson additional_json, const MemberNames& names)
      : shape(owner),
        additional(additional_json && *additional_json != true ? additional_json : nullptr),
        unevaluated(owner.find_keyword(fmt::format("unevaluated{}", names.keyword_suffix))),
        patterns(nullptr) {
    if (unevaluated && has_kind(shape, *unevaluated, ShapeKind::always_valid)) unevaluated = nullptr;
    if (const OptionalJson json = shape.find_keyword("patternProperties"); json && shape.kind == ShapeKind::object)
      patterns = json->if_object();
  }

  [[nodiscard]] bool is_open() const { return !additional && !unevaluated && (!patterns || patterns->empty()); }

  // Returns the schema of an undeclared member, or null if the model is open or closed for it.
  [[nodiscard]] OptionalJson find_partial_schema(ShapeComparer& comparer, std::string_view name) const {
    if (patterns)
      for (const auto& entry : *patterns)
        if (!comparer.add_steps(0) || comparer.matches_pattern(entry.key(), name)) return &entry.value();
    const OptionalJson schema = additional ? additional : unevaluated;
    return schema && *schema != false ? schema : nullptr;
  }
};

// Applies the rules that objects and arrays share.
struct ContentModelPair {
  ShapePair& pair;
  const MemberNames& names;
  ContentModel reader;
  ContentModel writer;

  void add_difference(const std::string& path, std::string_view change, std::string description) const {
    pair.add_difference(path, fmt::format("{}_{}_CONTENT_MODEL", names.singular, change), std::move(description));
  }

  // For a member that only the writer declares.
  void compare_removed_member(const std::string& path, std::string_view name, const boost::json::value& schema) const {
    if (reader.is_open()) return;
    if (const OptionalJson partial_schema = reader.find_partial_schema(pair.comparer, name)) {
      if (!pair.compare_subschemas(path, *partial_schema, schema))
        add_difference(path, "REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN",
                       "only the writer declares it, and the reader's schema for undeclared members rejects it");
    } else if (!has_kind(writer.shape, schema, ShapeKind::never_valid)) {
      add_difference(path, "REMOVED_FROM_CLOSED",
                     "only the writer declares it, and the reader allows no undeclared member");
    }
  }

  // For a member that only the reader declares, if the writer's model is not open.
  void compare_added_member(const std::string& path, std::string_view name, const boost::json::value& schema) const {
    const OptionalJson partial_schema = writer.find_partial_schema(pair.comparer, name);
    if (partial_schema && !pair.compare_subschemas(path, schema, *partial_schema))
      add_difference(path, "ADDED_NOT_COVERED_BY_PARTIALLY_OPEN",
                     "only the reader declares it, and the writer's schema for undeclared members allows other values");
  }

  void compare_undeclared_members() const {
    compare_keyword("additional", reader.additional, writer.additional);
    compare_keyword("unevaluated", reader.unevaluated, writer.unevaluated);
  }

  void compare_keyword(std::string_view prefix, OptionalJson reader_schema, OptionalJson writer_schema) const {
    if (!reader_schema || (writer_schema && *writer_schema == false)) return;
    const std::string path = fmt::format("/{}{}", prefix, names.keyword_suffix);
    const bool is_closed = *reader_schema == false;
    if (writer_schema && !is_closed) {
      pair.compare_subschemas(path, *reader_schema, *writer_schema);
      return;
    }
    pair.add_difference(
        path, fmt::format("{}_{}_{}", to_upper_case(prefix), names.plural, is_closed ? "REMOVED" : "NARROWED"),
        fmt::format("the reader {} {} {}, which the writer allows", is_closed ? "forbids" : "restricts", prefix,
                    to_lower_case(names.plural)));
  }
};

NameSet collect_names(ShapeComparer& comparer, OptionalJson array) {
  NameSet names;
  if (!array || !array->is_array()) return names;
  for (const boost::json::value& name : array->get_array())
    if (name.is_string() && comparer.add_steps(1 + name.get_string().size() / 32)) names.emplace(name.get_string());
  return names;
}

// Returns the members of the objects under `keywords` that satisfy `is_selected`.
template <class Predicate>
std::map<std::string_view, OptionalJson> collect_members(ShapeComparer& comparer, const Shape& shape,
                                                         std::initializer_list<std::string_view> keywords,
                                                         Predicate is_selected) {
  std::map<std::string_view, OptionalJson> members;
  for (const std::string_view keyword : keywords) {
    const OptionalJson object = shape.find_keyword(keyword);
    if (!object || !object->is_object()) continue;
    for (const auto& entry : object->get_object())
      if (comparer.add_steps(1 + entry.key().size() / 32) && is_selected(entry.value()))
        members.emplace(entry.key(), &entry.value());
  }
  return members;
}

bool is_subschema(const boost::json::value& value) { return !value.is_array(); }

bool has_default(const Shape& owner, const boost::json::value& subschema) {
  return (subschema.is_object() && subschema.get_object().contains("default")) ||
         owner.load_subschema(subschema).find_keyword("default");
}

void compare_properties(const ContentModelPair& models) {
  ShapePair& pair = models.pair;
  const auto reader_properties = collect_members(pair.comparer, pair.reader, {"properties"}, is_subschema);
  const auto writer_properties = collect_members(pair.comparer, pair.writer, {"properties"}, is_subschema);
  const NameSet reader_required = collect_names(pair.comparer, pair.reader.find_keyword("required"));
  const NameSet writer_required = collect_names(pair.comparer, pair.writer.find_keyword("required"));
  for (const std::string_view name : reader_required) {
    const auto property = reader_properties.find(name);
    const bool is_declared = property != reader_properties.end();
    if (writer_required.contains(name) ||
        (is_declared && (!writer_properties.contains(name) || has_default(pair.reader, *property->second))))
      continue;
    pair.add_difference(fmt::format("/required/{}", name), "REQUIRED_ATTRIBUTE_ADDED",
                        "only the reader requires the property, and it has no default");
  }
  for (const auto& [name, schema] : writer_properties)
    if (!reader_properties.contains(name))
      models.compare_removed_member(fmt::format("/properties/{}", name), name, *schema);
  for (const auto& [name, schema] : reader_properties) {
    const std::string path = fmt::format("/properties/{}", name);
    const bool is_required = reader_required.contains(name);
    if (const auto property = writer_properties.find(name); property != writer_properties.end()) {
      pair.compare_subschemas(path, *schema, *property->second);
    } else if (!models.writer.is_open()) {
      models.compare_added_member(path, name, *schema);
      if (is_required && !has_default(pair.reader, *schema))
        pair.add_difference(path, "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL",
                            "only the reader declares it, and it is required and has no default");
    } else if (!has_kind(pair.reader, *schema, ShapeKind::always_valid) ||
               (is_required && !writer_required.contains(name))) {
      const std::string_view subject = !is_required                        ? "OPTIONAL_PROPERTY"
                                       : has_default(pair.reader, *schema) ? "REQUIRED_PROPERTY_WITH_DEFAULT"
                                                                           : "REQUIRED_PROPERTY";
      pair.add_difference(path, fmt::format("{}_ADDED_TO_OPEN_CONTENT_MODEL", subject),
                          "only the reader declares it, and the writer allows any value there because its "
                          "additionalProperties is not false");
    }
  }
}

void compare_dependencies(ShapePair& pair) {
  for (const bool has_schemas : {false, true}) {
    const auto collect_dependencies = [&](const Shape& shape) {
      return collect_members(pair.comparer, shape, {"dependencies", "dependentRequired", "dependentSchemas"},
                             [&](const boost::json::value& value) { return is_subschema(value) == has_schemas; });
    };
    const auto writer_dependencies = collect_dependencies(pair.writer);
    for (const auto& [name, dependency] : collect_dependencies(pair.reader)) {
      const std::string path = fmt::format("/dependencies/{}", name);
      const auto entry = writer_dependencies.find(name);
      if (entry == writer_dependencies.end()) {
        pair.add_difference(path, has_schemas ? "DEPENDENCY_SCHEMA_ADDED" : "DEPENDENCY_ARRAY_ADDED",
                            "only the reader has the dependency");
      } else if (has_schemas) {
        pair.compare_subschemas(path, *dependency, *entry->second);
      } else {
        const NameSet reader_names = collect_names(pair.comparer, dependency);
        const NameSet writer_names = collect_names(pair.comparer, entry->second);
        if (std::ranges::includes(writer_names, reader_names)) continue;
        const bool is_extended = std::ranges::includes(reader_names, writer_names);
        pair.add_difference(path, is_extended ? "DEPENDENCY_ARRAY_EXTENDED" : "DEPENDENCY_ARRAY_CHANGED",
                            "the reader's dependency requires a property that the writer's does not");
      }
    }
  }
}

// Draft 2020-12 renames the array form of "items" to "prefixItems", and "additionalItems" to "items".
struct ItemSchemas {
  std::span<const boost::json::value> tuple;
  OptionalJson every_item = nullptr;
  OptionalJson additional = nullptr;

  explicit ItemSchemas(const Shape& shape) {
    const OptionalJson prefix_items = shape.find_keyword("prefixItems");
    const OptionalJson items = shape.find_keyword("items");
    const OptionalJson tuple_json = prefix_items ? prefix_items : items;
    additional = prefix_items ? items : shape.find_keyword("additionalItems");
    if (tuple_json && tuple_json->is_array())
      tuple = {tuple_json->get_array().data(), tuple_json->get_array().size()};
    else
      every_item = items;
  }
};

}  // namespace

void apply_object_rules(ShapePair& pair) {
  const auto make_model = [](const Shape& shape) {
    return ContentModel(shape, shape.find_keyword("additionalProperties"), property_names);
  };
  const ContentModelPair models{pair, property_names, make_model(pair.reader), make_model(pair.writer)};
  compare_properties(models);
  compare_dependencies(pair);
  models.compare_undeclared_members();
  pair.compare_bound("maxProperties", "MAX_PROPERTIES");
  pair.compare_bound("minProperties", "MIN_PROPERTIES");
}

void apply_array_rules(ShapePair& pair) {
  const ItemSchemas reader(pair.reader);
  const ItemSchemas writer(pair.writer);
  const ContentModelPair models{
      pair, item_names, {pair.reader, reader.additional, item_names}, {pair.writer, writer.additional, item_names}};
  if (reader.every_item && writer.every_item)
    pair.compare_subschemas("/items", *reader.every_item, *writer.every_item);
  else if (reader.every_item)
    pair.add_difference("/items", "SCHEMA_ADDED", "only the reader has a schema for every item");
  for (std::size_t index = 0; index < std::max(reader.tuple.size(), writer.tuple.size()) && pair.comparer.add_steps(1);
       ++index) {
    const std::string path = fmt::format("/items/{}", index);
    if (index >= reader.tuple.size())
      models.compare_removed_member(path, "", writer.tuple[index]);
    else if (index < writer.tuple.size())
      pair.compare_subschemas(path, reader.tuple[index], writer.tuple[index]);
    else if (!models.writer.is_open())
      models.compare_added_member(path, "", reader.tuple[index]);
    else if (!has_kind(pair.reader, reader.tuple[index], ShapeKind::always_valid))
      models.add_difference(path, "ADDED_TO_OPEN",
                            "only the reader declares it, and the writer allows any value there");
  }
  models.compare_undeclared_members();
  pair.compare_bound("maxItems", "MAX_ITEMS");
  pair.compare_bound("minItems", "MIN_ITEMS");
  pair.compare_bound("maxContains", "MAX_CONTAINS");
  pair.compare_bound("minContains", "MIN_CONTAINS");
  const auto requires_unique_items = [](const Shape& shape) {
    const OptionalJson value = shape.find_keyword("uniqueItems");
    return value && *value == true;
  };
  if (requires_unique_items(pair.reader) && !requires_unique_items(pair.writer))
    pair.add_difference("/uniqueItems", "UNIQUE_ITEMS_ADDED", "only the reader requires unique items");
}

}  // namespace mq::schema::json_compatibility
