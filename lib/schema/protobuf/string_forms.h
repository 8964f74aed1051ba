#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "schema/protobuf/message_table.h"

// The well-known types that are strings in JSON: Timestamp, Duration and FieldMask.
namespace mq::schema::protobuf {

[[nodiscard]] inline bool is_string_form(JsonForm form) {
  return form == JsonForm::timestamp || form == JsonForm::duration || form == JsonForm::field_mask;
}
// Returns nothing if `payload` is malformed, is out of range or has unknown fields.
[[nodiscard]] std::optional<std::string> format_string_form(JsonForm form, std::string_view payload);
// Appends the payload for `text`. Returns false if `text` is invalid.
[[nodiscard]] bool encode_string_form(JsonForm form, std::string_view text, Buffer& output);

}  // namespace mq::schema::protobuf
