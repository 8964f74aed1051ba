#pragma once
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <string>

#include "schema/protobuf/library.h"

namespace mq::schema::protobuf {

// Prints `file` in the layout of Confluent's registry, and keeps the index of each message. `pool` must have built it.
[[nodiscard]] std::string print_file(const pb::FileDescriptorProto& file, const pb::DescriptorPool& pool);
// Returns the name of `option` as it is written, such as (a.b).c.
[[nodiscard]] std::string format_option_name(const pb::UninterpretedOption& option);

}  // namespace mq::schema::protobuf
