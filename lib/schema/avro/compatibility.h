#pragma once
#include <string>
#include <vector>

#include "schema/avro/node.h"

namespace mq::schema::avro {

// Returns why `reader` cannot read data of `writer`, by the rules and with the reason names of Java's
// SchemaCompatibility. A pair of types is reported once, at its first path in the reader.
[[nodiscard]] std::vector<std::string> find_resolution_errors(const Node& reader, const Node& writer);

}  // namespace mq::schema::avro
