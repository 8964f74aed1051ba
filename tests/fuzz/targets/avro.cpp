// An input is two Avro schemas, and values of the first. Each value is tried as JSON, as CSV cells and as a payload.
#include <tuple>

#include "fuzz/target.h"
#include "schema/schema.h"

namespace mq::fuzz {
namespace {

using schema::InputStyle;

Result<schema::SchemaPointer> parse_avro(const std::string& text) {
  return schema::parse_schema({schema::SchemaType::avro, text, {}});
}

void check_payload(schema::Codec& codec, std::string_view payload) {
  Buffer json;
  const bool is_valid = codec.decode_payload(payload, json).has_value();
  MQ_CHECK(codec.validate_payload(payload).has_value() == is_valid);
  MQ_CHECK(json.empty() != is_valid);
  if (!is_valid) return;
  // A value has several encodings, so the JSON is compared.
  Buffer second_payload;
  Buffer second_json;
  require_value(codec.encode_value(json.view(), InputStyle::json, second_payload));
  const Result<> result = codec.decode_payload(second_payload.view(), second_json);
  MQ_CHECK(result ? second_json.view() == json.view() : result.error().message.contains("limit"));
}

void check_schema_texts(const schema::Schema& original) {
  const schema::SchemaPointer canonical = require_value(parse_avro(original.get_canonical_text()));
  MQ_CHECK(canonical->get_canonical_text() == original.get_canonical_text());
  MQ_CHECK(require_value(parse_avro(original.get_normalized_text()))->get_normalized_text() ==
           original.get_normalized_text());
  MQ_CHECK(canonical->find_incompatibilities(original) == original.find_incompatibilities(original));
}

}  // namespace

std::vector<std::string> get_seeds() {
  const std::pair<std::string, std::string> examples[] = {
      {R"({"type":"record","name":"a.R","aliases":["S"],"x":[1.5],"fields":[{"name":"a","type":"long","aliases":["z"]},
           {"name":"b","type":["null","R"],"default":null},{"name":"c","type":"float","default":"NaN"}]})",
       R"({"b":{"a":2,"c":0.5},"a":-9223372036854775808})"},
      {R"({"type":"array","items":["null","int","double","bytes","boolean",{"type":"map","values":"string"},
           {"type":"enum","name":"E","symbols":["A","B"],"default":"A"}]})",
       R"([null,1,2.5,"\u00ff",true,{"k":"é"},{"E":"B"},{"map":{"int":""}}])"},
      {R"({"type":"array","items":[{"type":"bytes","logicalType":"decimal","precision":30,"scale":2},
           {"type":"fixed","name":"D","size":12,"logicalType":"duration"},{"type":"int","logicalType":"date"}]})",
       R"(["-1234567890123456789012.50",{"days":1},"2024-05-01"])"},
      {R"({"type":"map","values":[{"type":"bytes","logicalType":"big-decimal"},{"type":"long","logicalType":"timestamp-nanos"},
           {"type":"fixed","name":"U","size":16,"logicalType":"uuid"}]})",
       R"({"a":"1.50","b":"2024-05-01T12:00:00.5+02:00","c":"30313233-3435-3637-3839-616263646566"})"},
  };
  std::vector<std::string> seeds;
  for (const auto& [text, json] : examples) {
    Buffer payload;
    require_value(require_value(require_value(parse_avro(text))->create_codec({}))
                      ->encode_value(json, InputStyle::json, payload));
    const std::string bytes(payload.view());
    seeds.push_back(join_parts({text, text, json, bytes}));
    seeds.push_back(join_parts({text, "", json, json, json, bytes, bytes, bytes, bytes, bytes, bytes}));
  }
  return seeds;
}

void run_target(std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  if (parts.size() < 2) return;
  const auto schema = parse_avro(parts[0]);
  if (!schema) return;
  check_schema_texts(**schema);
  if (const auto other = parse_avro(parts[1])) {
    std::ignore = (*schema)->find_incompatibilities(**other);
    std::ignore = (*other)->find_incompatibilities(**schema);
  }
  const auto codec = require_value((*schema)->create_codec({}));
  for (std::size_t index = 2; index < parts.size(); ++index) {
    check_payload(*codec, parts[index]);
    for (const InputStyle style : {InputStyle::json, InputStyle::csv}) {
      Buffer payload;
      if (codec->encode_value(parts[index], style, payload))
        check_payload(*codec, payload.view());
      else
        MQ_CHECK(payload.empty());
    }
  }
}

}  // namespace mq::fuzz
