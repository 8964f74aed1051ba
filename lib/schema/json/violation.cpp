#include "schema/json/violation.h"

#include <optional>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "schema/field_error.h"
#include "schema/json_tree.h"

namespace mq::schema::json_schema {
namespace {

std::optional<std::string> find_value_path(const boost::json::value& parent, const boost::json::value* value) {
  if (&parent == value) return "";
  if (parent.is_object())
    for (const auto& member : parent.get_object())
      if (const auto path = find_value_path(member.value(), value))
        return fmt::format(".{}{}", std::string_view(member.key()), *path);
  if (parent.is_array())
    for (std::size_t index = 0; index < parent.get_array().size(); ++index)
      if (const auto path = find_value_path(parent.get_array()[index], value))
        return fmt::format("[{}]{}", index, *path);
  return std::nullopt;
}

std::string format_value(const boost::json::value& value) {
  constexpr std::size_t max_size = 80;
  if (value.is_double()) return fmt::format("{}", value.get_double());
  const std::string text = serialize_json_tree(value);
  return escape_unprintable(text.size() > max_size ? text.substr(0, max_size) + "..." : text);
}

std::string describe_types(TypeSet types) {
  std::string text;
  for (std::size_t index = 0; index < json_type_names.size(); ++index)
    if (types >> index & 1) text.append(text.empty() ? "" : " or ").append(json_type_names[index]);
  return text;
}

std::string describe_size(const SizeRange& range, std::string_view unit) {
  if (range.max_size == SizeRange().max_size) return fmt::format("at least {} {}", range.min_size, unit);
  if (range.min_size == 0) return fmt::format("at most {} {}", range.max_size, unit);
  return fmt::format("{} to {} {}", range.min_size, range.max_size, unit);
}

std::string describe_expectation(const Violation& violation) {
  using enum Violation::Kind;
  const Node& node = *violation.node;
  switch (violation.kind) {
    case type:
      return violation.detail == 0 ? "no value, since the schema forbids it" : describe_types(violation.detail);
    case value_set: {
      const ValueSet& values = node.value_sets[violation.detail];
      return (values.is_constant ? "" : "one of ") + format_value(*values.source);
    }
    case bound: {
      const auto& [limit, is_minimum, is_exclusive] = node.bounds[violation.detail];
      return fmt::format("a number {}{} {}", is_minimum ? '>' : '<', is_exclusive ? "" : "=", format_value(*limit));
    }
    case multiple:
      return "a multiple of " + format_value(*node.multiple_of);
    case length:
      return describe_size(node.length, "characters");
    case pattern:
      return "a match of the pattern " + quote(node.pattern->get_text());
    case item_count:
      return describe_size(node.item_count, "items");
    case unique_items:
      return "unique items";
    case contains_count:
      return describe_size(node.contains_count, "items that match 'contains'");
    case property_count:
      return describe_size(node.property_count, "properties");
    case missing_property:
      return "the required field " + quote(violation.property_name);
    case property_name:
      return "names that match 'propertyNames', unlike " + quote(violation.property_name);
    case no_alternative:
      return "a value that matches an alternative of 'anyOf' or 'oneOf'";
    case several_alternatives:
      return "a value that matches only one alternative of 'oneOf'";
    case negation:
      return "a value that does not match 'not'";
  }
  std::unreachable();
}

}  // namespace

std::unexpected<Error> make_violation_error(const Violation& violation, const boost::json::value& root) {
  return make_field_error(
      find_value_path(root, violation.value).value_or(""),
      fmt::format("expected {}, got {}", describe_expectation(violation), format_value(*violation.value)));
}

}  // namespace mq::schema::json_schema
