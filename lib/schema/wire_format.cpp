#include "schema/wire_format.h"

#include <boost/uuid/string_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <limits>
#include <utility>

namespace mq::schema {
namespace {

constexpr char id_magic = 0;
constexpr char guid_magic = 1;

// Parses a magic byte, and the id or GUID that follows it.
std::optional<FramedData> parse_id_prefix(std::string_view bytes) {
  if (bytes.size() > sizeof(std::int32_t) && bytes[0] == id_magic)
    return FramedData{load_big_endian<std::int32_t>(&bytes[1]), bytes.substr(1 + sizeof(std::int32_t))};
  SchemaGuid guid{};
  if (bytes.size() <= guid.size() || bytes[0] != guid_magic) return std::nullopt;
  bytes.copy(guid.data(), guid.size(), 1);
  return FramedData{guid, bytes.substr(1 + guid.size())};
}

bool take_message_index(const char*& cursor, const char* end, std::int64_t& value) {
  return record::take_varint(cursor, end, value) && value >= 0 && std::in_range<std::int32_t>(value);
}

}  // namespace

std::string format_guid(const SchemaGuid& guid) { return to_string(std::bit_cast<boost::uuids::uuid>(guid)); }

std::optional<SchemaGuid> parse_guid(std::string_view text) {
  try {
    return std::bit_cast<SchemaGuid>(boost::uuids::string_generator()(text.begin(), text.end()));
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::string describe_schema_id(const SchemaId& id) {
  if (const auto* number = std::get_if<std::int32_t>(&id)) return fmt::format("id {}", *number);
  return "GUID " + format_guid(std::get<SchemaGuid>(id));
}

Result<FramedData> parse_framed_data(const record::Record& record, RecordPart part) {
  const std::string_view bytes = part == RecordPart::key ? *record.key : *record.value;
  const std::string_view header_name = part == RecordPart::key ? key_schema_header : value_schema_header;
  record::NullableBytes header_value;
  for (const record::Header& header : record.headers)
    if (header.name == header_name) header_value = header.value;
  std::optional<FramedData> data = parse_id_prefix(header_value.value_or(bytes));
  if (!data && header_value) return make_error(ErrorCode::bad_input, "the header {} is not a schema id", header_name);
  if (!data) return make_error(ErrorCode::not_found, "it does not begin with a magic byte and a schema id");
  if (header_value) data->header_payload = bytes;
  return *data;
}

Result<std::string_view> read_payload(const FramedData& data, SchemaType type, MessageIndexes& message_indexes) {
  message_indexes.clear();
  const char* cursor = data.after_id.data();
  const char* const end = cursor + data.after_id.size();
  if (type == SchemaType::protobuf && (cursor != end || !data.header_payload)) {
    std::int64_t count = 0;
    if (!take_message_index(cursor, end, count) || count > max_schema_nesting)
      return make_error(ErrorCode::bad_input, "the count of Protobuf message indexes is invalid");
    for (std::int64_t index = 0; count > 0; --count) {
      if (!take_message_index(cursor, end, index))
        return make_error(ErrorCode::bad_input, "a Protobuf message index is invalid");
      message_indexes.push_back(static_cast<std::int32_t>(index));
    }
  }
  return data.header_payload.value_or(std::string_view(cursor, end));
}

std::string make_payload_prefix(std::int32_t id, SchemaType type, const MessageIndexes& message_indexes) {
  Buffer prefix;
  prefix.append_big_endian(id_magic);
  prefix.append_big_endian(id);
  const auto append_varint = [&](std::int64_t value) {
    char* const start = prefix.prepare_write(record::max_varint_size + 1);
    prefix.commit_write(static_cast<std::size_t>(record::put_varint(start, value) - start));
  };
  if (type == SchemaType::protobuf) {
    // The first message is written as an empty list.
    const bool is_first_message = message_indexes == MessageIndexes{0};
    append_varint(is_first_message ? 0 : std::ssize(message_indexes));
    if (!is_first_message)
      for (const std::int32_t index : message_indexes) append_varint(index);
  }
  return std::string(prefix.view());
}

}  // namespace mq::schema
