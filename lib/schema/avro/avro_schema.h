#pragma once
#include "schema/schema.h"

namespace mq::schema::avro {

[[nodiscard]] Result<SchemaPointer> parse_avro_schema(const SchemaDefinition& definition);

}  // namespace mq::schema::avro
