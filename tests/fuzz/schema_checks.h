#pragma once
#include <string>
#include <vector>

#include "fuzz/target.h"
#include "schema/schema.h"

namespace mq::fuzz {

// Decoding must agree with validation, and its result must survive encoding and decoding.
inline void check_payload_round_trip(schema::Codec& codec, std::string_view payload) {
  Buffer json;
  const bool is_valid = codec.decode_payload(payload, json).has_value();
  MQ_CHECK(is_valid == codec.validate_payload(payload).has_value());
  if (!is_valid) return MQ_CHECK(json.empty());
  Buffer second_payload;
  Buffer second_json;
  require_value(codec.encode_value(json.view(), schema::InputStyle::json, second_payload));
  require_value(codec.decode_payload(second_payload.view(), second_json));
  MQ_CHECK(second_json.view() == json.view());
}

// The parts of `input` are a schema, a second schema that is also its reference "other", a payload and a JSON value.
inline void check_schema_input(schema::SchemaType type, std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  if (parts.size() < 4) return;
  const auto parse_text = [&](const std::string& text) {
    return schema::parse_schema({type, text, {{"other", parts[1]}}});
  };
  const auto result = parse_text(parts[0]);
  if (!result) return;
  const schema::Schema& schema = **result;
  const std::string canonical_text = schema.get_canonical_text();
  const std::string normalized_text = schema.get_normalized_text();
  const schema::SchemaPointer canonical_schema = require_value(parse_text(canonical_text));
  MQ_CHECK(canonical_schema->get_canonical_text() == canonical_text);
  MQ_CHECK(require_value(parse_text(normalized_text))->get_normalized_text() == normalized_text);
  MQ_CHECK(schema.find_incompatibilities(*canonical_schema).empty());
  if (const auto other_schema = parse_text(parts[1]))
    for (const std::string& reason : schema.find_incompatibilities(**other_schema)) MQ_CHECK(!reason.empty());

  const auto codec = schema.create_codec({});
  if (!codec) return;
  check_payload_round_trip(**codec, parts[2]);
  for (const schema::InputStyle style : {schema::InputStyle::json, schema::InputStyle::csv}) {
    Buffer payload;
    if (!(*codec)->encode_value(parts[3], style, payload)) continue;
    require_value((*codec)->validate_payload(payload.view()));
    check_payload_round_trip(**codec, payload.view());
  }
}

}  // namespace mq::fuzz
