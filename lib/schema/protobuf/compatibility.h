#pragma once
#include <google/protobuf/descriptor.h>

#include <string>
#include <vector>

#include "schema/protobuf/library.h"

namespace mq::schema::protobuf {

// Applies the rules of Confluent's registry. Each reason begins with Confluent's name for the difference.
[[nodiscard]] std::vector<std::string> find_file_incompatibilities(const pb::FileDescriptor& reader,
                                                                   const pb::FileDescriptor& writer);

}  // namespace mq::schema::protobuf
