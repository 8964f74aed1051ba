#include <doctest/doctest.h>

#include "schema/protobuf/wire.h"
#include "unit/schema/codec_fixture.h"

namespace mq::schema::protobuf_codec_test {
namespace {

CodecFixture create_order_codec() {
  return {SchemaType::protobuf, R"(syntax = "proto3"; package shop;
    import "google/protobuf/any.proto"; import "google/protobuf/duration.proto";
    import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
    message Order {
      int64 order_id = 1; string note = 2; repeated Order parts = 3; optional int32 count = 4; bool paid = 5;
      Color color = 6; oneof payment { string card = 7; double cash = 8; } map<bool, bytes> blobs = 9;
      google.protobuf.Timestamp time = 10; google.protobuf.Duration age = 11; google.protobuf.Any extra = 12;
      google.protobuf.StringValue label = 13; repeated sint32 deltas = 14; }
    enum Color { RED = 0; BLUE = 1; })"};
}

TEST_CASE("protobuf: JSON has the canonical form") {
  CodecFixture codec = create_order_codec();
  CHECK(codec.encode_value(R"({"order_id":150,"deltas":[-1,1e2]})") == "\x08\x96\x01\x72\x03\x01\xc8\x01");
  CHECK(codec.convert_value(R"({"count":0,"paid":false,"note":null,"orderId":-9223372036854775808,"color":7})") ==
        R"({"orderId":"-9223372036854775808","count":0,"color":7})");
  CHECK(codec.convert_value(R"({"time":"1970-01-01T01:00:00.5+01:00","age":"-0.25s","label":""})") ==
        R"({"time":"1970-01-01T00:00:00.500Z","age":"-0.250s","label":""})");
  CHECK(codec.convert_value(R"({"extra":{"note":"a","@type":"x/shop.Order"}})") ==
        R"({"extra":{"@type":"x/shop.Order","note":"a"}})");
}

TEST_CASE("protobuf: unknown fields and unknown Any types survive") {
  CodecFixture codec = create_order_codec();
  const std::string payload = "\x62\x09\x0a\x03x/Y\x12\x02\x08\x01\x78\x05";
  const std::string json = R"({"extra":{"@type":"x/Y","@unknown":"CAE="},"@unknown":"eAU="})";
  CHECK(codec.decode_payload(payload) == json);
  CHECK(codec.encode_value(json) == payload);
  CHECK(codec.encode_value(R"({"@unknown":"CAE="})").contains("fields that the schema does not declare"));
}

TEST_CASE("protobuf: an input error names the field and the type") {
  CodecFixture codec = create_order_codec();
  CHECK(codec.encode_value(R"({"parts":[{},{"note":5}]})") == "error: field parts[1].note: expected string, got 5");
  CHECK(codec.encode_value(R"({"count":2147483648})") == "error: field count: expected int32, got 2147483648");
  CHECK(codec.encode_value(R"({"count":1.5})") == "error: field count: expected int32, got 1.5");
  CHECK(codec.encode_value(R"({"color":"GREEN"})") ==
        "error: field color: expected shop.Color, got the string 'GREEN'");
  CHECK(codec.encode_value(R"({"notes":""})") ==
        "error: field notes: shop.Order has no such field; did you mean 'note'?");
  CHECK(codec.encode_value("[]") == "error: expected shop.Order, got an array");
  CHECK(codec.encode_value(R"({"card":"","cash":1})").contains("oneof 'payment'"));
  CHECK(codec.encode_value(R"({"orderId":1,"order_id":2})").contains("given twice"));
  CHECK(codec.encode_value(R"({"time":"2023-02-29T00:00:00Z"})").contains("expected google.protobuf.Timestamp"));
  CHECK(codec.encode_value(R"({"age":"1.-5s"})").contains("expected google.protobuf.Duration"));
  CHECK(codec.encode_value(R"({"extra":{"@type":"x/Y","a":1}})").contains("is not a message of the schema"));
  for (const char* json : {"", "{", "{} {}", R"({"count":01})", R"({"note":"a",})"})
    CHECK(codec.encode_value(json).starts_with("error: "));
}

TEST_CASE("protobuf: an invalid payload is rejected") {
  CodecFixture codec = create_order_codec();
  CHECK(codec.decode_payload("\x1a\x02\x10\x01") == "error: field parts[0].note: expected string, got wire type 0");
  CHECK(codec.decode_payload("\x12\x01\xff") == "error: field note: expected string, but the bytes are not UTF-8");
  CHECK(codec
            .decode_payload("\x12\x05"
                            "abc")
            .contains("truncated"));
  CHECK(codec.decode_payload("\x72\x01\x80").contains("truncated"));
  CHECK(codec.decode_payload(std::string(100'000, '\x7b')).contains("malformed"));  // Nested unknown groups.
}

TEST_CASE("protobuf: the nesting limit is the same in both directions") {
  CodecFixture codec = create_order_codec();
  const auto make_json = [](int depth) {
    return repeat_fragment(R"({"parts":[)", depth - 1) + "{}" + repeat_fragment("]}", depth - 1);
  };
  CHECK(codec.convert_value(make_json(max_value_nesting)) == make_json(max_value_nesting));
  CHECK(codec.encode_value(make_json(max_value_nesting + 1)).contains("nested deeper"));
  Buffer payload;
  protobuf::write_bytes_field(payload, 3, codec.encode_value(make_json(max_value_nesting)));
  CHECK(codec.decode_payload(payload.view()).contains("nested deeper"));
}

TEST_CASE("protobuf: proto2 has groups and required fields") {
  CodecFixture codec(SchemaType::protobuf, "message M { repeated group Item = 1 { required int32 id = 2; } }");
  CHECK(codec.encode_value(R"({"item":[{"id":7}]})") == "\x0b\x10\x07\x0c");
  CHECK(codec.decode_payload("\x0b\x10\x07\x0c") == R"({"item":[{"id":7}]})");
  const std::string expected_error = "error: field item[0]: the required field 'id' of type int32 is missing";
  CHECK(codec.encode_value(R"({"item":[{}]})") == expected_error);
  CHECK(codec.decode_payload("\x0b\x0c") == expected_error);
}

TEST_CASE("protobuf: CSV cells take the types of their fields") {
  CodecFixture codec = create_order_codec();
  CHECK(codec.convert_value(R"({"order_id":"7","note":"12","count":"","paid":"true","color":"BLUE","card":"",
                                "cash":"1.5","age":"2s","label":"x","deltas":"[1,2]"})",
                            InputStyle::csv) ==
        R"({"orderId":"7","note":"12","paid":true,"color":"BLUE","cash":1.5,"age":"2s","label":"x","deltas":[1,2]})");
  CHECK(codec.encode_value(R"({"paid":"yes"})", InputStyle::csv) ==
        "error: field paid: expected bool, got the string 'yes'");
}

}  // namespace
}  // namespace mq::schema::protobuf_codec_test
