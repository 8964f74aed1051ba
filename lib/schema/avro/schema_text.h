#pragma once
#include <optional>
#include <string>

#include "schema/avro/node.h"

namespace mq::schema::avro {

enum class TextForm {
  canonical,   // That of Java's Schema.toString(), with the types of references as names.
  normalized,  // That of Confluent's normalize=true, which also sorts properties and aliases.
};

[[nodiscard]] std::string format_schema(const Graph& graph, TextForm form);
// Returns the canonical text with the types of references defined in it, unless they are nested too deeply.
[[nodiscard]] std::optional<std::string> format_resolved_schema(const Graph& graph);

}  // namespace mq::schema::avro
