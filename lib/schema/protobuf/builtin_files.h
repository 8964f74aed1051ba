#pragma once
#include <google/protobuf/descriptor.h>

#include <optional>
#include <string>
#include <string_view>

#include "schema/protobuf/library.h"

// The files that a schema may import without a reference.
namespace mq::schema::protobuf {

// Finds a file of google/protobuf/. Returns null if libprotobuf has none at `path`.
[[nodiscard]] const pb::FileDescriptor* find_well_known_file(std::string_view path);
// Returns the text of a file of confluent/ or google/type/.
[[nodiscard]] std::optional<std::string> find_builtin_text(std::string_view path);

}  // namespace mq::schema::protobuf
