// Fuzzes the Protobuf parser, printer, compatibility check and codec. See check_schema_input() for the input.
#include <utility>

#include "base/base64.h"
#include "fuzz/schema_checks.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  const std::string other_text = "message M { optional sint64 a = 1; } enum Other { A = 1; }";
  const std::vector<std::pair<std::string, std::string>> examples{
      {R"(syntax = "proto3"; package p; import "google/protobuf/any.proto"; import "google/protobuf/struct.proto";
          import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
          message M { uint64 a = 1; map<sint32, M> b = 2; oneof c { float d = 3; bytes e = 4; } repeated E f = 5;
            optional string g_h = 6; google.protobuf.Any i = 7; google.protobuf.Value j = 8; enum E { Z = 0; }
            google.protobuf.Timestamp k = 9; google.protobuf.Duration l = 10; })",
       R"({"a":"1","b":{"-1":{"e":"AA=="}},"d":1.5,"f":["Z",3],"gH":"é","i":{"@type":"/p.M","a":2},
           "j":{"x":[null,1,"s",true]},"k":"2024-05-01T12:00:00.5Z","l":"-1.5s","@unknown":"eAU="})"},
      {R"(package q; import "other"; option java_package = "a"; message M { required fixed32 a = 1 [default = 5];
            repeated group G = 2 { optional Other o = 1; } reserved 7 to 9; extensions 20 to max; }
          extend M { optional bool x = 20 [(y) = { a: 1 }]; } service S { rpc R (M) returns (stream M); })",
       R"({"a":"7","g":[{"o":"A"}]})"}};
  std::vector<std::string> seeds;
  for (const auto& [text, json] : examples) {
    const auto schema =
        require_value(schema::parse_schema({schema::SchemaType::protobuf, text, {{"other", other_text}}}));
    Buffer payload;
    require_value(require_value(schema->create_codec({}))->encode_value(json, schema::InputStyle::json, payload));
    const std::string descriptor = from_base64(schema->get_formatted_text("serialized").value()).value();
    for (const std::string& form : {text, '!' + descriptor})
      seeds.push_back(join_parts({form, other_text, std::string(payload.view()), json}));
  }
  return seeds;
}

// A first part that begins with ! is a binary descriptor, which mutates better than its base64.
void run_target(std::string_view input) {
  std::vector<std::string> parts = split_parts(input);
  if (input.starts_with('!')) parts[0] = to_base64(parts[0].substr(1));
  check_schema_input(schema::SchemaType::protobuf, join_parts(parts));
}

}  // namespace mq::fuzz
