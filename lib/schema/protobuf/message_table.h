#pragma once
#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/result.h"
#include "schema/protobuf/library.h"

// What the encoder and the decoder need to know of each message, in a form that is quick to read.
namespace mq::schema::protobuf {

using FieldType = pb::FieldDescriptor::Type;

enum class WireType : std::uint8_t { varint, fixed64, length_delimited, start_group, end_group, fixed32 };

// The JSON form of a message.
enum class JsonForm { object, any, timestamp, duration, field_mask, value, single_field };

// The JSON member that holds, in base64, the fields that the schema does not declare.
inline constexpr std::string_view unknown_fields_key = "@unknown";

struct MessageTable;

struct FieldEntry {
  const pb::FieldDescriptor* descriptor;
  std::uint32_t number;
  FieldType type;
  WireType wire_type;  // Of one element.
  bool is_repeated;
  bool is_map;
  bool is_packed;
  bool is_required;
  bool has_presence;
  bool is_null_value;    // The type is google.protobuf.NullValue.
  int oneof_index;       // -1 outside a oneof.
  std::string json_key;  // Quoted, and followed by a colon.
  const MessageTable* message = nullptr;
};

struct MessageTable {
  const pb::Descriptor* descriptor;
  JsonForm form = JsonForm::object;
  std::vector<FieldEntry> fields;                                     // Sorted by number.
  std::unordered_map<std::string_view, std::size_t> indexes_by_name;  // Has both spellings of each name.
  std::vector<std::size_t> required_indexes;
};

class MessageTables {
 public:
  explicit MessageTables(const pb::DescriptorPool& pool) : pool_(pool) {}

  [[nodiscard]] const MessageTable& get_table(const pb::Descriptor& message);
  // Finds the message of a google.protobuf.Any. Returns null if the schema does not have it.
  [[nodiscard]] const MessageTable* find_table(std::string_view type_url);

 private:
  const pb::DescriptorPool& pool_;
  std::unordered_map<const pb::Descriptor*, MessageTable> tables_;
};

// The path of the field that caused an error. It is assembled as the error propagates.
class ErrorPath {
 public:
  [[nodiscard, gnu::cold]] std::unexpected<Error> prepend_name(std::string_view name, Error error);
  [[nodiscard, gnu::cold]] std::unexpected<Error> prepend_index(std::size_t index, Error error);
  // Adds the path to the message of `error`, and clears the path.
  [[nodiscard]] std::unexpected<Error> finish_error(const Error& error);

 private:
  std::string path_;
};

[[nodiscard]] Result<> check_value_depth(int depth);
[[nodiscard]] std::unexpected<Error> make_missing_field_error(const FieldEntry& field);
// Returns the type of one element of `field`, such as int32 or shop.Order, or "map".
[[nodiscard]] std::string describe_field_type(const pb::FieldDescriptor& field);
// Returns the default JSON name of the field `name`.
[[nodiscard]] std::string to_camel_case(std::string_view name);

}  // namespace mq::schema::protobuf
