#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "unit/schema/avro_fixture.h"

namespace mq::schema::avro_test {
namespace {

std::vector<std::string> find_reasons(const std::string& reader, const std::string& writer) {
  return require_value(parse_avro(reader))->find_incompatibilities(*require_value(parse_avro(writer)));
}

// Returns the type and path of each reason.
std::string summarize_reasons(const std::string& reader, const std::string& writer) {
  std::string summary;
  for (const std::string& reason : find_reasons(reader, writer)) summary += reason.substr(0, reason.find(':')) + ";";
  return summary;
}

TEST_CASE("the canonical text of an Avro schema has Java's key order and short names") {
  const auto schema = require_value(parse_avro(R"({"z": 0.30000000000000004, "fields": [
      {"default": 1, "type": {"type": "int"}, "name": "a", "order": "ascending"},
      {"name": "b", "type": ["null", "x.R"], "aliases": ["d", "c"]}], "name": "x.R", "type": "record", "y": "\u001f"})"));
  CHECK(schema->get_canonical_text() ==
        R"({"type":"record","name":"R","namespace":"x","fields":[{"name":"a","type":"int","default":1},)"
        R"({"name":"b","type":["null","R"],"aliases":["d","c"]}],"z":0.30000000000000004,"y":"\u001F"})");
  CHECK(schema->get_normalized_text().ends_with(R"("aliases":["c","d"]}],"y":"\u001F","z":0.30000000000000004})"));
}

TEST_CASE("the normalized text of an Avro schema has the logical type before the other properties") {
  CHECK(
      require_value(parse_avro(R"({"scale":2,"b":{"y":1,"x":2},"precision":4,"logicalType":"decimal","type":"bytes"})"))
          ->get_normalized_text() ==
      R"({"type":"bytes","logicalType":"decimal","precision":4,"scale":2,"b":{"x":2,"y":1}})");
}

TEST_CASE("referenced Avro types remain names, and references may repeat a definition") {
  const std::string field = R"({"name":"e","type":{"type":"enum","name":"E","symbols":["A"]}})";
  const auto schema = require_value(
      parse_avro(R"(["x.A", "x.B"])", {{"x.A", make_record(field, "x.A")}, {"x.B", make_record(field, "x.B")}}));
  CHECK(schema->get_canonical_text() == R"(["x.A","x.B"])");
  Buffer output;
  REQUIRE(require_value(schema->create_codec({}))->decode_payload({"\2\0", 2}, output));
  CHECK(output.view() == R"({"x.B":{"e":"A"}})");
  CHECK(get_error_message(parse_avro(R"("int")", {{"x.A", R"("B")"}}))
            .starts_with("in the reference 'x.A': the type 'B'"));
}

TEST_CASE("an invalid Avro schema is rejected with its cause") {
  const std::pair<std::string, std::string> cases[] = {
      {R"("int" 1)", "invalid JSON"},
      {"1", "a type must be a string, an object or an array"},
      {R"({"type":"array"})", R"("items" is missing)"},
      {R"(["int","int"])", "duplicate union branch 'int'"},
      {R"([["int"]])", "a union cannot be a branch"},
      {R"({"type":"fixed","name":"F","size":-1})", R"("size" must be an integer)"},
      {R"({"type":"enum","name":"E","symbols":["A"],"default":"B"})", "'B' is not a symbol"},
      {make_record("", "int"), "int cannot be redefined"},
      {make_record("", "a..R"), "namespace component"},
      {make_record("", std::string(1001, 'a')), "above the limit of 1000"},
      {make_record(R"({"name":"a","type":"Missing"})"), "field 'a' of record R: the type 'Missing' is not defined"},
      {make_record(R"({"name":"a","type":"int"},{"name":"a","type":"int"})"), "duplicate field name 'a'"},
      {make_record(R"({"name":"a","type":"string","default":null})"), "the default 'null' is not a value of string"},
      {make_record(R"({"name":"a","type":)" + make_record("") + "}"), "R is defined twice"},
      {std::string(max_schema_nesting + 1, '['), "nested deeper"},
  };
  for (const auto& [text, cause] : cases)
    CHECK(get_error_message(parse_avro(text)).c_str() == doctest::Contains(cause.c_str()));
}

TEST_CASE("each Avro incompatibility has Java's type and a path") {
  CHECK(summarize_reasons(R"("double")", R"(["int","long","float"])").empty());
  CHECK(summarize_reasons(R"("int")", R"("long")") == "TYPE_MISMATCH at /;");
  CHECK(summarize_reasons(R"(["null","int"])", R"("string")") == "MISSING_UNION_BRANCH at /;");
  CHECK(summarize_reasons(R"({"type":"fixed","name":"A","size":1})", R"({"type":"fixed","name":"B","size":2})") ==
        "NAME_MISMATCH at /name;FIXED_SIZE_MISMATCH at /size;");
  CHECK(summarize_reasons(R"({"type":"enum","name":"E","symbols":["A"]})",
                          R"({"type":"enum","name":"E","symbols":["A","B"]})") == "MISSING_ENUM_SYMBOLS at /symbols;");
  CHECK(
      summarize_reasons(make_record(R"({"name":"a","type":"int"},{"name":"b","type":"int"},{"name":"c","type":"int"})"),
                        make_record(R"({"name":"b","type":"long"},{"name":"c","type":"long"})")) ==
      "READER_FIELD_MISSING_DEFAULT_VALUE at /fields/0;TYPE_MISMATCH at /fields/1/type;TYPE_MISMATCH at "
      "/fields/2/type;");
}

TEST_CASE("long chains of shared Avro types are compared without exponential time or recursion") {
  const std::string writer = make_doubling_records(5000, R"({"name":"a","type":"int","default":0})");
  CHECK(find_reasons(make_doubling_records(5000, R"({"name":"a","type":"long","default":0})"), writer).empty());
  CHECK(find_reasons(make_doubling_records(5000, R"({"name":"a","type":"null","default":null})"), writer).size() ==
        100);
}

}  // namespace
}  // namespace mq::schema::avro_test
