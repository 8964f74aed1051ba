#pragma once
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <memory>

#include "schema/protobuf/library.h"
#include "schema/schema.h"

namespace mq::schema::protobuf {

// A .proto file that is linked with its imports.
struct ProtoFile {
  std::unique_ptr<pb::DescriptorPool> pool;
  const pb::FileDescriptor* descriptor;
  pb::FileDescriptorProto syntax_tree;  // Its elements have the same indexes as those of `descriptor`.
};

[[nodiscard]] Result<ProtoFile> load_proto_file(const SchemaDefinition& definition);

}  // namespace mq::schema::protobuf
