#include <doctest/doctest.h>

#include "base/base64.h"
#include "unit/schema/codec_fixture.h"

namespace mq::schema::protobuf_schema_test {
namespace {

SchemaPointer parse_proto(const std::string& text, std::vector<ReferencedSchema> references = {}) {
  return require_value(parse_schema({SchemaType::protobuf, text, std::move(references)}));
}

std::string get_error(const std::string& text, std::vector<ReferencedSchema> references = {}) {
  return get_definition_error({SchemaType::protobuf, text, std::move(references)});
}

// Returns the names of the differences.
std::string compare_schemas(const std::string& writer, const std::string& reader,
                            const std::string& syntax = "proto3") {
  const std::string header = "syntax = '" + syntax + "';";
  std::string names;
  for (const std::string& reason : parse_proto(header + reader)->find_incompatibilities(*parse_proto(header + writer)))
    names += (names.empty() ? "" : " ") + reason.substr(0, reason.find(':'));
  return names;
}

TEST_CASE("protobuf: the canonical text has Confluent's layout") {
  const std::string expected_text = R"(syntax = "proto3";
package shop;

import "google/type/money.proto";

option java_package = "com.shop";

message Order {
  reserved 9 to 11;
  reserved "old";

  optional string note = 2 [json_name = "n"];
  map<string, Item> items = 1;
  repeated int32 codes = 5 [
    packed = false,
    deprecated = true
  ];

  oneof payment {
    google.type.Money cash = 3;
  }

  message Item {}
}
enum Color {
  RED = 0;
}

service Shop {
  rpc Watch (Order) returns (stream Order);
}
)";
  const std::string text = R"(// A comment.
    syntax='proto3'; option java_package="com.shop"; package shop; import "google/type/money.proto";
    enum Color{RED=0;} service Shop { rpc Watch(Order) returns (stream Order) {} }
    message Order { oneof payment { google.type.Money cash=3; } optional string note=2 [json_name="n"];
      map<string,Item> items=1; message Item{} repeated int32 codes=5 [packed=false,deprecated=true];
      reserved 9 to 11; reserved "old"; })";
  CHECK(parse_proto(text)->get_canonical_text() == expected_text);
  CHECK(parse_proto(expected_text)->get_canonical_text() == expected_text);
}

TEST_CASE("protobuf: a text and its descriptor have the same normalized text") {
  const SchemaPointer schema = parse_proto(R"(syntax = "proto2"; package p; import "confluent/meta.proto";
    message M { optional E e = 3 [default = B]; map<int32, M> m = 2; extensions 100 to max;
      optional bytes b = 1 [default = "\377\"", (confluent.field_meta) = {doc: "x" tags: "PII"}];
      repeated group G = 4 { required string s = 1 [default = "é\n"]; } }
    enum E { B = 2; A = -1; } extend M { optional M parent = 100; })");
  const SchemaPointer descriptor_schema = parse_proto(schema->get_formatted_text("serialized").value());
  CHECK(descriptor_schema->get_normalized_text() == schema->get_normalized_text());
  CHECK(schema->get_normalized_text().contains("  map<int32, .p.M> m = 2;\n  optional .p.E e = 3 [default = B];\n"));
  CHECK(descriptor_schema->get_canonical_text().contains("repeated .p.M.MEntry m = 2;"));
  CHECK(descriptor_schema->get_canonical_text().contains(R"((confluent.field_meta) = { doc : "x" tags : "PII" })"));
  CHECK_FALSE(schema->get_formatted_text("other"));
}

TEST_CASE("protobuf: message indexes count map entries, and survive printing") {
  const SchemaPointer schema = parse_proto(R"(syntax = "proto3"; package p; message First { message Same {} }
    message M { message A {} map<int32, int32> x = 2; message B {} map<int32, int32> y = 1; message Same {} })");
  for (const SchemaPointer& variant :
       {schema, parse_proto(schema->get_canonical_text()), parse_proto(schema->get_normalized_text())}) {
    CHECK(variant->find_message("A") == MessageIndexes{1, 0});
    CHECK(variant->find_message("M.B") == MessageIndexes{1, 2});
    CHECK(variant->find_message("p.M.Same") == MessageIndexes{1, 4});
  }
  CHECK(schema->find_message("Same").error().message.contains("ambiguous"));
  CHECK(schema->find_message("Frist").error().message.contains("did you mean 'First'"));
  CHECK(schema->create_codec({1, 5}).error().message == "the schema has no message at the indexes [1, 5]");
}

TEST_CASE("protobuf: imports come only from references and built-in files") {
  const std::string text = R"(syntax = "proto3"; import "a.proto"; message M { A a = 1; })";
  const std::string imported_text = R"(syntax = "proto3"; message A {})";
  CHECK(get_error(text, {{"a.proto", imported_text}}).empty());
  CHECK(get_error(text, {{"a.proto", parse_proto(imported_text)->get_formatted_text("serialized").value()}}).empty());
  CHECK(get_error(text) == "cannot import 'a.proto': the schema has no reference of that name");
  CHECK(get_error(text, {{"other.proto", imported_text}}) == "");
  CHECK(get_error(text, {{"other.proto", "message B {}"}}).contains("\"A\" is not defined"));
  CHECK(get_error(text, {{"a.proto", R"(import "a.proto";)"}}).contains("cyclic"));
  for (const std::string name :
       {"calendar_period", "color", "date", "datetime", "dayofweek", "decimal", "expr", "fraction", "interval",
        "latlng", "localized_text", "money", "month", "phone_number", "postal_address", "quaternion", "timeofday"})
    CHECK(get_error("import 'google/type/" + name + ".proto';") == "");
  CHECK(get_error("import 'confluent/type/decimal.proto'; import 'confluent/type/variant.proto';") == "");
}

TEST_CASE("protobuf: undeclared options are kept") {
  const SchemaPointer schema = parse_proto("message M { optional int32 a = 1 [debug_redact = true, (x).y = -1]; }");
  CHECK(schema->get_canonical_text().contains("debug_redact = true,\n    (x).y = -1\n"));
}

TEST_CASE("protobuf: the dots of separate names do not count as nesting") {
  std::string text = "package p; message M {} service S {";
  for (int index = 0; index < max_schema_nesting; ++index)
    text += fmt::format("rpc R{} (p.M) returns (p.M) {{}}", index);
  CHECK(get_error(text + "}") == "");
}

TEST_CASE("protobuf: invalid and oversized schemas are rejected") {
  CHECK(get_error("message M {\n  int32 }").starts_with("invalid Protobuf schema at line 2"));
  CHECK(get_error("message M { optional Missing m = 1; }").contains("\"Missing\" is not defined"));
  CHECK(get_error("edition = '2023'; message M {}").contains("editions are not supported"));
  CHECK(get_error(to_base64("\x62\x08"
                            "editions"))
            .contains("editions are not supported"));
  CHECK(get_error("invalidtext").contains("neither a .proto file nor"));
  CHECK(get_error(repeat_fragment("message M {", 50'000)).contains("nested deeper"));
  CHECK(get_error("option (x) = {" + repeat_fragment("a<", 50'000) + "};").contains("nested deeper"));
  CHECK(get_error("package a" + repeat_fragment(".a", 50'000) + ";").contains("nested deeper"));
  CHECK(get_error(repeat_fragment("message M { ? { { } } }", 40'000)).contains("line 1"));
  CHECK(get_error("message " + std::string(2000, 'M') + " {}").contains("longer than the limit"));
  CHECK(get_error("message M { reserved 1" + repeat_fragment(",1", 5000) + "; }").contains("ranges"));
}

TEST_CASE("protobuf: compatible changes") {
  CHECK(compare_schemas("message M { int32 a = 1; string b = 2; bool c = 3; }",
                        "enum E { Z = 0; } message N {} message M { E x = 1; repeated bytes b = 2; float d = 4; }") ==
        "");
  CHECK(compare_schemas("package a; message M { M m = 1; }", "package b; message M { M m = 1; }") == "");
  CHECK(compare_schemas("message M { int32 a = 1; }", "message M { oneof o { int32 a = 1; int32 b = 2; } }") == "");
  CHECK(compare_schemas("message M { map<int32, string> a = 1; }", "message M { map<int64, bytes> b = 1; }") == "");
}

TEST_CASE("protobuf: incompatible changes") {
  const auto compare_fields = [](const std::string& writer, const std::string& reader,
                                 const std::string& syntax = "proto3") {
    return compare_schemas("message N {} message M {" + writer + "}", "message N {} message M {" + reader + "}",
                           syntax);
  };
  CHECK(compare_fields("message Inner {}", "") == "MESSAGE_REMOVED");
  CHECK(compare_fields("string a = 1;", "N a = 1;") == "FIELD_KIND_CHANGED");
  CHECK(compare_fields("int32 a = 1;", "sint32 a = 1;") == "FIELD_SCALAR_KIND_CHANGED");
  CHECK(compare_fields("map<int32, N> a = 1;", "map<int32, M> a = 1;") == "FIELD_NAMED_TYPE_CHANGED");
  CHECK(compare_fields("optional int32 a = 1;", "repeated int32 a = 1;") == "FIELD_NUMERIC_LABEL_CHANGED");
  CHECK(compare_fields("", "required int32 a = 1;", "proto2") == "REQUIRED_FIELD_ADDED");
  CHECK(compare_fields("required int32 a = 1;", "", "proto2") == "REQUIRED_FIELD_REMOVED");
  CHECK(compare_fields("oneof o { N a = 1; N b = 2; }", "oneof o { N a = 1; }") == "ONEOF_FIELD_REMOVED");
  CHECK(compare_fields("N a = 1; N b = 2;", "oneof o { N a = 1; N b = 2; }") == "MULTIPLE_FIELDS_MOVED_TO_ONEOF");
  CHECK(compare_fields("oneof o { N a = 1; } N b = 2;", "oneof o { N a = 1; N b = 2; }") ==
        "FIELD_MOVED_TO_EXISTING_ONEOF");
}

TEST_CASE("protobuf: compatibility follows imported messages") {
  const auto parse_with_import = [](const std::string& type) {
    return parse_proto("import 'a.proto'; message M { optional A a = 1; }",
                       {{"a.proto", "message A { optional " + type + " x = 1; }"}});
  };
  CHECK(parse_with_import("string")->find_incompatibilities(*parse_with_import("int32")) ==
        std::vector<std::string>{"FIELD_SCALAR_KIND_CHANGED: 'A.x' is string in the reader, but int32 in the writer"});
}

}  // namespace
}  // namespace mq::schema::protobuf_schema_test
