#pragma once
#include <array>
#include <boost/json/value.hpp>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/result.h"

// A parsed Avro schema, which is a graph of types. Views and pointers refer to the Graph that owns the node.
namespace mq::schema::avro {

enum class Type : std::uint8_t {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  record,
  enumeration,
  fixed,
  array,
  map,
  union_type,
};

// Indexed by Type.
inline constexpr std::array<std::string_view, 14> type_keywords{"null",   "boolean", "int",    "long",   "float",
                                                                "double", "bytes",   "string", "record", "enum",
                                                                "fixed",  "array",   "map",    "union"};

[[nodiscard]] constexpr std::string_view get_keyword(Type type) { return type_keywords[std::to_underlying(type)]; }
[[nodiscard]] constexpr bool is_primitive(Type type) { return type <= Type::string; }
[[nodiscard]] constexpr bool is_named(Type type) { return type >= Type::record && type <= Type::fixed; }
[[nodiscard]] constexpr bool is_floating_point(Type type) { return type == Type::float32 || type == Type::float64; }

enum class LogicalType : std::uint8_t {
  none,
  decimal,
  big_decimal,
  uuid,
  duration,
  date,
  time,
  timestamp,
  local_timestamp
};

// The types of JSON values. A number is `fractional` if it has a decimal point or an exponent.
enum class JsonKind : std::uint8_t { null, boolean, integer, fractional, string, array, object };
inline constexpr std::size_t json_kind_count = 7;

struct Name {
  std::string_view space;  // Empty for the null namespace.
  std::string_view simple_name;

  auto operator<=>(const Name&) const = default;
};

struct Node;

struct Field {
  std::string_view name;
  const Node* type = nullptr;
  std::string json_prefix;  // The JSON that precedes the value: the key, and a comma unless this is the first field.
  const boost::json::value* default_value = nullptr;
  std::vector<std::string_view> aliases;
  std::string order;  // In lower case, and empty if it is ascending.
  const boost::json::object* definition = nullptr;
};

// The indexes of the branches that a union value without a branch name may have.
struct BranchCandidates {
  std::vector<std::uint32_t> preferred;
  std::vector<std::uint32_t> fallback;  // Considered if the value fits no preferred branch.
};

struct Node {
  Type type = Type::null;
  LogicalType logical_type = LogicalType::none;
  int precision = 0;
  int scale = 0;                    // The fraction digits of a decimal, a time or a timestamp.
  std::size_t size = 0;             // Of a fixed.
  const Node* item_type = nullptr;  // Of an array or a map.
  std::vector<Field> fields;
  std::size_t required_field_count = 0;
  std::vector<std::string_view> symbols;
  std::optional<std::string_view> default_symbol;
  std::vector<const Node*> branches;
  std::vector<BranchCandidates> candidates;                            // Of a union, indexed by JsonKind.
  std::unordered_map<std::string_view, std::uint32_t> member_indexes;  // Of the fields, symbols or branches, by name.

  std::string full_name;  // The keyword, if the type is not named.
  Name name;
  std::vector<Name> aliases;
  const boost::json::object* definition = nullptr;  // Null if the type is not written as an object.
  std::size_t document_index = 0;

  [[nodiscard]] std::optional<std::uint32_t> find_member(std::string_view member_name) const {
    const auto entry = member_indexes.find(member_name);
    return entry == member_indexes.end() ? std::nullopt : std::optional(entry->second);
  }
};

struct Graph {
  std::deque<boost::json::value> documents;  // The references, and then the schema.
  std::deque<Node> nodes;
  const Node* root = nullptr;
  Result<> strict_check;  // Has the first invalid name or default of the schema itself.
};

}  // namespace mq::schema::avro
