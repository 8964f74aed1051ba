#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/parser.h"
#include "schema/schema.h"
#include "tools/registry_client.h"

namespace mq::tools {

// The schema that keys or values are encoded with.
struct WriterSchema {
  schema::SchemaPointer schema;
  schema::MessageIndexes message_indexes;
  std::optional<std::int32_t> id;  // Without an id, a payload has no prefix.

  // `message_name` selects a Protobuf message other than the first.
  [[nodiscard]] static Result<WriterSchema> make(schema::SchemaPointer schema, std::optional<std::int32_t> id,
                                                 const std::optional<std::string>& message_name);
  [[nodiscard]] static Result<WriterSchema> fetch_from_registry(RegistryClient& registry, const SubjectVersion& name,
                                                                const std::optional<std::string>& message_name);
};

struct WriterSchemas {
  std::optional<WriterSchema> key;
  std::optional<WriterSchema> value;
};

// Converts the JSON or CSV text of input records to their schemas' encoding. A null key or value stays null.
class RecordEncoder {
 public:
  [[nodiscard]] static Result<RecordEncoder> make(const WriterSchemas& schemas, const format::Format& format);

  [[nodiscard]] bool is_active() const { return key_.schema || value_.schema; }
  // Replaces the key and the value of `record` with views that are valid until the next call.
  [[nodiscard]] Result<> encode_record(format::ParsedRecord& record);

 private:
  struct MessageEncoder {
    std::unique_ptr<schema::Codec> codec;
    std::string prefix;
  };

  struct PartEncoder {
    std::string_view name;
    std::string_view id_header;
    std::optional<WriterSchema> schema;
    // The empty name has the message of `schema`.
    std::map<std::string, MessageEncoder, std::less<>> encoders_by_message_name;
    Buffer output;
  };

  [[nodiscard]] static Result<> open_part(PartEncoder& part, const std::optional<WriterSchema>& schema);
  [[nodiscard]] static Result<const MessageEncoder*> find_encoder(PartEncoder& part, std::string_view message_name);
  [[nodiscard]] Result<> encode_part(PartEncoder& part, record::NullableBytes& text, format::TextSyntax syntax,
                                     std::string_view message_name);
  [[nodiscard]] Result<> encode_string(schema::Codec& codec, std::string_view text, Buffer& output);

  PartEncoder key_{"key", schema::key_schema_header};
  PartEncoder value_{"value", schema::value_schema_header};
  format::Format format_;
  Buffer quoted_text_;
  std::vector<record::Header> headers_;
};

}  // namespace mq::tools
