#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/protobuf/message_table.h"
#include "schema/protobuf/wire.h"

namespace mq::schema::protobuf {

// Converts the wire format to canonical proto3 JSON, without building a message.
class Decoder {
 public:
  explicit Decoder(MessageTables& tables) : tables_(tables) {}

  // After an error, `output` may have a partial value.
  [[nodiscard]] Result<> decode_payload(const MessageTable& table, std::string_view payload, Buffer& output);

 private:
  // A field on the wire. An unknown one has the index after the last field, and its `bytes` include the tag.
  struct Occurrence {
    std::size_t field_index;
    std::size_t sequence;
    WireField wire;
  };
  // Indexes of `occurrences_`.
  struct Range {
    std::size_t begin;
    std::size_t end;
    [[nodiscard]] bool is_empty() const { return begin == end; }
  };

  Result<Range> scan_message(const MessageTable& table, Range parts, int depth);
  Result<> remove_replaced_oneof_fields(const MessageTable& table, std::size_t begin, int depth);
  [[nodiscard]] Range find_field(Range fields, std::size_t field_index) const;
  [[nodiscard]] WireField get_last_value(Range values) const;
  Result<> write_message(const MessageTable& table, Range parts, int depth);
  Result<> write_well_known_type(const MessageTable& table, Range fields, int depth);
  Result<> write_string_form(const MessageTable& table, Range parts);
  Result<> write_any(Range fields, int depth);
  Result<> write_members(const MessageTable& table, Range fields, int depth);
  void write_unknown_fields(Range values);
  Result<> write_field(const FieldEntry& field, Range values, int depth);
  Result<> write_element(const FieldEntry& field, Range values, int depth);
  Result<> write_packed_elements(const FieldEntry& field, std::string_view bytes);
  Result<> write_map_entry(const MessageTable& table, Range parts, int depth);
  Result<> write_scalar(const FieldEntry& field, const WireField& value);
  void write_enum(const FieldEntry& field, std::int32_t number);
  // Each member and element is followed by a comma, the last of which this replaces.
  void close_container(char bracket);

  MessageTables& tables_;
  Buffer* output_ = nullptr;
  std::vector<Occurrence> occurrences_;  // A stack with the fields of each message that is being written.
  ErrorPath error_path_;
};

}  // namespace mq::schema::protobuf
