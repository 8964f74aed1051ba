#pragma once
#include "schema/schema.h"

namespace mq::schema::protobuf {

[[nodiscard]] Result<SchemaPointer> parse_protobuf_schema(const SchemaDefinition& definition);

}  // namespace mq::schema::protobuf
