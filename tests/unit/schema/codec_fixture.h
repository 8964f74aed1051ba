#pragma once
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/schema.h"
#include "support/require_value.h"

namespace mq::schema {

// The codec of a schema's first message. Each function returns its output, or "error: " and the message.
class CodecFixture {
 public:
  CodecFixture(SchemaType type, std::string text, std::vector<ReferencedSchema> references = {})
      : codec_(require_value(
            require_value(parse_schema({type, std::move(text), std::move(references)}))->create_codec({}))) {}

  std::string encode_value(std::string_view json, InputStyle style = InputStyle::json) {
    Buffer output;
    return format_result(codec_->encode_value(json, style, output), output);
  }

  std::string decode_payload(std::string_view payload) {
    Buffer output;
    const Result<> result = codec_->decode_payload(payload, output);
    MQ_CHECK(result.has_value() == codec_->validate_payload(payload).has_value());
    return format_result(result, output);
  }

  // Encodes `json` and decodes the payload.
  std::string convert_value(std::string_view json, InputStyle style = InputStyle::json) {
    const std::string payload = encode_value(json, style);
    return payload.starts_with("error: ") ? payload : decode_payload(payload);
  }

 private:
  static std::string format_result(const Result<>& result, const Buffer& output) {
    MQ_CHECK(result || output.empty());
    return result ? std::string(output.view()) : "error: " + result.error().message;
  }

  std::unique_ptr<Codec> codec_;
};

// Returns an empty string if `definition` is valid.
inline std::string get_definition_error(const SchemaDefinition& definition) {
  const Result<SchemaPointer> schema = parse_schema(definition);
  return schema ? "" : schema.error().message;
}

inline std::string repeat_fragment(std::string_view fragment, int count) {
  std::string text;
  for (int index = 0; index < count; ++index) text += fragment;
  return text;
}

}  // namespace mq::schema
