#include <doctest/doctest.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "schema/json/compatibility.h"
#include "support/require_value.h"

namespace mq::schema::json_compatibility {
namespace {

// Returns the type and path of each reason.
std::string summarize_change(const std::string& writer, const std::string& reader,
                             const std::string& writer_reference = "{}", const std::string& reader_reference = "{}") {
  const auto parse_documents = [](const std::string& text, const std::string& reference) {
    return require_value(JsonSchemaDocuments::parse_documents({SchemaType::json, text, {{"other.json", reference}}}));
  };
  std::string summary;
  for (const std::string& reason : find_json_incompatibilities(parse_documents(reader, reader_reference),
                                                               parse_documents(writer, writer_reference)))
    summary.append(summary.empty() ? "" : ", ").append(reason, 0, reason.find(':'));
  return summary;
}

struct Change {
  std::string writer;
  std::string reader;
  std::string reasons;
  std::string reverse_reasons{};
};

void check_changes(std::initializer_list<Change> changes) {
  for (const Change& change : changes) {
    INFO(change.writer, " to ", change.reader);
    CHECK(summarize_change(change.writer, change.reader) == change.reasons);
    CHECK(summarize_change(change.reader, change.writer) == change.reverse_reasons);
  }
}

TEST_CASE("a JSON Schema may relax a scalar, and may not restrict it") {
  check_changes({
      {"{}", R"({"type":"string"})", "TYPE_CHANGED at #/"},
      {R"({"type":"null"})", "false", "TYPE_CHANGED at #/"},
      {R"({"type":"number"})", R"({"type":"integer"})", "TYPE_NARROWED at #/"},
      {R"({"maximum":2})", R"({"maximum":1,"minimum":0})",
       "MAXIMUM_DECREASED at #/maximum, MINIMUM_ADDED at #/minimum"},
      {R"({"multipleOf":0.1})", R"({"multipleOf":0.3})", "MULTIPLE_OF_EXPANDED at #/multipleOf"},
      {R"({"minLength":1})", R"({"minLength":2,"pattern":"a"})",
       "MIN_LENGTH_INCREASED at #/minLength, PATTERN_ADDED at #/pattern"},
      {R"({"enum":[1,"a"]})", R"({"const":"a"})", "ENUM_ARRAY_NARROWED at #/enum"},
      {R"({"not":{"type":"integer"}})", R"({"not":{"type":"number"}})", "NOT_TYPE_EXTENDED at #/not"},
      {R"({"type":"string"})", R"({"type":"string","title":"a","default":"b"})", ""},
  });
}

TEST_CASE("the content model decides whether a JSON Schema may add or remove a property") {
  const auto make_object = [](std::string_view properties, std::string_view keywords = "") {
    return fmt::format(R"({{"type":"object","properties":{{{}}}{}}})", properties, keywords);
  };
  const std::string property = R"("a":{"type":"integer"})";
  const std::string closed = R"(,"additionalProperties":false)";
  const std::string pattern = R"(,"patternProperties":{"^a":{"type":"number"}})";
  check_changes({
      {make_object(""), make_object(property), "OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL at #/properties/a"},
      {make_object(""), make_object(R"("a":true)"), ""},
      {make_object(property, closed), make_object("", closed),
       "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL at #/properties/a"},
      {make_object("", pattern), make_object(property, pattern),
       "TYPE_NARROWED at #/properties/a, PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL at #/properties/a"},
      {make_object(""), make_object("", closed), "ADDITIONAL_PROPERTIES_REMOVED at #/additionalProperties"},
      {make_object(property), make_object(property, R"(,"required":["a"])"),
       "REQUIRED_ATTRIBUTE_ADDED at #/required/a"},
      {make_object(R"("a":{})"), make_object(R"("a":{"default":1})", R"(,"required":["a"])"), ""},
      {R"({"dependencies":{"a":["b"]}})", R"({"dependentRequired":{"a":["b","c"]}})",
       "DEPENDENCY_ARRAY_EXTENDED at #/dependencies/a"},
  });
}

TEST_CASE("the items of a JSON Schema are compared in both spellings of a tuple") {
  check_changes({
      {R"({"type":"array"})", R"({"items":{"type":"null"},"uniqueItems":true})",
       "SCHEMA_ADDED at #/items, UNIQUE_ITEMS_ADDED at #/uniqueItems"},
      {R"({"items":[{}]})", R"({"prefixItems":[{},{"type":"null"}]})", "ITEM_ADDED_TO_OPEN_CONTENT_MODEL at #/items/1"},
      {R"({"items":[{},{}],"additionalItems":false})", R"({"prefixItems":[{}],"items":false})",
       "ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL at #/items/1"},
  });
}

TEST_CASE("the subschemas of a JSON Schema combination are matched in any order") {
  check_changes({
      {R"({"type":["null","string"]})", R"({"type":"string"})", "TYPE_CHANGED at #/"},
      {R"({"oneOf":[{"const":1},{"const":2},{"const":3}]})", R"({"oneOf":[{"const":3},{"const":1}]})",
       "SUM_TYPE_NARROWED at #/"},
      {R"({"anyOf":[{"type":"integer"},{"type":"number"}]})", R"({"anyOf":[{"type":"number"},{"type":"integer"}]})",
       ""},
      {R"({"type":"string","enum":["a","b"]})", R"({"type":"string","enum":["a"]})",
       "COMBINED_TYPE_SUBSCHEMAS_CHANGED at #/"},
      {R"({"anyOf":[{"const":1},{"const":2}]})", R"({"oneOf":[{"const":1},{"const":2}]})",
       "COMBINED_TYPE_CHANGED at #/"},
  });
}

TEST_CASE("a change behind a JSON Schema reference is found") {
  const std::string schema = R"({"properties":{"next":{"$ref":"#"},"a":{"$ref":"other.json"}}})";
  CHECK(summarize_change(schema, schema).empty());
  CHECK(summarize_change(schema, schema, R"({"type":"number"})", R"({"type":"integer"})") ==
        "TYPE_NARROWED at #/properties/a");
}

TEST_CASE("a result that assumed a recursive JSON Schema to be compatible is not reused") {
  // B is first compared within A, in a branch of anyOf that is not needed in the end.
  const auto make_schema = [](std::string_view first_property, std::string_view type) {
    return fmt::format(R"({{"properties":{{"a":{},"b":{{"$ref":"#/$defs/B"}}}},"$defs":{{
        "A":{{"properties":{{"b":{{"$ref":"#/$defs/B"}},"c":{{"type":"{}"}}}}}},
        "B":{{"properties":{{"a":{{"$ref":"#/$defs/A"}}}}}}}}}})",
                       first_property, type);
  };
  CHECK(summarize_change(make_schema(R"({"$ref":"#/$defs/A"})", "number"),
                         make_schema(R"({"anyOf":[{"$ref":"#/$defs/A"},{}]})", "integer")) ==
        "TYPE_NARROWED at #/properties/b/properties/a/properties/c");
}

TEST_CASE("shared JSON subschemas are compared once, to a limited depth") {
  const auto make_chain = [](int length) {
    std::string text = R"({"$ref":"#/$defs/0","$defs":{)";
    for (int index = 0; index < length; ++index)
      text += fmt::format(R"("{0}":{{"properties":{{"a":{{"$ref":"#/$defs/{1}"}},"b":{{"$ref":"#/$defs/{1}"}}}}}},)",
                          index, index + 1);
    return text + fmt::format(R"("{}":{{}}}}}})", length);
  };
  CHECK(summarize_change(make_chain(100), make_chain(100)).empty());
  CHECK(summarize_change(make_chain(1000), make_chain(1000)) == "LIMIT_EXCEEDED at #/");
}

}  // namespace
}  // namespace mq::schema::json_compatibility
