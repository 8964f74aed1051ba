#pragma once
#include <boost/json/value.hpp>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/result.h"
#include "schema/schema.h"

namespace mq::schema {

// A schema without a known $schema is `unspecified`, and has the keywords of every draft.
enum class JsonSchemaDraft { draft_4, draft_6, draft_7, draft_2019_09, draft_2020_12, unspecified };

// A document, or a subschema that has an $id.
struct JsonSchemaResource {
  const boost::json::value* root;
  JsonSchemaDraft draft;
  std::string uri;
  std::map<std::string, const boost::json::value*, std::less<>> anchors;  // Includes `dynamic_anchors`.
  std::map<std::string, const boost::json::value*, std::less<>> dynamic_anchors;
};

// A JSON Schema and the schemas that it references. Pointers to their values stay valid if it is moved.
class JsonSchemaDocuments {
 public:
  // Parses the JSON and indexes its identifiers. It does not check the other keywords.
  [[nodiscard]] static Result<JsonSchemaDocuments> parse_documents(const SchemaDefinition& definition);
  JsonSchemaDocuments(JsonSchemaDocuments&&) = default;

  [[nodiscard]] const boost::json::value& get_root() const { return documents_.front(); }
  // `schema` must be an object in one of the documents, here and below.
  [[nodiscard]] const JsonSchemaResource& get_resource(const boost::json::value& schema) const;
  // Finds the target of `reference`, the value of a $ref in `schema`. The target may have a $ref of its own.
  [[nodiscard]] Result<const boost::json::value*> resolve_reference(const boost::json::value& schema,
                                                                    std::string_view reference) const;

 private:
  // What a JSON value is to the schema that contains it. Identifiers count only in a `schema`.
  enum class Role { schema, schema_map, data };

  JsonSchemaDocuments() = default;
  Result<> add_document(const std::string& name, std::string_view text);
  Result<> index_value(const boost::json::value& value, Role role, JsonSchemaResource* resource);
  Result<JsonSchemaResource*> index_identifiers(const boost::json::value& schema, JsonSchemaResource* resource);

  std::deque<boost::json::value> documents_;
  std::deque<JsonSchemaResource> resources_;
  std::map<std::string, const JsonSchemaResource*, std::less<>> resources_by_uri_;
  std::unordered_map<const boost::json::value*, const JsonSchemaResource*> resources_by_object_;
};

}  // namespace mq::schema
