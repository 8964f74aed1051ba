#pragma once
#include <string>

#include "schema/protobuf/proto_file.h"

namespace mq::schema::protobuf {

// Prints `file` with full type names, and with sorted imports, options, fields, enum values and ranges.
[[nodiscard]] std::string print_normalized_file(const ProtoFile& file);

}  // namespace mq::schema::protobuf
