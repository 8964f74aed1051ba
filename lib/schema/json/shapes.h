#pragma once
#include <boost/json/value.hpp>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schema/json/documents.h"

// Confluent's registry compares JSON Schemas after it divides each into parts that have a single kind, or shapes. For
// example, {"type": "string", "enum": ["a"]} is the allOf of a string and an enum.
namespace mq::schema::json_compatibility {

enum class ShapeKind {
  always_valid,
  never_valid,
  null,
  boolean,
  number,
  string,
  array,
  object,
  enumeration,
  constant,
  negation,
  conditional,
  all_of,
  any_of,
  one_of,
};

struct Shape;
class ShapeLoader;

// Either a shape, or a JSON value whose shape is loaded on demand because it may be recursive.
struct Subschema {
  const boost::json::value* json = nullptr;
  const Shape* shape = nullptr;
};

struct Shape {
  ShapeKind kind;
  const boost::json::value* json;  // The schema that has the keywords of the shape.
  ShapeLoader* loader;
  bool is_integer = false;
  std::vector<Subschema> subschemas{};  // Of an allOf, anyOf or oneOf, without duplicates.

  [[nodiscard]] bool is_combination() const { return kind >= ShapeKind::all_of; }
  // Returns null if the keyword is absent.
  [[nodiscard]] const boost::json::value* find_keyword(std::string_view keyword) const {
    return json->is_object() ? json->get_object().if_contains(keyword) : nullptr;
  }
  // `subschema` must be in the same documents as this shape.
  [[nodiscard]] const Shape& load_subschema(const boost::json::value& subschema) const;
  [[nodiscard]] const Shape& load_member(std::size_t index) const;  // Of `subschemas`.
};

// Loads the shapes of one schema, and owns them.
class ShapeLoader {
 public:
  explicit ShapeLoader(const JsonSchemaDocuments& documents) : documents_(documents) {}

  // Follows each $ref. `json` must be in the documents.
  [[nodiscard]] const Shape& load_shape(const boost::json::value& json);

 private:
  Shape& add_shape(ShapeKind kind, const boost::json::value& json);
  const Shape& add_typed_shape(const boost::json::value& type, const boost::json::value& json);
  std::vector<Subschema> split_schema(const boost::json::value& json);

  const JsonSchemaDocuments& documents_;
  std::deque<Shape> shapes_;
  std::unordered_map<const boost::json::value*, const Shape*> shapes_by_json_;
};

}  // namespace mq::schema::json_compatibility
