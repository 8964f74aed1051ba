#include <doctest/doctest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "unit/schema/avro_fixture.h"

namespace mq::schema::avro_test {
namespace {

using namespace std::string_view_literals;

// Returns the JSON of `payload`, or the error message. Validation must agree.
std::string decode_avro(const std::string& schema, std::string_view payload) {
  const auto codec = require_value(require_value(parse_avro(schema))->create_codec({}));
  Buffer output;
  output.append("#");
  const Result<> result = codec->decode_payload(payload, output);
  CHECK(codec->validate_payload(payload).has_value() == result.has_value());
  CHECK((result || output.view() == "#"));
  return result ? std::string(output.view().substr(1)) : result.error().message;
}

// Encodes and decodes `input`, and returns the JSON or the error message. The JSON must restore the payload.
std::string reencode_avro(const std::string& schema, std::string_view input, InputStyle style = InputStyle::json) {
  const auto codec = require_value(require_value(parse_avro(schema))->create_codec({}));
  Buffer payload;
  if (const Result<> result = codec->encode_value(input, style, payload); !result) {
    CHECK(payload.empty());
    return result.error().message;
  }
  const std::string json = decode_avro(schema, payload.view());
  Buffer second_payload;
  CHECK(codec->encode_value(json, InputStyle::json, second_payload));
  CHECK(second_payload.view() == payload.view());
  return json;
}

std::string make_logical_type(std::string_view type, std::string_view logical_type, std::string_view attributes = "") {
  return fmt::format(R"({{"type":"{}","logicalType":"{}"{}}})", type, logical_type, attributes);
}

struct Conversion {
  std::string_view input;
  std::string_view output;  // Empty if the input is rejected.
};

void check_conversions(const std::string& schema, std::initializer_list<Conversion> conversions) {
  for (const Conversion& conversion : conversions) {
    const std::string output = reencode_avro(schema, conversion.input);
    INFO(schema, " ", conversion.input, " ", output);
    CHECK((conversion.output.empty() ? output.starts_with("expected ") : output == conversion.output));
  }
}

TEST_CASE("Avro numbers do not overflow, and integers are not rounded") {
  check_conversions(R"("int")",
                    {{"-2147483648", "-2147483648"}, {"2147483648", ""}, {"1.0", "1"}, {"1.5", ""}, {R"("1")", ""}});
  check_conversions(R"("long")", {{"9223372036854775807", "9223372036854775807"},
                                  {"9223372036854775808", ""},
                                  {"1e+17", "100000000000000000"},
                                  {"1e4000000000", ""}});
  check_conversions(R"("float")", {{"0.1", "0.1"},
                                   {"-0", "-0.0"},
                                   {"1e39", ""},
                                   {"1e-60", ""},
                                   {"16777217", ""},
                                   {"16777216", "16777216.0"},
                                   {R"("NaN")", R"("NaN")"},
                                   {R"("1.5")", ""},
                                   {"null", ""}});
  check_conversions(R"("double")", {{"5e-324", "5e-324"},
                                    {"9007199254740993", ""},
                                    {"100000000000000000000000", "1e+23"},
                                    {R"("-Infinity")", R"("-Infinity")"}});
}

TEST_CASE("Avro decimals are exact") {
  check_conversions(make_logical_type("bytes", "decimal", R"(,"precision":4,"scale":2)"),
                    {{"12.3", R"("12.30")"},
                     {R"("-0.010")", R"("-0.01")"},
                     {R"("\u0004\u00d2")", R"("12.34")"},
                     {"0.001", ""},
                     {"100", ""},
                     {R"("1,5")", ""},
                     {R"("\u007f\u0000")", ""},
                     {"null", ""}});
  check_conversions(make_logical_type("fixed", "decimal", R"(,"name":"D","size":16,"precision":38)"),
                    {{"-1", R"("-1")"}, {"-9e37", R"("-90000000000000000000000000000000000000")"}, {"1e38", ""}});
  check_conversions(
      make_logical_type("bytes", "big-decimal"),
      {{"1.50", R"("1.50")"}, {"15e3", R"("15e3")"}, {"-1e-2000000000", R"("-1e-2000000000")"}, {"0.00", R"("0.00")"}});
  CHECK(decode_avro(make_logical_type("bytes", "big-decimal"), "\x08\4\0\x96\4"sv) == R"("1.50")");
  CHECK(decode_avro(make_logical_type("bytes", "decimal", R"(,"precision":1)"), "\2\x0a")
            .contains("exceeds the precision"));
}

TEST_CASE("Avro dates and times are ISO 8601, or numbers outside its range") {
  check_conversions(
      make_logical_type("int", "date"),
      {{"-719528", R"("0000-01-01")"}, {"-719529", "-719529"}, {"2932897", "2932897"}, {R"("2023-02-29")", ""}});
  check_conversions(make_logical_type("int", "time-millis"),
                    {{R"("23:59")", R"("23:59:00.000")"}, {"86400000", "86400000"}, {"-1", "-1"}, {R"("24:00")", ""}});
  check_conversions(make_logical_type("long", "timestamp-millis"),
                    {{"-1", R"("1969-12-31T23:59:59.999Z")"},
                     {R"("2024-05-01 02:00:00.100000+02:00")", R"("2024-05-01T00:00:00.100Z")"},
                     {R"("2024-05-01T00:00:00.0001Z")", ""},
                     {"-9223372036854775808", "-9223372036854775808"}});
  check_conversions(make_logical_type("long", "local-timestamp-nanos"),
                    {{"-9223372036854775808", R"("1677-09-21T00:12:43.145224192")"},
                     {R"("2263-01-01")", ""},
                     {R"("2024-05-01T00:00:00Z")", ""}});
}

TEST_CASE("Avro bytes, UUIDs and durations accept their underlying value") {
  check_conversions(R"("bytes")", {{R"("a\u0000ÿ")", R"("a\u0000\u00ff")"}, {R"("€")", ""}});
  check_conversions(make_logical_type("fixed", "uuid", R"(,"name":"U","size":16)"),
                    {{R"("0123456789abcdef")", R"("30313233-3435-3637-3839-616263646566")"}, {R"("0123")", ""}});
  check_conversions(make_logical_type("fixed", "duration", R"(,"name":"D","size":12)"),
                    {{R"({"days":4294967295})", R"({"months":0,"days":4294967295,"milliseconds":0})"},
                     {R"({"years":1})", ""},
                     {R"({"days":-1})", ""}});
}

TEST_CASE("an invalid Avro logical type is ignored") {
  CHECK(decode_avro(make_logical_type("bytes", "decimal", R"(,"precision":1,"scale":2)"), "\2a") == R"("a")");
  CHECK(decode_avro(make_logical_type("fixed", "decimal", R"(,"name":"D","size":1,"precision":3)"), "a") == R"("a")");
  CHECK(decode_avro(make_logical_type("long", "date"), "\2") == "1");
}

TEST_CASE("an Avro union value names its branch only where that is necessary") {
  check_conversions(R"(["null","long","double","string"])", {{"null", "null"},
                                                             {"5", "5"},
                                                             {R"({"double":5})", "5.0"},
                                                             {R"("NaN")", R"("NaN")"},
                                                             {R"({"double":"NaN"})", R"({"double":"NaN"})"},
                                                             {"true", ""}});
  check_conversions(R"(["string",{"type":"map","values":"string"}])", {{R"({"a":"b"})", R"({"a":"b"})"},
                                                                       {R"({"string":"b"})", R"("b")"},
                                                                       {R"({"map":"b"})", R"({"map":{"map":"b"}})"}});
  const std::string records = "[" + make_record(R"({"name":"a","type":"int"})", "x.A") + "," +
                              make_record(R"({"name":"b","type":"int"})", "x.B") + "]";
  check_conversions(
      records, {{R"({"b":1})", R"({"x.B":{"b":1}})"}, {R"({"A":{"a":1}})", R"({"x.A":{"a":1}})"}, {R"({"c":1})", ""}});
  CHECK(reencode_avro(R"(["int","long"])", "4294967296") == R"({"long":4294967296})");
  CHECK(reencode_avro(R"(["int","long"])", "1") ==
        R"(1 is ambiguous in union [int, long]: write {"int": VALUE} or {"long": VALUE})");
}

TEST_CASE("the fields of an Avro record may be reordered or have defaults") {
  const std::string schema =
      make_record(R"({"name":"id","type":"int"},{"name":"note","type":["null","string"],"default":"x"},
      {"name":"next","type":{"type":"array","items":["null","R"]},"default":[{"id":9,"next":[]}]})");
  CHECK(reencode_avro(schema, R"({"next":[],"id":1})") == R"({"id":1,"note":"x","next":[]})");
  CHECK(reencode_avro(schema, R"({"id":1,"note":null})") ==
        R"({"id":1,"note":null,"next":[{"id":9,"note":"x","next":[]}]})");
  CHECK(reencode_avro(schema, "{}") == "field id: expected int, but the field is missing and has no default");
  CHECK(reencode_avro(schema, R"({"id":1,"id":2})") == "duplicate field 'id' in record R");
  CHECK(reencode_avro(schema, R"({"id":1,"notes":2})") == "record R has no field 'notes'; did you mean 'note'?");
  CHECK(reencode_avro(schema, R"({"id":1,"next":[null,{"id":"a"}]})") ==
        "field next[1].id: expected int, got the string 'a'");
  for (const std::string_view input : {"", R"({"id":1} 2)", R"({"id":01})", R"({"id":1,})", "1],[2"})
    CHECK(reencode_avro(schema, input).ends_with("is not valid JSON"));
}

TEST_CASE("CSV cells are converted to the types of their Avro fields") {
  const std::string schema = make_record(R"({"name":"a","type":"long"},{"name":"b","type":["null","boolean"]},
      {"name":"c","type":"string"},{"name":"d","type":["null","string","double"]})");
  CHECK(reencode_avro(schema, R"({"a":"7","b":"","c":"","d":"2"})", InputStyle::csv) ==
        R"({"a":7,"b":null,"c":"","d":2.0})");
  CHECK(reencode_avro(schema, R"({"a":"7","b":"true","c":"007","d":"x"})", InputStyle::csv) ==
        R"({"a":7,"b":true,"c":"007","d":"x"})");
  CHECK(reencode_avro(schema, R"({"a":"x"})", InputStyle::csv) == "field a: expected long, got the string 'x'");
}

TEST_CASE("a malformed Avro payload is rejected") {
  const std::string array = R"({"type":"array","items":"int"})";
  CHECK(decode_avro(array, "\1\2\4\2\6\0"sv) == "[2,3]");
  CHECK(decode_avro(array, "\1\4\4\0"sv).contains("a block of 1 bytes declares 2"));
  CHECK(decode_avro(array, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\1").contains("item count"));
  CHECK(decode_avro(R"("int")", "\2\2").contains("1 trailing bytes"));
  CHECK(decode_avro(R"("int")", "\x80\x80\x80\x80\x10").contains("2147483648 is out of range"));
  CHECK(decode_avro(R"("long")", "\x80\x80\x80\x80\x80\x80\x80\x80\x80\2").contains("more than 64 bits"));
  CHECK(decode_avro(R"("boolean")", "\2").contains("the byte 2"));
  CHECK(decode_avro(R"("string")", "\2\xff").contains("not valid UTF-8"));
  CHECK(decode_avro(R"("bytes")", "\1").contains("the length -1"));
  CHECK(decode_avro(R"(["null"])", "\2").contains("the index 1"));
  CHECK(decode_avro(R"({"type":"enum","name":"E","symbols":["A"]})", "\1").contains("the index -1"));
  CHECK(decode_avro(make_record(R"({"name":"a","type":"double"})"), "abc") ==
        "field a: expected double, but the payload is truncated");
}

TEST_CASE("the nesting of an Avro value is limited") {
  const std::string schema = make_record(R"({"name":"a","type":["null","R"]})");
  const std::string json = decode_avro(schema, std::string(max_value_nesting - 1, '\2') + '\0');
  CHECK(reencode_avro(schema, json) == json);
  CHECK(json.contains("null"));
  CHECK(reencode_avro(schema, R"({"a":)" + json + "}").contains("nested deeper"));
  CHECK(reencode_avro(schema, std::string(100'000, '[') + std::string(100'000, ']')).contains("nested deeper"));
  CHECK(decode_avro(schema, std::string(max_value_nesting, '\2') + '\0').contains("nested deeper"));
}

TEST_CASE("the expansion of an Avro value is limited") {
  CHECK(decode_avro(R"({"type":"array","items":"null"})", "\x80\x80\x40\0"sv).contains("would exceed the limit"));
  CHECK(decode_avro(make_doubling_records(60, ""), "\x76").contains("would exceed the limit"));
  CHECK(reencode_avro(make_record(R"({"name":"a","type":"R","default":{}})"), "{}").contains("invalid or too large"));

  const std::string schema =
      make_record(R"({"name":"a","type":["R",)" + make_record(R"({"name":"a","type":["R","S"]})", "S") + "]}", "R");
  std::string input = "1";
  for (int depth = 0; depth < 60; ++depth) input = fmt::format(R"({{"a":{}}})", input);
  CHECK(reencode_avro(schema, input).contains("exceeds the limit"));
}

}  // namespace
}  // namespace mq::schema::avro_test
