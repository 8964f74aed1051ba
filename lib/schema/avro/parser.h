#pragma once
#include <memory>

#include "schema/avro/node.h"
#include "schema/schema.h"

namespace mq::schema::avro {

// Each type stores its full name, so a long namespace would otherwise need quadratic memory.
inline constexpr std::size_t max_full_name_size = 1000;

[[nodiscard]] Result<std::unique_ptr<const Graph>> parse_graph(const SchemaDefinition& definition);

}  // namespace mq::schema::avro
