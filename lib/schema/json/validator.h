#pragma once
#include <boost/json/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "schema/json/graph.h"
#include "schema/json/violation.h"

namespace mq::schema::json_schema {

// Validates values. Its time is at most proportional to `text_size`, the size of the value's JSON.
class Validator {
 public:
  explicit Validator(const Graph& graph) : graph_(graph) {}

  [[nodiscard]] Result<> validate_value(const boost::json::value& value, std::size_t text_size);
  [[nodiscard]] bool matches_any_node(const NodeList& nodes, const boost::json::value& value, std::size_t text_size);

 private:
  using Value = boost::json::value;
  using Kind = Violation::Kind;
  // Has a flag for each member or item that a subschema has evaluated. It is empty if no keyword needs the flags.
  using EvaluatedFlags = std::vector<bool>;

  void reset_limits(std::size_t text_size);
  // Returns false if the limit is reached. The result of the validation is then meaningless.
  bool consume_steps(std::size_t count);
  bool reject_value(Kind kind, const Node& node, const Value& value, std::size_t detail = 0,
                    std::string_view property_name = {});
  bool check_node(const Node& node, const Value& value, EvaluatedFlags* parent_flags = nullptr);
  bool check_assertions(const Node& node, const Value& value);
  bool check_number(const Node& node, const Value& value);
  bool check_string(const Node& node, const Value& value);
  bool matches_pattern(const EcmaPattern& pattern, std::string_view text);
  bool check_array(const Node& node, const Value& value, EvaluatedFlags& flags);
  bool check_unique_items(const Node& node, const Value& value);
  bool check_object(const Node& node, const Value& value, EvaluatedFlags& flags);
  bool check_members(const Node& node, const Value& value, EvaluatedFlags& flags);
  bool check_in_place_nodes(const Node& node, const Value& value, EvaluatedFlags& flags);
  bool check_alternatives(const Node& node, bool is_exclusive, const Value& value, EvaluatedFlags& flags);
  bool check_unevaluated(const Node& node, const Value& value, EvaluatedFlags& flags);
  const Node& resolve_dynamic_target(const Node& node);

  const Graph& graph_;
  std::int64_t remaining_steps_ = 0;
  std::vector<const JsonSchemaResource*> dynamic_scope_;  // Has an entry for each open node.
  Violation violation_;
  std::string equality_key_;
};

}  // namespace mq::schema::json_schema
