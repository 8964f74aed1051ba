// Fuzzes the JSON Schema parser, compatibility check and validator. See check_schema_input() for the input.
#include "fuzz/schema_checks.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  const std::string other_text = R"({"type":["object","integer"],"properties":{"a":{"maximum":9}},"required":["a"]})";
  const std::string value = R"({"a":4,"b":["x",1.5,{"a":null}],"c1":"é@x"})";
  const std::string row = R"({"a":"4","b":"[\"x\"]","c1":""})";
  return {join_parts({R"({"$id":"http://h/a/b","properties":{"a":{"$ref":"other"},"b":{"prefixItems":[{"const":"x"}],
            "contains":{"multipleOf":0.5},"uniqueItems":true,"unevaluatedItems":{"$dynamicRef":"#n"}}},
            "patternProperties":{"^(?!a)c\\d\\u0031?":{"pattern":"[\\s\\S]*","maxLength":5}},"$dynamicAnchor":"n",
            "if":{"required":["a"]},"then":{"minProperties":1},"unevaluatedProperties":true})",
                      other_text, value, row}),
          join_parts({R"({"$schema":"http://json-schema.org/draft-04/schema#","type":"object","definitions":{"a/b":
            {"enum":[4,[1],{"a":2}],"minimum":1,"exclusiveMinimum":true}},"dependencies":{"a":["b"],"b":{"not":{"type":
            "null"}}},"oneOf":[{"properties":{"a":{"$ref":"#/definitions/a~1%62"}}},{"maxProperties":0}],
            "properties":{"b":{"items":[{}],"additionalItems":{"anyOf":[{"type":"number"},{"type":"object"}]}}}})",
                      other_text, value, row})};
}

void run_target(std::string_view input) { check_schema_input(schema::SchemaType::json, input); }

}  // namespace mq::fuzz
