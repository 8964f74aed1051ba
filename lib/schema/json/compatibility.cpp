#include "schema/json/compatibility.h"

#include <set>

#include "base/json.h"
#include "schema/json/shape_comparison.h"

namespace mq::schema {
namespace json_compatibility {
namespace {

// Lists the differences of a comparison. Those of a shared subschema are listed at its first path only.
struct ReasonCollector {
  static constexpr std::size_t max_reason_count = 100;

  std::vector<std::string> reasons;
  std::set<const Comparison*> visited_comparisons;
  std::string path;

  void add_reasons(const Comparison& comparison, int depth = 0) {
    if (depth == ShapeComparer::max_depth) {
      reasons.push_back(
          fmt::format("LIMIT_EXCEEDED at #/: an incompatible change is more than {} subschemas deep", depth));
      return;
    }
    if (!visited_comparisons.insert(&comparison).second) return;
    const std::size_t path_size = path.size();
    for (const Difference& difference : comparison.differences) {
      if (reasons.size() == max_reason_count) return;
      path += difference.path;
      if (difference.nested)
        add_reasons(*difference.nested, depth + 1);
      else
        reasons.push_back(fmt::format("{} at #{}: {}", difference.type, path.empty() ? "/" : escape_unprintable(path),
                                      difference.description));
      path.resize(path_size);
    }
  }
};

}  // namespace
}  // namespace json_compatibility

std::vector<std::string> find_json_incompatibilities(const JsonSchemaDocuments& reader,
                                                     const JsonSchemaDocuments& writer) {
  using json_compatibility::ShapeComparer;
  json_compatibility::ShapeLoader reader_shapes(reader);
  json_compatibility::ShapeLoader writer_shapes(writer);
  ShapeComparer comparer;
  const auto& comparison =
      comparer.compare_roots(reader_shapes.load_shape(reader.get_root()), writer_shapes.load_shape(writer.get_root()));
  if (!comparer.add_steps(0))
    return {fmt::format("LIMIT_EXCEEDED at #/: comparing the schemas takes more than {} steps or {} nested subschemas",
                        ShapeComparer::max_step_count, ShapeComparer::max_depth)};
  json_compatibility::ReasonCollector collector;
  collector.add_reasons(comparison);
  return std::move(collector.reasons);
}

}  // namespace mq::schema
