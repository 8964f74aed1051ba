#include "schema/json/shapes.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <utility>

#include "base/text.h"
#include "schema/json_tree.h"

namespace mq::schema::json_compatibility {
namespace {

struct KindName {
  std::string_view text;
  ShapeKind kind;
};

constexpr std::array<KindName, 7> kinds_by_type{{{"null", ShapeKind::null},
                                                 {"boolean", ShapeKind::boolean},
                                                 {"integer", ShapeKind::number},
                                                 {"number", ShapeKind::number},
                                                 {"string", ShapeKind::string},
                                                 {"array", ShapeKind::array},
                                                 {"object", ShapeKind::object}}};

// The keywords, separated by spaces, that add a shape of each kind. Those of a type count only without "type".
constexpr std::array<KindName, 11> kinds_by_keywords{{
    {"enum", ShapeKind::enumeration},
    {"allOf", ShapeKind::all_of},
    {"anyOf", ShapeKind::any_of},
    {"oneOf", ShapeKind::one_of},
    {"not", ShapeKind::negation},
    {"const", ShapeKind::constant},
    {"if then else", ShapeKind::conditional},
    {"items prefixItems additionalItems unevaluatedItems minItems maxItems uniqueItems contains minContains "
     "maxContains",
     ShapeKind::array},
    {"properties required minProperties maxProperties dependencies dependentRequired dependentSchemas "
     "patternProperties additionalProperties unevaluatedProperties propertyNames",
     ShapeKind::object},
    {"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", ShapeKind::number},
    {"minLength maxLength pattern format", ShapeKind::string},
}};

}  // namespace

Shape& ShapeLoader::add_shape(ShapeKind kind, const boost::json::value& json) {
  return shapes_.emplace_back(kind, &json, this);
}

const Shape& Shape::load_subschema(const boost::json::value& subschema) const { return loader->load_shape(subschema); }

const Shape& Shape::load_member(std::size_t index) const {
  return subschemas[index].shape ? *subschemas[index].shape : load_subschema(*subschemas[index].json);
}

const Shape& ShapeLoader::add_typed_shape(const boost::json::value& type, const boost::json::value& json) {
  Shape& shape = add_shape(type.is_array() ? ShapeKind::any_of : ShapeKind::always_valid, json);
  if (type.is_array()) {
    for (const boost::json::value& element : type.get_array())
      shape.subschemas.push_back({nullptr, &add_typed_shape(element, json)});
  } else if (type.is_string()) {
    const auto entry = std::ranges::find(kinds_by_type, std::string_view(type.get_string()), &KindName::text);
    if (entry != kinds_by_type.end()) shape.kind = entry->kind;
    shape.is_integer = type == "integer";
  }
  return shape;
}

std::vector<Subschema> ShapeLoader::split_schema(const boost::json::value& json) {
  std::vector<Subschema> parts;
  const boost::json::object* keywords = json.if_object();
  if (!keywords) return parts;
  if (const auto* reference = keywords->if_contains("$ref"); reference && reference->is_string()) {
    if (const auto target = documents_.resolve_reference(json, reference->get_string())) parts.push_back({*target});
    if (documents_.get_resource(json).draft <= JsonSchemaDraft::draft_7) return parts;
  }
  const boost::json::value* type = keywords->if_contains("type");
  if (type) parts.push_back({nullptr, &add_typed_shape(*type, json)});
  const auto has_keyword = [&](std::string_view keyword) { return keywords->contains(keyword); };
  for (const auto& [names, kind] : kinds_by_keywords) {
    if ((type && kind <= ShapeKind::object) || std::ranges::none_of(split_text(names, ' '), has_keyword)) continue;
    Shape& shape = add_shape(kind, json);
    parts.push_back({nullptr, &shape});
    if (!shape.is_combination() || !keywords->at(names).is_array()) continue;
    std::set<std::string> distinct_texts;
    for (const boost::json::value& element : keywords->at(names).get_array())
      if (distinct_texts.insert(serialize_json_tree(element)).second) shape.subschemas.push_back({&element});
  }
  return parts;
}

const Shape& ShapeLoader::load_shape(const boost::json::value& json) {
  std::vector<const boost::json::value*> chain;  // Each is only a reference to the next.
  const Shape* shape = nullptr;
  for (const boost::json::value* current = &json; !shape;) {
    if (const auto [entry, is_new] = shapes_by_json_.try_emplace(current); !is_new) {
      // A cycle of references has no constraint.
      shape = entry->second ? entry->second : &add_shape(ShapeKind::always_valid, *current);
      break;
    }
    chain.push_back(current);
    std::vector<Subschema> parts = split_schema(*current);
    if (parts.empty()) {
      shape = &add_shape(*current == false ? ShapeKind::never_valid : ShapeKind::always_valid, *current);
    } else if (parts.size() > 1) {
      shape = &shapes_.emplace_back(ShapeKind::all_of, current, this, false, std::move(parts));
    } else {
      shape = parts.front().shape;
      current = parts.front().json;
    }
  }
  for (const boost::json::value* link : chain) shapes_by_json_[link] = shape;
  return *shape;
}

}  // namespace mq::schema::json_compatibility
