#pragma once
#include "schema/schema.h"

namespace mq::schema::json_schema {

[[nodiscard]] Result<SchemaPointer> parse_json_schema(const SchemaDefinition& definition);

}  // namespace mq::schema::json_schema
