#include <doctest/doctest.h>

#include "unit/schema/codec_fixture.h"

namespace mq::schema::json_validation_test {
namespace {

std::string get_error(const std::string& text) { return get_definition_error({SchemaType::json, text}); }

bool is_valid(const std::string& schema, std::string_view json) {
  return !CodecFixture(SchemaType::json, schema).decode_payload(json).starts_with("error: ");
}

TEST_CASE("json: text is compact, and numbers keep their spelling") {
  const std::string text = R"({ "type": "object",
      "properties": {"b": {"maximum": 1.50}, "a": {"title": "\u00e9"}} })";
  const SchemaPointer schema = require_value(parse_schema({SchemaType::json, text}));
  CHECK(schema->get_canonical_text() == R"({"type":"object","properties":{"b":{"maximum":1.50},"a":{"title":"é"}}})");
  CHECK(schema->get_normalized_text() == R"({"properties":{"a":{"title":"é"},"b":{"maximum":1.50}},"type":"object"})");
  CHECK(CodecFixture(SchemaType::json, text).convert_value("{\n\"a\": [123456789012345678901234567890, 1.10, 1E5]}") ==
        R"({"a":[123456789012345678901234567890,1.10,1E5]})");
}

TEST_CASE("json: an error names the field and the expected type") {
  CodecFixture codec(SchemaType::json, R"({"required": ["id"], "additionalProperties": false, "properties": {
    "id": {"type": "integer", "minimum": 1}, "color": {"enum": ["red", 2]},
    "items": {"items": {"anyOf": [{"properties": {"sku": {"type": "string"}}, "type": "object"}, {"type": "null"}]}}}})");
  CHECK(codec.encode_value(R"({"id":1,"items":[null,{"sku":5}]})") ==
        "error: field items[1].sku: expected string, got 5");
  CHECK(codec.encode_value(R"({"id":1,"items":[1]})") == "error: field items[0]: expected object or null, got 1");
  CHECK(codec.encode_value(R"({"id":0})") == "error: field id: expected a number >= 1, got 0");
  CHECK(codec.encode_value(R"({"color":"blue"})") == R"(error: field color: expected one of ["red",2], got "blue")");
  CHECK(codec.encode_value("{}") == "error: expected the required field 'id', got {}");
  CHECK(codec.encode_value(R"({"id":1,"x":2})") ==
        "error: field x: expected no value, since the schema forbids it, got 2");
  CHECK(codec.decode_payload(R"({"id":1} x)").starts_with("error: invalid JSON at line 1"));
}

TEST_CASE("json: a schema without $schema has the keywords of every draft") {
  CHECK_FALSE(is_valid(R"({"prefixItems": [{"type": "string"}]})", "[1]"));
  CHECK_FALSE(is_valid(R"({"items": [{"type": "string"}]})", "[1]"));
  CHECK_FALSE(is_valid(R"({"minimum": 1, "exclusiveMinimum": true})", "1"));
  CHECK_FALSE(is_valid(R"({"$ref": "#/$defs/a", "maximum": 0, "$defs": {"a": {}}})", "1"));
  CHECK_FALSE(is_valid(R"({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false})", R"({"b":1})"));
}

TEST_CASE("json: multipleOf is decimal") {
  CHECK(is_valid(R"({"multipleOf": 0.01})", "19.99"));
  CHECK_FALSE(is_valid(R"({"multipleOf": 0.01})", "19.991"));
  CHECK_FALSE(is_valid(R"({"multipleOf": 2})", "9007199254740993"));
}

TEST_CASE("json: patterns have ECMAScript's syntax") {
  const std::string email_schema = R"({"pattern": "^(?!\\.)(?!.*\\.\\.)[a-z.]+@\\u0078$"})";
  CHECK(is_valid(email_schema, R"("a.b@x")"));
  CHECK_FALSE(is_valid(email_schema, R"(".a@x")"));
  CHECK_FALSE(is_valid(email_schema, R"("a..b@x")"));
  CHECK(is_valid(R"({"pattern": "^(?<name>\\ud83d\\ude00)\\s[^]$"})", R"("😀\u00a0\n")"));
  CHECK_FALSE(is_valid(R"({"pattern": "^(a+)+$"})", '"' + std::string(100'000, 'a') + "b\""));
  const SchemaPointer schema = require_value(parse_schema({SchemaType::json, R"({"pattern": "(a)\\1"})"}));
  CHECK(schema->create_codec({}).error().message.starts_with("unsupported pattern"));
}

TEST_CASE("json: references resolve by name and by $id") {
  CodecFixture codec(
      SchemaType::json,
      R"({"$id": "https://example.test/a/root", "allOf": [{"$ref": "../number.json#limit"}, {"$ref": "urn:even"}]})",
      {{"https://example.test/number.json", R"({"$defs": {"a": {"$anchor": "limit", "maximum": 5}}})"},
       {"even.json", R"({"$id": "urn:even", "multipleOf": 2})"}});
  CHECK(codec.decode_payload("4") == "4");
  CHECK(codec.decode_payload("6").contains("<= 5"));
  CHECK(codec.decode_payload("3").contains("multiple of 2"));
}

TEST_CASE("json: $dynamicRef takes the outermost anchor") {
  const std::string schema = R"({"$id": "urn:root", "$ref": "urn:list", "$defs": {
    "item": {"$dynamicAnchor": "item", "type": "string"},
    "list": {"$id": "urn:list", "items": {"$dynamicRef": "#item"}, "$defs": {"item": {"$dynamicAnchor": "item"}}}}})";
  CHECK(is_valid(schema, R"(["a"])"));
  CHECK_FALSE(is_valid(schema, "[1]"));
}

TEST_CASE("json: invalid schemas are rejected") {
  CHECK(get_error(R"({"minLength": -1})") ==
        "invalid JSON Schema: expected a non-negative integer in minLength, got '-1'");
  for (const char* text : {"5", "{", R"({"type": "text"})", R"({"required": true})", R"({"properties": {"a": 1}})",
                           R"({"anyOf": []})", R"({"multipleOf": 0})", R"({"pattern": "("})", R"({"enum": 1})",
                           R"({"$schema": "http://json-schema.org/draft-03/schema#"})"})
    CHECK(get_error(text) != "");
  CHECK(get_error(R"({"$ref": "#/$defs/missing"})").contains("its target does not exist"));
  CHECK(get_error(R"({"$ref": "other.json"})").contains("no reference of that name"));
  CHECK(get_error(R"({"anyOf": [{"$ref": "#"}]})").contains("cycle"));
  CHECK(get_error(repeat_fragment(R"({"not":)", 1000)).contains("nested deeper"));
}

TEST_CASE("json: exponential and deep schemas reach a limit, also under not") {
  const auto make_chain = [](int length, int fan_out) {
    std::string text = R"({"not": {"$ref": "#/$defs/0"}, "$defs": {)";
    for (int index = 0; index < length; ++index) {
      const std::string reference = fmt::format(R"({{"$ref": "#/$defs/{}"}},)", index + 1);
      text += fmt::format(R"("{}": {{"allOf": [{} true]}},)", index, repeat_fragment(reference, fan_out));
    }
    return text + fmt::format(R"("{}": true}}}})", length);
  };
  CHECK(CodecFixture(SchemaType::json, make_chain(60, 2)).decode_payload("1").contains("exceeds the limit"));
  CHECK(CodecFixture(SchemaType::json, make_chain(5000, 1)).decode_payload("1").contains("exceeds the limit"));
}

TEST_CASE("json: CSV cells take the types of their properties") {
  CodecFixture codec(SchemaType::json, R"({"$ref": "#/$defs/row", "$defs": {"row": {"properties": {
    "id": {"type": "integer"}, "zip": {"type": "string"}, "paid": {"type": "boolean"}, "tags": {"type": "array"},
    "price": {"anyOf": [{"type": "number"}, {"type": "null"}]}}}}})");
  CHECK(codec.encode_value(R"({"id":"7","zip":"123","paid":"true","tags":"[1]","price":"1.50","x":"1"})",
                           InputStyle::csv) == R"({"id":7,"zip":"123","paid":true,"tags":[1],"price":1.50,"x":"1"})");
  CHECK(codec.encode_value(R"({"id":"","zip":"","price":""})", InputStyle::csv) == R"({"zip":"","price":null})");
  CHECK(codec.encode_value(R"({"id":"x"})", InputStyle::csv) == R"(error: field id: expected integer, got "x")");
}

}  // namespace
}  // namespace mq::schema::json_validation_test
