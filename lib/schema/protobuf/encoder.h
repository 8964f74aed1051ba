#pragma once
#include <deque>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "format/json_document.h"
#include "schema/protobuf/message_table.h"
#include "schema/schema.h"

namespace mq::schema::protobuf {

// Converts proto3 JSON to the wire format, without building a message. Fields are written in the order of the input.
class Encoder {
 public:
  explicit Encoder(MessageTables& tables) : tables_(tables) {}

  // After an error, `output` may have a partial value.
  [[nodiscard]] Result<> encode_value(const MessageTable& table, std::string_view json, InputStyle style,
                                      Buffer& output);

 private:
  using Value = format::ondemand::value;
  enum class ObjectSource { json, csv, any };

  template <class Visit>
  Result<> visit_text(std::string_view json, Visit visit);
  Result<> write_message(const MessageTable& table, Value& value, int depth);
  Result<> write_object(const MessageTable& table, Value& object, ObjectSource source, int depth);
  Result<> mark_field_present(const MessageTable& table, std::size_t index, std::size_t flags_start);
  Result<> write_unknown_fields(Value& value, const MessageTable* table);
  Result<> write_any(const MessageTable& table, Value& value, int depth);
  Result<> write_csv_cell(const FieldEntry& field, std::string_view text, int depth);
  Result<> write_field(const FieldEntry& field, Value& value, int depth);
  Result<> write_map(const FieldEntry& field, Value& object, int depth);
  Result<> write_array(const FieldEntry& field, Value& array, int depth);
  Result<> write_element(const FieldEntry& field, Value& value, int depth);

  MessageTables& tables_;
  Buffer* output_ = nullptr;
  // The input, then the JSON of each Any or CSV cell that is being written.
  std::deque<format::JsonDocument> documents_;
  std::size_t open_document_count_ = 0;
  std::vector<char> presence_flags_;  // A stack with a flag for each field and oneof of each open message.
  ErrorPath error_path_;
};

}  // namespace mq::schema::protobuf
