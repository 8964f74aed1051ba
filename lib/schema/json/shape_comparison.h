#pragma once
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "schema/json/ecma_pattern.h"
#include "schema/json/shapes.h"

namespace mq::schema::json_compatibility {

struct Comparison;

// A change from the writer's schema to the reader's that is not compatible.
struct Difference {
  std::string path;  // Relative to the compared shapes, such as "/properties/id".
  std::string type;  // Confluent's name for the change. It is empty if `nested` is set.
  std::string description;
  const Comparison* nested = nullptr;
};

struct Comparison {
  std::vector<Difference> differences;
  bool is_in_progress = true;
  bool was_assumed_compatible = false;

  [[nodiscard]] bool is_compatible() const { return differences.empty(); }
};

// Compares each pair of shapes once. A pair that is being compared is assumed to be compatible where it recurs.
class ShapeComparer {
 public:
  static constexpr std::size_t max_step_count = 2'000'000;
  static constexpr int max_depth = 500;

  // Like compare_shapes(), but repeats the comparison until it rests on no false assumption.
  [[nodiscard]] const Comparison& compare_roots(const Shape& reader, const Shape& writer);
  [[nodiscard]] const Comparison& compare_shapes(const Shape& reader, const Shape& writer);

  // Returns false once a limit is exceeded. All results are then meaningless.
  bool add_steps(std::size_t count) { return (step_count_ += count) <= max_step_count; }
  // Returns the sorted identifiers of the values of an enum or a const. Equal values have equal identifiers.
  [[nodiscard]] const std::vector<std::size_t>& get_value_ids(const Shape& shape);
  [[nodiscard]] bool matches_pattern(std::string_view pattern, std::string_view text);

 private:
  std::map<std::pair<const Shape*, const Shape*>, Comparison> comparisons_;
  Comparison skipped_comparison_;
  bool has_false_assumption_ = false;
  std::size_t step_count_ = 0;
  int depth_ = 0;
  std::unordered_map<std::string, std::size_t> ids_by_equality_key_;
  std::unordered_map<const Shape*, std::vector<std::size_t>> value_ids_;
  std::map<std::string_view, std::optional<json_schema::EcmaPattern>> patterns_;
};

// One pair of shapes, and the differences that the rules have found in it.
struct ShapePair {
  ShapeComparer& comparer;
  const Shape& reader;
  const Shape& writer;
  std::vector<Difference> differences{};

  void add_difference(std::string path, std::string type, std::string description);
  // Adds the differences of two subschemas at `path`. Returns whether they are compatible.
  bool compare_subschemas(std::string path, const boost::json::value& reader_json,
                          const boost::json::value& writer_json);
  // Adds a difference if the reader has a stricter minimum or maximum. `type_prefix` is a name such as "MAX_LENGTH".
  void compare_bound(std::string_view keyword, std::string_view type_prefix);
};

// The rules for each pair.
void apply_shape_rules(ShapePair& pair);
void apply_object_rules(ShapePair& pair);
void apply_array_rules(ShapePair& pair);

}  // namespace mq::schema::json_compatibility
