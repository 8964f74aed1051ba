#pragma once
#include <memory>

#include "schema/json/graph.h"
#include "schema/schema.h"

namespace mq::schema::json_schema {

// `schema` must own `graph`.
[[nodiscard]] std::unique_ptr<Codec> create_json_codec(SchemaPointer schema, const Graph& graph);

}  // namespace mq::schema::json_schema
