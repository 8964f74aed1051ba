#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "record/records.h"
#include "schema/schema.h"

// Confluent's wire format, in which a record names its schema in a prefix of its key or value, or in a header.
namespace mq::schema {

using SchemaGuid = std::array<char, 16>;
using SchemaId = std::variant<std::int32_t, SchemaGuid>;

// Formats `guid` as a UUID with hyphens.
[[nodiscard]] std::string format_guid(const SchemaGuid& guid);
[[nodiscard]] std::optional<SchemaGuid> parse_guid(std::string_view text);
// Returns "id 7" or "GUID ...".
[[nodiscard]] std::string describe_schema_id(const SchemaId& id);

enum class RecordPart { key, value };

inline constexpr std::string_view key_schema_header = "__key_schema_id";
inline constexpr std::string_view value_schema_header = "__value_schema_id";

// The views point into the record.
struct FramedData {
  SchemaId schema_id;
  std::string_view after_id;                       // Begins with the message indexes if the schema is Protobuf.
  std::optional<std::string_view> header_payload;  // Set if the id is in a header. Otherwise it ends `after_id`.
};

// Finds the schema id of `part`, which must not be null. Fails with ErrorCode::not_found if it has none.
[[nodiscard]] Result<FramedData> parse_framed_data(const record::Record& record, RecordPart part);
// Returns the payload of `data`, and replaces the contents of `message_indexes`.
[[nodiscard]] Result<std::string_view> read_payload(const FramedData& data, SchemaType type,
                                                    MessageIndexes& message_indexes);
// Returns the bytes that precede each payload of the schema `id`.
[[nodiscard]] std::string make_payload_prefix(std::int32_t id, SchemaType type, const MessageIndexes& message_indexes);

}  // namespace mq::schema
