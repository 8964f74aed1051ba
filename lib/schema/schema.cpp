#include "schema/schema.h"

#include <array>
#include <utility>

#include "schema/avro/avro_schema.h"
#include "schema/json/json_schema.h"
#include "schema/protobuf/protobuf_schema.h"

namespace mq::schema {
namespace {

constexpr std::array<std::string_view, 3> type_names{"AVRO", "PROTOBUF", "JSON"};

}  // namespace

std::string_view get_type_name(SchemaType type) { return type_names[std::to_underlying(type)]; }

std::optional<SchemaType> parse_type_name(std::string_view name) {
  for (const SchemaType type : {SchemaType::avro, SchemaType::protobuf, SchemaType::json})
    if (name == get_type_name(type)) return type;
  return std::nullopt;
}

Result<MessageIndexes> Schema::find_message(std::string_view name) const {
  return make_error(ErrorCode::bad_input, "cannot select the message '{}': only a Protobuf schema has messages", name);
}

Result<SchemaPointer> parse_schema(const SchemaDefinition& definition) {
  if (definition.text.size() > max_schema_size)
    return make_error(ErrorCode::bad_input, "the schema has {} bytes, above the limit of {}", definition.text.size(),
                      max_schema_size);
  switch (definition.type) {
    case SchemaType::avro:
      return avro::parse_avro_schema(definition);

    case SchemaType::protobuf:
      return protobuf::parse_protobuf_schema(definition);

    case SchemaType::json:
      return json_schema::parse_json_schema(definition);
  }
  std::unreachable();
}

}  // namespace mq::schema
