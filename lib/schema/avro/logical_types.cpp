#include "schema/avro/logical_types.h"

#include <fmt/core.h>

#include <cmath>

namespace mq::schema::avro {
namespace {

struct LogicalTypeRule {
  std::string_view name;
  Type type;
  LogicalType logical_type;
  int scale = 0;
  std::size_t size = 0;
};

constexpr std::array<LogicalTypeRule, 12> logical_type_rules{{
    {"big-decimal", Type::bytes, LogicalType::big_decimal},
    {"uuid", Type::fixed, LogicalType::uuid, 0, 16},
    {"duration", Type::fixed, LogicalType::duration, 0, 12},
    {"date", Type::int32, LogicalType::date},
    {"time-millis", Type::int32, LogicalType::time, 3},
    {"time-micros", Type::int64, LogicalType::time, 6},
    {"timestamp-millis", Type::int64, LogicalType::timestamp, 3},
    {"timestamp-micros", Type::int64, LogicalType::timestamp, 6},
    {"timestamp-nanos", Type::int64, LogicalType::timestamp, 9},
    {"local-timestamp-millis", Type::int64, LogicalType::local_timestamp, 3},
    {"local-timestamp-micros", Type::int64, LogicalType::local_timestamp, 6},
    {"local-timestamp-nanos", Type::int64, LogicalType::local_timestamp, 9},
}};

void resolve_decimal(Node& node) {
  const auto get_integer = [&](std::string_view key) -> std::int64_t {
    const boost::json::value* value = node.definition->if_contains(key);
    if (!value) return 0;
    return value->is_int64() ? value->get_int64() : -1;
  };
  const std::int64_t precision = get_integer("precision");
  const std::int64_t scale = get_integer("scale");
  if (precision <= 0 || precision > max_decimal_precision || scale < 0 || scale > precision) return;
  const bool fits_fixed = node.type == Type::fixed && node.size <= max_decimal_precision &&
                          static_cast<double>(precision) <= std::log10(2.0) * (8 * static_cast<double>(node.size) - 1);
  if (node.type != Type::bytes && !fits_fixed) return;
  node.logical_type = LogicalType::decimal;
  node.precision = static_cast<int>(precision);
  node.scale = static_cast<int>(scale);
}

}  // namespace

void resolve_logical_type(Node& node) {
  const boost::json::value* property = node.definition->if_contains("logicalType");
  if (!property || !property->is_string()) return;
  const std::string_view name = property->get_string();
  if (name == "decimal") resolve_decimal(node);
  for (const LogicalTypeRule& rule : logical_type_rules) {
    if (rule.name != name || rule.type != node.type || rule.size != node.size) continue;
    node.logical_type = rule.logical_type;
    node.scale = rule.scale;
  }
}

std::string describe_type(const Node& node) {
  if (node.logical_type == LogicalType::decimal) return fmt::format("decimal({},{})", node.precision, node.scale);
  if (node.logical_type != LogicalType::none) return std::string(node.definition->at("logicalType").get_string());
  if (node.type == Type::fixed) return fmt::format("fixed {} of {} bytes", node.full_name, node.size);
  if (is_named(node.type)) return fmt::format("{} {}", get_keyword(node.type), node.full_name);
  if (node.type != Type::union_type) return node.full_name;
  constexpr std::size_t max_listed_branches = 8;
  std::string text = "union [";
  for (std::size_t index = 0; index < node.branches.size() && index < max_listed_branches; ++index)
    text.append(index > 0 ? ", " : "").append(describe_type(*node.branches[index]));
  return text + (node.branches.size() > max_listed_branches ? ", ...]" : "]");
}

}  // namespace mq::schema::avro
