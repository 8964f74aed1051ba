#pragma once
#include <boost/json/value.hpp>
#include <string_view>

#include "schema/json/graph.h"

namespace mq::schema::json_schema {

// Why a value is invalid. It is formatted late, since most violations are those of an alternative that is discarded.
struct Violation {
  enum class Kind {
    type,
    value_set,
    bound,
    multiple,
    length,
    pattern,
    item_count,
    unique_items,
    contains_count,
    property_count,
    missing_property,
    property_name,
    no_alternative,
    several_alternatives,
    negation,
  };

  Kind kind = Kind::type;
  const Node* node = nullptr;
  const boost::json::value* value = nullptr;
  std::size_t detail = 0;  // The expected TypeSet, or the index of the value set or of the bound.
  std::string_view property_name;
};

// Names the path of the invalid value in `root`, and what was expected.
[[nodiscard]] std::unexpected<Error> make_violation_error(const Violation& violation, const boost::json::value& root);

}  // namespace mq::schema::json_schema
