#include "schema/avro/avro_schema.h"

#include <utility>

#include "schema/avro/compatibility.h"
#include "schema/avro/decoder.h"
#include "schema/avro/encoder.h"
#include "schema/avro/parser.h"
#include "schema/avro/schema_text.h"

namespace mq::schema::avro {
namespace {

class AvroCodec final : public Codec {
 public:
  AvroCodec(SchemaPointer schema, const Node& root) : schema_(std::move(schema)), root_(root) {}

  Result<> encode_value(std::string_view json, InputStyle style, Buffer& output) override {
    return encoder_.encode_value(root_, json, style, output);
  }
  Result<> decode_payload(std::string_view payload, Buffer& output) override {
    return decoder_.decode_payload(root_, payload, output);
  }
  Result<> validate_payload(std::string_view payload) override { return decoder_.validate_payload(root_, payload); }

 private:
  SchemaPointer schema_;  // Owns root_.
  const Node& root_;
  Encoder encoder_;
  Decoder decoder_;
};

class AvroSchema final : public Schema {
 public:
  explicit AvroSchema(std::unique_ptr<const Graph> graph) : graph_(std::move(graph)) {}

  SchemaType get_type() const override { return SchemaType::avro; }
  Result<> check_as_new() const override { return graph_->strict_check; }
  std::string get_canonical_text() const override { return format_schema(*graph_, TextForm::canonical); }
  std::string get_normalized_text() const override { return format_schema(*graph_, TextForm::normalized); }
  std::optional<std::string> get_formatted_text(std::string_view format) const override {
    return format == "resolved" ? format_resolved_schema(*graph_) : std::nullopt;
  }

  std::vector<std::string> find_incompatibilities(const Schema& writer) const override {
    MQ_CHECK(writer.get_type() == SchemaType::avro);
    return find_resolution_errors(*graph_->root, *static_cast<const AvroSchema&>(writer).graph_->root);
  }

  Result<std::unique_ptr<Codec>> create_codec(const MessageIndexes& /*message_indexes*/) const override {
    return std::make_unique<AvroCodec>(shared_from_this(), *graph_->root);
  }

 private:
  std::unique_ptr<const Graph> graph_;
};

}  // namespace

Result<SchemaPointer> parse_avro_schema(const SchemaDefinition& definition) {
  return std::make_shared<const AvroSchema>(MQ_TRY(parse_graph(definition)));
}

}  // namespace mq::schema::avro
