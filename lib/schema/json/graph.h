#pragma once
#include <array>
#include <boost/json/value.hpp>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/result.h"
#include "schema/json/documents.h"
#include "schema/json/ecma_pattern.h"

// A JSON Schema of any draft, compiled to one form. It points into its JsonSchemaDocuments.
namespace mq::schema::json_schema {

// A TypeSet has one bit for each of these.
inline constexpr std::array<std::string_view, 7> json_type_names{"string", "integer", "number", "boolean",
                                                                 "object", "array",   "null"};
using TypeSet = unsigned;
enum TypeBit : TypeSet {
  string_type = 1,
  integer_type = 2,
  number_type = 4,
  boolean_type = 8,
  object_type = 16,
  array_type = 32,
  null_type = 64,
  all_types = 127,
};

struct SizeRange {
  std::size_t min_size = 0;
  std::size_t max_size = std::numeric_limits<std::size_t>::max();
};

struct NumberBound {
  const boost::json::value* limit;
  bool is_minimum;
  bool is_exclusive;
};

// The values of `enum` or `const`.
struct ValueSet {
  const boost::json::value* source;
  bool is_constant;
  std::unordered_set<std::string> equality_keys;
};

struct Node;
using NodeList = std::vector<const Node*>;

// One subschema. A null pointer is an absent keyword.
struct Node {
  const JsonSchemaResource* resource = nullptr;  // Null for a boolean.
  TypeSet types = all_types;                     // Empty for the schema `false`.
  std::vector<ValueSet> value_sets;

  std::vector<NumberBound> bounds;
  const boost::json::value* multiple_of = nullptr;
  SizeRange length;
  const EcmaPattern* pattern = nullptr;

  SizeRange item_count;
  bool has_unique_items = false;
  NodeList prefix_items;
  const Node* items = nullptr;
  const Node* contains = nullptr;
  SizeRange contains_count{.min_size = 1};
  const Node* unevaluated_items = nullptr;

  SizeRange property_count;
  std::vector<std::string_view> required;
  std::map<std::string_view, const Node*> properties;
  std::vector<std::pair<const EcmaPattern*, const Node*>> pattern_properties;
  const Node* additional_properties = nullptr;
  const Node* property_names = nullptr;
  std::vector<std::pair<std::string_view, std::string_view>> dependent_required;
  std::vector<std::pair<std::string_view, const Node*>> dependent_schemas;
  const Node* unevaluated_properties = nullptr;

  NodeList all_of;  // Includes the target of $ref.
  NodeList any_of;
  NodeList one_of;
  const Node* negation = nullptr;
  const Node* condition = nullptr;
  const Node* then_branch = nullptr;
  const Node* else_branch = nullptr;
  // The target of $dynamicRef, unless a resource in the dynamic scope has `dynamic_anchor`. That of $recursiveRef has
  // an empty name.
  const Node* dynamic_target = nullptr;
  std::string_view dynamic_anchor;

  // Returns the subschemas that apply to the same value as this one.
  [[nodiscard]] NodeList list_in_place_nodes() const;
};

struct Graph {
  std::deque<Node> nodes;  // The first is the root.
  std::map<std::string_view, EcmaPattern> patterns;
  std::map<std::pair<const JsonSchemaResource*, std::string_view>, const Node*> dynamic_anchors;
  std::optional<Error> unsupported_pattern_error;  // If it is set, the graph must not be used to validate.
};

// Fails if a keyword has an invalid value, or if a reference has no target or is cyclic.
[[nodiscard]] Result<> compile_graph(const JsonSchemaDocuments& documents, Graph& graph);

}  // namespace mq::schema::json_schema
