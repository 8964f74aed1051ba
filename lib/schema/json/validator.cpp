#include "schema/json/validator.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "schema/json/values.h"

namespace mq::schema::json_schema {
namespace {

constexpr std::int64_t base_step_count = 100'000;
constexpr std::int64_t steps_per_byte = 100;
constexpr std::size_t bytes_per_step = 16;
constexpr std::size_t max_open_node_count = 10 * static_cast<std::size_t>(max_value_nesting);

TypeSet get_value_types(const boost::json::value& value, const Node& node) {
  if (value.is_string()) return string_type;
  if (value.is_object()) return object_type;
  if (value.is_array()) return array_type;
  if (!value.is_number()) return value.is_null() ? null_type : boolean_type;
  // In draft 4, 1.0 is not an integer. One that exceeds 64 bits is parsed as a double.
  const bool has_fraction_part = value.is_double() && std::abs(value.get_double()) < 0x1p63;
  const bool is_draft_4 = node.resource && node.resource->draft == JsonSchemaDraft::draft_4;
  return is_integral(value) && !(is_draft_4 && has_fraction_part) ? TypeSet{number_type | integer_type}
                                                                  : TypeSet{number_type};
}

bool is_in_range(std::size_t size, const SizeRange& range) { return size >= range.min_size && size <= range.max_size; }

std::size_t count_children(const boost::json::value& value) {
  return value.is_object() ? value.get_object().size() : value.is_array() ? value.get_array().size() : 0;
}

void mark_evaluated(std::vector<bool>& flags, std::size_t index) {
  if (!flags.empty()) flags[index] = true;
}

}  // namespace

Result<> Validator::validate_value(const Value& value, std::size_t text_size) {
  reset_limits(text_size);
  const bool is_valid = check_node(graph_.nodes.front(), value);
  if (remaining_steps_ < 0)
    return make_error(ErrorCode::bad_input,
                      "the validation exceeds the limit of {} steps and {} per byte, or of {} nested subschemas",
                      base_step_count, steps_per_byte, max_open_node_count);
  if (!is_valid) return make_violation_error(violation_, value);
  return {};
}

bool Validator::matches_any_node(const NodeList& nodes, const Value& value, std::size_t text_size) {
  reset_limits(text_size);
  return std::ranges::any_of(nodes, [&](const Node* node) { return check_node(*node, value); });
}

void Validator::reset_limits(std::size_t text_size) {
  remaining_steps_ = base_step_count + steps_per_byte * static_cast<std::int64_t>(text_size);
  violation_ = {};
}

bool Validator::consume_steps(std::size_t count) {
  remaining_steps_ -= static_cast<std::int64_t>(count);
  return remaining_steps_ >= 0;
}

bool Validator::reject_value(Kind kind, const Node& node, const Value& value, std::size_t detail,
                             std::string_view property_name) {
  violation_ = {kind, &node, &value, detail, property_name};
  return false;
}

bool Validator::check_node(const Node& node, const Value& value, EvaluatedFlags* parent_flags) {
  if (dynamic_scope_.size() >= max_open_node_count) remaining_steps_ = -1;
  if (!consume_steps(1) || !check_assertions(node, value)) return false;
  const bool has_parent_flags = parent_flags && !parent_flags->empty();
  const bool needs_flags = has_parent_flags || node.unevaluated_items || node.unevaluated_properties;
  EvaluatedFlags flags(needs_flags ? count_children(value) : 0);
  dynamic_scope_.push_back(node.resource);
  const bool is_valid = consume_steps(flags.size()) && (!value.is_array() || check_array(node, value, flags)) &&
                        (!value.is_object() || check_object(node, value, flags)) &&
                        check_in_place_nodes(node, value, flags) && check_unevaluated(node, value, flags);
  dynamic_scope_.pop_back();
  if (is_valid && has_parent_flags)
    for (std::size_t index = 0; index < flags.size(); ++index)
      if (flags[index]) mark_evaluated(*parent_flags, index);
  return is_valid;
}

bool Validator::check_assertions(const Node& node, const Value& value) {
  if ((node.types & get_value_types(value, node)) == 0) return reject_value(Kind::type, node, value, node.types);
  if (!node.value_sets.empty()) {
    equality_key_.clear();
    append_equality_key(value, equality_key_);
    if (!consume_steps(equality_key_.size() / 4)) return false;
  }
  for (std::size_t index = 0; index < node.value_sets.size(); ++index)
    if (!node.value_sets[index].equality_keys.contains(equality_key_))
      return reject_value(Kind::value_set, node, value, index);
  return value.is_number() ? check_number(node, value) : !value.is_string() || check_string(node, value);
}

bool Validator::check_number(const Node& node, const Value& value) {
  const long double number = get_number(value);
  for (std::size_t index = 0; index < node.bounds.size(); ++index) {
    const NumberBound& bound = node.bounds[index];
    const long double limit = get_number(*bound.limit);
    if (number == limit ? bound.is_exclusive : (number < limit) == bound.is_minimum)
      return reject_value(Kind::bound, node, value, index);
  }
  return !node.multiple_of || is_multiple(value, *node.multiple_of) || reject_value(Kind::multiple, node, value);
}

bool Validator::check_string(const Node& node, const Value& value) {
  const std::string_view text = value.get_string();
  if (node.length.min_size > 0 || text.size() > node.length.max_size) {
    if (!consume_steps(text.size() / bytes_per_step)) return false;
    const auto length = std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
    if (!is_in_range(length, node.length)) return reject_value(Kind::length, node, value);
  }
  return !node.pattern || matches_pattern(*node.pattern, text) || reject_value(Kind::pattern, node, value);
}

// In the worst case, RE2's time is proportional to the sizes of both the text and the program.
bool Validator::matches_pattern(const EcmaPattern& pattern, std::string_view text) {
  return consume_steps(1 + text.size() * (pattern.get_program_size() + 16) / 256) && pattern.has_partial_match(text);
}

bool Validator::check_array(const Node& node, const Value& value, EvaluatedFlags& flags) {
  const boost::json::array& items = value.get_array();
  if (!is_in_range(items.size(), node.item_count)) return reject_value(Kind::item_count, node, value);
  if (node.has_unique_items && !check_unique_items(node, value)) return false;
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Node* item_node = index < node.prefix_items.size() ? node.prefix_items[index] : node.items;
    if (!item_node) break;
    if (!check_node(*item_node, items[index])) return false;
    mark_evaluated(flags, index);
  }
  if (!node.contains) return true;
  std::size_t match_count = 0;
  for (std::size_t index = 0; index < items.size() && remaining_steps_ >= 0; ++index) {
    if (!check_node(*node.contains, items[index])) continue;
    ++match_count;
    if (node.resource->draft >= JsonSchemaDraft::draft_2020_12) mark_evaluated(flags, index);
  }
  return is_in_range(match_count, node.contains_count) || reject_value(Kind::contains_count, node, value);
}

bool Validator::check_unique_items(const Node& node, const Value& value) {
  std::unordered_set<std::string> keys;
  for (const Value& item : value.get_array()) {
    equality_key_.clear();
    append_equality_key(item, equality_key_);
    if (!consume_steps(1 + equality_key_.size() / 4)) return false;
    if (!keys.insert(equality_key_).second) return reject_value(Kind::unique_items, node, value);
  }
  return true;
}

bool Validator::check_object(const Node& node, const Value& value, EvaluatedFlags& flags) {
  const boost::json::object& object = value.get_object();
  const auto has_member = [&](std::string_view name) {
    return consume_steps(1 + name.size() / bytes_per_step) && object.contains(name);
  };
  if (!is_in_range(object.size(), node.property_count)) return reject_value(Kind::property_count, node, value);
  // Members come first, so that a wrong discriminator is the violation of an alternative.
  if (!check_members(node, value, flags)) return false;
  for (const std::string_view name : node.required)
    if (!has_member(name)) return reject_value(Kind::missing_property, node, value, 0, name);
  for (const auto& [name, required_name] : node.dependent_required)
    if (has_member(name) && !has_member(required_name))
      return reject_value(Kind::missing_property, node, value, 0, required_name);
  return std::ranges::all_of(node.dependent_schemas, [&](const auto& entry) {
    return !has_member(entry.first) || check_node(*entry.second, value, &flags);
  });
}

bool Validator::check_members(const Node& node, const Value& value, EvaluatedFlags& flags) {
  if (node.properties.empty() && node.pattern_properties.empty() && !node.additional_properties && !node.property_names)
    return true;
  for (std::size_t index = 0; const auto& member : value.get_object()) {
    const std::string_view name = member.key();
    if (!consume_steps(1 + name.size() / bytes_per_step)) return false;
    if (node.property_names && !check_node(*node.property_names, member.key()))
      return reject_value(Kind::property_name, node, value, 0, name);
    const auto property = node.properties.find(name);
    bool is_declared = property != node.properties.end();
    if (is_declared && !check_node(*property->second, member.value())) return false;
    for (const auto& [pattern, pattern_node] : node.pattern_properties) {
      if (!matches_pattern(*pattern, name)) continue;
      is_declared = true;
      if (!check_node(*pattern_node, member.value())) return false;
    }
    if (!is_declared && node.additional_properties && !check_node(*node.additional_properties, member.value()))
      return false;
    if (is_declared || node.additional_properties) mark_evaluated(flags, index);
    ++index;
  }
  return true;
}

bool Validator::check_in_place_nodes(const Node& node, const Value& value, EvaluatedFlags& flags) {
  for (const Node* child : node.all_of)
    if (!check_node(*child, value, &flags)) return false;
  if (node.dynamic_target && !check_node(resolve_dynamic_target(node), value, &flags)) return false;
  if (!node.any_of.empty() && !check_alternatives(node, false, value, flags)) return false;
  if (!node.one_of.empty() && !check_alternatives(node, true, value, flags)) return false;
  if (node.negation && check_node(*node.negation, value)) return reject_value(Kind::negation, node, value);
  if (!node.condition) return true;
  const Node* branch = check_node(*node.condition, value, &flags) ? node.then_branch : node.else_branch;
  return !branch || check_node(*branch, value, &flags);
}

// If only one alternative accepts the type of `value`, its violation is reported, as for a nullable field.
bool Validator::check_alternatives(const Node& node, bool is_exclusive, const Value& value, EvaluatedFlags& flags) {
  int match_count = 0;
  int candidate_count = 0;
  std::size_t expected_types = 0;
  Violation candidate_violation;
  for (const Node* alternative : is_exclusive ? node.one_of : node.any_of) {
    if (check_node(*alternative, value, &flags)) {
      ++match_count;
      if (!is_exclusive && flags.empty()) break;
    } else if (violation_.kind == Kind::type && violation_.value == &value) {
      expected_types |= violation_.detail;
    } else {
      ++candidate_count;
      candidate_violation = violation_;
    }
  }
  if (match_count > 0)
    return !is_exclusive || match_count == 1 || reject_value(Kind::several_alternatives, node, value);
  if (candidate_count != 1)
    return reject_value(candidate_count == 0 ? Kind::type : Kind::no_alternative, node, value, expected_types);
  violation_ = candidate_violation;
  return false;
}

bool Validator::check_unevaluated(const Node& node, const Value& value, EvaluatedFlags& flags) {
  const Node* child_node = value.is_array() ? node.unevaluated_items : node.unevaluated_properties;
  for (std::size_t index = 0; child_node && index < flags.size(); ++index) {
    const Value& child = value.is_array() ? value.get_array()[index] : value.get_object().begin()[index].value();
    if (!flags[index] && !check_node(*child_node, child)) return false;
    flags[index] = true;
  }
  return true;
}

const Node& Validator::resolve_dynamic_target(const Node& node) {
  for (const JsonSchemaResource* resource : dynamic_scope_) {
    if (!consume_steps(1 + node.dynamic_anchor.size() / bytes_per_step)) break;
    const auto anchor = graph_.dynamic_anchors.find({resource, node.dynamic_anchor});
    if (anchor != graph_.dynamic_anchors.end()) return *anchor->second;
  }
  return *node.dynamic_target;
}

}  // namespace mq::schema::json_schema
