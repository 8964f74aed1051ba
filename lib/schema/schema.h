#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"

// Avro, Protobuf and JSON Schema behind one interface. Nothing here reads a file or uses the network. Invalid input
// fails with ErrorCode::bad_input.
namespace mq::schema {

enum class SchemaType { avro, protobuf, json };

// Returns the registry's name for `type`: AVRO, PROTOBUF or JSON.
[[nodiscard]] std::string_view get_type_name(SchemaType type);
[[nodiscard]] std::optional<SchemaType> parse_type_name(std::string_view name);

inline constexpr std::size_t max_schema_size = std::size_t{1} << 20;
inline constexpr int max_schema_nesting = 64;     // Levels of JSON or of braces in the text of a schema.
inline constexpr int max_value_nesting = 100;     // Levels in a record, which a recursive schema does not bound.
inline constexpr int max_reference_depth = 32;    // The length of a chain of references.
inline constexpr int max_reference_count = 1000;  // Direct and indirect references of one schema.

struct ReferencedSchema {
  std::string name;  // An Avro type's full name, a Protobuf import path, or the URI of a $ref.
  std::string text;
};

struct SchemaDefinition {
  SchemaType type = SchemaType::avro;
  std::string text;  // For Protobuf, a .proto file or a base64 FileDescriptorProto.
  // The direct and indirect references. Each follows those that it refers to.
  std::vector<ReferencedSchema> references;
};

// Selects a Protobuf message: its index in the file, then that of each nested message. The other types ignore it.
using MessageIndexes = std::vector<std::int32_t>;

enum class InputStyle {
  json,
  // A flat JSON object of strings, which are converted to the types of their fields. An empty string is null where the
  // field is nullable.
  csv,
};

// Converts between JSON and the payload of a record, which excludes the schema id and the message indexes. A codec
// keeps its schema alive. It is not thread-safe. After an error, `output` has its earlier size.
class Codec {
 public:
  virtual ~Codec() = default;
  // An error names the field and the expected type.
  [[nodiscard]] virtual Result<> encode_value(std::string_view json, InputStyle style, Buffer& output) = 0;
  // Appends one line of JSON without a newline, from which encode_value() restores the same value.
  [[nodiscard]] virtual Result<> decode_payload(std::string_view payload, Buffer& output) = 0;
  // Fails unless all of `payload` is one value of the schema.
  [[nodiscard]] virtual Result<> validate_payload(std::string_view payload) = 0;
  // Returns the full name of a Protobuf message other than the first of its file, and otherwise an empty string.
  [[nodiscard]] virtual std::string_view get_message_name() const { return {}; }
};

// A parsed schema. It is immutable, and may be shared between threads.
class Schema : public std::enable_shared_from_this<Schema> {
 public:
  virtual ~Schema() = default;
  [[nodiscard]] virtual SchemaType get_type() const = 0;
  // Fails for what only an already registered schema may have, such as an invalid Avro name or default.
  [[nodiscard]] virtual Result<> check_as_new() const { return {}; }
  // Returns the text that the registry stores and compares, which does not depend on the input's whitespace.
  [[nodiscard]] virtual std::string get_canonical_text() const = 0;
  // Like get_canonical_text(), but also independent of orders and spellings that have no meaning.
  [[nodiscard]] virtual std::string get_normalized_text() const = 0;
  // Returns the text for the registry's `format` parameter, such as "serialized", or nothing if it is unknown.
  [[nodiscard]] virtual std::optional<std::string> get_formatted_text(std::string_view /*format*/) const { return {}; }
  // Returns each reason why this schema cannot read data of `writer`, which must have the same SchemaType.
  [[nodiscard]] virtual std::vector<std::string> find_incompatibilities(const Schema& writer) const = 0;
  // Finds a Protobuf message by its full or unambiguous simple name.
  [[nodiscard]] virtual Result<MessageIndexes> find_message(std::string_view name) const;
  // Empty `message_indexes` select the first message.
  [[nodiscard]] virtual Result<std::unique_ptr<Codec>> create_codec(const MessageIndexes& message_indexes) const = 0;
};

using SchemaPointer = std::shared_ptr<const Schema>;

[[nodiscard]] Result<SchemaPointer> parse_schema(const SchemaDefinition& definition);

}  // namespace mq::schema
