#pragma once
#include <string>
#include <vector>

#include "schema/json/documents.h"

namespace mq::schema {

// Returns each change from `writer` to `reader` that Confluent's registry rejects under its strict policy, with
// Confluent's name for the change and its path.
[[nodiscard]] std::vector<std::string> find_json_incompatibilities(const JsonSchemaDocuments& reader,
                                                                   const JsonSchemaDocuments& writer);

}  // namespace mq::schema
