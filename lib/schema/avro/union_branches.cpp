#include "schema/avro/union_branches.h"

namespace mq::schema::avro {
namespace {

struct AcceptedKinds {
  JsonKind preferred;  // The kind that the decoder normally writes.
  std::vector<JsonKind> fallback{};
};

AcceptedKinds get_accepted_kinds(const Node& node) {
  using enum JsonKind;
  if (node.logical_type == LogicalType::duration) return {object, {string}};
  if (node.logical_type != LogicalType::none && node.logical_type != LogicalType::uuid)
    return {string, {integer, fractional}};
  switch (node.type) {
    case Type::null:
      return {null};
    case Type::boolean:
      return {boolean};
    case Type::int32:
    case Type::int64:
      return {integer, {fractional}};
    case Type::float32:
    case Type::float64:
      return {fractional, {integer, string}};
    case Type::array:
      return {array};
    case Type::record:
    case Type::map:
      return {object};
    default:
      return {string};
  }
}

}  // namespace

void index_union_branches(Node& node) {
  node.candidates.resize(json_kind_count);
  std::unordered_map<std::string_view, int> simple_name_counts;
  for (const Node* branch : node.branches) ++simple_name_counts[branch->name.simple_name];
  for (std::uint32_t index = 0; index < node.branches.size(); ++index) {
    const Node& branch = *node.branches[index];
    if (is_named(branch.type) && simple_name_counts[branch.name.simple_name] == 1)
      node.member_indexes.emplace(branch.name.simple_name, index);
    const AcceptedKinds kinds = get_accepted_kinds(branch);
    node.candidates[std::to_underlying(kinds.preferred)].preferred.push_back(index);
    for (const JsonKind kind : kinds.fallback) node.candidates[std::to_underlying(kind)].fallback.push_back(index);
  }
  for (BranchCandidates& candidates : node.candidates)
    if (candidates.preferred.empty()) candidates.preferred.swap(candidates.fallback);
}

}  // namespace mq::schema::avro
