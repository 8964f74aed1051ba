#include "schema/json/json_schema.h"

#include <utility>

#include "schema/json/codec.h"
#include "schema/json/compact_text.h"
#include "schema/json/compatibility.h"
#include "schema/json/documents.h"
#include "schema/json/graph.h"

namespace mq::schema::json_schema {
namespace {

Result<std::string> make_compact_text(std::string_view json, KeyOrder key_order) {
  format::JsonDocument document;
  Buffer text;
  MQ_TRY(append_compact_json(document, json, key_order, text));
  return std::string(text.view());
}

class JsonSchema : public Schema {
 public:
  JsonSchema(JsonSchemaDocuments documents, std::string canonical_text)
      : documents_(std::move(documents)), canonical_text_(std::move(canonical_text)) {}

  Result<> compile_documents() { return compile_graph(documents_, graph_); }

  SchemaType get_type() const override { return SchemaType::json; }
  std::string get_canonical_text() const override { return canonical_text_; }
  std::string get_normalized_text() const override {
    return make_compact_text(canonical_text_, KeyOrder::sorted).value();
  }

  std::vector<std::string> find_incompatibilities(const Schema& writer) const override {
    MQ_CHECK(writer.get_type() == SchemaType::json);
    return find_json_incompatibilities(documents_, static_cast<const JsonSchema&>(writer).documents_);
  }

  Result<std::unique_ptr<Codec>> create_codec(const MessageIndexes& /*message_indexes*/) const override {
    if (graph_.unsupported_pattern_error) return make_error(*graph_.unsupported_pattern_error);
    return create_json_codec(shared_from_this(), graph_);
  }

 private:
  JsonSchemaDocuments documents_;
  std::string canonical_text_;
  Graph graph_;
};

}  // namespace

Result<SchemaPointer> parse_json_schema(const SchemaDefinition& definition) {
  JsonSchemaDocuments documents = MQ_TRY(JsonSchemaDocuments::parse_documents(definition));
  std::string canonical_text = MQ_TRY(make_compact_text(definition.text, KeyOrder::original));
  auto schema = std::make_shared<JsonSchema>(std::move(documents), std::move(canonical_text));
  MQ_TRY(schema->compile_documents());
  return schema;
}

}  // namespace mq::schema::json_schema
