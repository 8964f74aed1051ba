#pragma once
#include <optional>
#include <span>
#include <string>

#include "schema/schema.h"

namespace mq::tools {

// Returns the type for the extension .avsc, .proto or .json.
[[nodiscard]] std::optional<schema::SchemaType> find_schema_file_type(const std::string& path);

// Reads UTF-8, or UTF-16 with a byte order mark. "-" is standard input. `type` overrides the extension.
[[nodiscard]] Result<schema::SchemaDefinition> read_schema_file(const std::string& path,
                                                                std::optional<schema::SchemaType> type = {});

// Parses the first of `paths`. The others are its references, each named by its path relative to the directory of the
// first, and each may refer to those after it.
[[nodiscard]] Result<schema::SchemaPointer> load_schema_files(std::span<const std::string> paths);

}  // namespace mq::tools
