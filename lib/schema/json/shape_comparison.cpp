#include "schema/json/shape_comparison.h"

#include <algorithm>

#include "schema/json/values.h"

namespace mq::schema::json_compatibility {

const Comparison& ShapeComparer::compare_roots(const Shape& reader, const Shape& writer) {
  while (true) {
    const Comparison& comparison = compare_shapes(reader, writer);
    if (!std::exchange(has_false_assumption_, false) || !comparison.is_compatible() || !add_steps(comparisons_.size()))
      return comparison;
    // An assumption can only hide differences, so the incompatible results remain valid.
    std::erase_if(comparisons_, [](const auto& entry) { return entry.second.is_compatible(); });
  }
}

const Comparison& ShapeComparer::compare_shapes(const Shape& reader, const Shape& writer) {
  constexpr std::size_t steps_per_pair = 4;
  if (!add_steps(depth_ < max_depth ? steps_per_pair : max_step_count)) return skipped_comparison_;
  const auto [entry, is_new] = comparisons_.try_emplace({&reader, &writer});
  Comparison& comparison = entry->second;
  if (!is_new) {
    comparison.was_assumed_compatible |= comparison.is_in_progress;
    return comparison;
  }
  ShapePair pair{*this, reader, writer};
  ++depth_;
  apply_shape_rules(pair);
  --depth_;
  comparison.differences = std::move(pair.differences);
  comparison.is_in_progress = false;
  has_false_assumption_ |= comparison.was_assumed_compatible && !comparison.is_compatible();
  return comparison;
}

const std::vector<std::size_t>& ShapeComparer::get_value_ids(const Shape& shape) {
  const auto [entry, is_new] = value_ids_.try_emplace(&shape);
  std::vector<std::size_t>& ids = entry->second;
  const auto add_value = [&](const boost::json::value& value) {
    std::string key;
    json_schema::append_equality_key(value, key);
    ids.push_back(ids_by_equality_key_.try_emplace(std::move(key), ids_by_equality_key_.size()).first->second);
  };
  if (is_new) {
    if (shape.kind == ShapeKind::constant)
      add_value(*shape.find_keyword("const"));
    else if (const boost::json::array* values = shape.find_keyword("enum")->if_array())
      std::ranges::for_each(*values, add_value);
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
  }
  add_steps(ids.size() / 16);
  return ids;
}

bool ShapeComparer::matches_pattern(std::string_view pattern, std::string_view text) {
  constexpr std::size_t steps_per_compilation = 1000;
  const auto [entry, is_new] = patterns_.try_emplace(pattern);
  if (!add_steps((is_new ? steps_per_compilation : 1) + (pattern.size() * (text.size() + 1)) / 256)) return false;
  if (is_new)
    if (auto regex = json_schema::EcmaPattern::compile_pattern(pattern)) entry->second.emplace(std::move(*regex));
  return entry->second && entry->second->has_partial_match(text);
}

void ShapePair::add_difference(std::string path, std::string type, std::string description) {
  if (comparer.add_steps(4 + (path.size() + description.size()) / 32))
    differences.push_back({std::move(path), std::move(type), std::move(description)});
}

bool ShapePair::compare_subschemas(std::string path, const boost::json::value& reader_json,
                                   const boost::json::value& writer_json) {
  comparer.add_steps(path.size() / 32);
  const Comparison& nested =
      comparer.compare_shapes(reader.load_subschema(reader_json), writer.load_subschema(writer_json));
  if (!nested.is_compatible()) differences.push_back({std::move(path), "", "", &nested});
  return nested.is_compatible();
}

void ShapePair::compare_bound(std::string_view keyword, std::string_view type_prefix) {
  const boost::json::value* reader_bound = reader.find_keyword(keyword);
  const boost::json::value* writer_bound = writer.find_keyword(keyword);
  if (!reader_bound || !reader_bound->is_number()) return;
  const auto add_change = [&](std::string_view change, std::string_view writer_text) {
    add_difference(fmt::format("/{}", keyword), fmt::format("{}_{}", type_prefix, change),
                   fmt::format("{} is {} in the reader, and {} in the writer", keyword,
                               reader_bound->to_number<double>(), writer_text));
  };
  if (!writer_bound || !writer_bound->is_number()) return add_change("ADDED", "absent");
  const long double reader_number = json_schema::get_number(*reader_bound);
  const long double writer_number = json_schema::get_number(*writer_bound);
  const bool is_upper_bound = type_prefix.contains("MAX");
  if (is_upper_bound ? reader_number < writer_number : reader_number > writer_number)
    add_change(is_upper_bound ? "DECREASED" : "INCREASED", fmt::format("{}", writer_bound->to_number<double>()));
}

}  // namespace mq::schema::json_compatibility
