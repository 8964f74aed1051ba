// An input is two JSON Schemas, whose keywords need not be valid.
#include <tuple>

#include "fuzz/target.h"
#include "schema/json/compatibility.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  const std::string schemas[] = {
      R"({"type":"object","properties":{"a":{"$ref":"#"},"b":{"type":["integer","null"],"maximum":5,"multipleOf":2}},
          "required":["b"],"patternProperties":{"^c":{"enum":[1,"x"]}},"dependencies":{"a":["b"],"b":{"minProperties":1}}})",
      R"({"properties":{"c1":{"const":1,"default":1}},"additionalProperties":{"not":{"$ref":"#"}},"unevaluatedProperties":false})",
      R"({"prefixItems":[{"pattern":"a","minLength":1},true],"items":false,"uniqueItems":true,"maxItems":3})",
      R"({"oneOf":[{"$ref":"#/$defs/a"},{"allOf":[{"items":[{}]},{"if":true}]}],"$defs":{"a":{"anyOf":[{"$ref":"#"},false]}}})",
  };
  std::vector<std::string> seeds;
  for (const std::string& reader : schemas)
    for (const std::string& writer : schemas) seeds.push_back(join_parts({reader, writer}));
  return seeds;
}

void run_target(std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  if (parts.size() < 2) return;
  const auto reader = schema::JsonSchemaDocuments::parse_documents({schema::SchemaType::json, parts[0], {}});
  const auto writer = schema::JsonSchemaDocuments::parse_documents({schema::SchemaType::json, parts[1], {}});
  if (!reader || !writer) return;
  std::ignore = schema::find_json_incompatibilities(*reader, *writer);
  for (const std::string& reason : schema::find_json_incompatibilities(*reader, *reader))
    MQ_CHECK(reason.starts_with("LIMIT_EXCEEDED"));
}

}  // namespace mq::fuzz
