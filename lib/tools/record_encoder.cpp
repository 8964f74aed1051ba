#include "tools/record_encoder.h"

#include "base/json.h"
#include "base/text.h"
#include "tools/schema_file.h"

namespace mq::tools {
namespace {

// Returns whether `text` begins like a JSON object, array or string.
bool has_json_delimiter(std::string_view text) { return trim_whitespace(text).find_first_of("{[\"") == 0; }

}  // namespace

Result<WriterSchema> WriterSchema::make(schema::SchemaPointer schema, std::optional<std::int32_t> id,
                                        const std::optional<std::string>& message_name) {
  schema::MessageIndexes message_indexes;
  if (message_name) message_indexes = MQ_TRY(schema->find_message(*message_name));
  return WriterSchema{std::move(schema), std::move(message_indexes), id};
}

Result<WriterSchema> WriterSchema::fetch_from_registry(RegistryClient& registry, const SubjectVersion& name,
                                                       const std::optional<std::string>& message_name) {
  const Result<RegistrySchema> schema = registry.fetch_version(name);
  if (get_error_code(schema) == ErrorCode::not_found) {
    return make_error(ErrorCode::not_found, "the schema registry has no {}; see 'mq schema {}'", name.to_string(),
                      find_schema_file_type(name.subject) ? "register', or 'mq produce --schema-file" : "list");
  }
  if (!schema) return make_error(schema.error());
  if (!schema->id) return make_error(ErrorCode::unknown_server_error, "{} has no schema id", name.to_string());
  return make(MQ_TRY(registry.load_schema(*schema)), schema->id, message_name);
}

Result<RecordEncoder> RecordEncoder::make(const WriterSchemas& schemas, const format::Format& format) {
  RecordEncoder encoder;
  encoder.format_ = format;
  MQ_TRY(open_part(encoder.key_, schemas.key));
  MQ_TRY(open_part(encoder.value_, schemas.value));
  return encoder;
}

Result<> RecordEncoder::open_part(PartEncoder& part, const std::optional<WriterSchema>& schema) {
  if (!schema) return {};
  part.schema = schema;
  part.output.reserve(1);  // An empty payload needs a non-null view too.
  MQ_TRY(find_encoder(part, ""));
  return {};
}

Result<const RecordEncoder::MessageEncoder*> RecordEncoder::find_encoder(PartEncoder& part,
                                                                         std::string_view message_name) {
  const auto& [schema, default_indexes, id] = *part.schema;
  if (!message_name.empty() && schema->get_type() != schema::SchemaType::protobuf) message_name = {};
  auto& encoders = part.encoders_by_message_name;
  if (const auto entry = encoders.find(message_name); entry != encoders.end()) return &entry->second;
  schema::MessageIndexes indexes = default_indexes;
  if (!message_name.empty()) indexes = MQ_TRY(schema->find_message(message_name));
  MessageEncoder encoder;
  encoder.codec = MQ_TRY(schema->create_codec(indexes));
  if (id) encoder.prefix = schema::make_payload_prefix(*id, schema->get_type(), indexes);
  return &encoders.emplace(message_name, std::move(encoder)).first->second;
}

Result<> RecordEncoder::encode_record(format::ParsedRecord& record) {
  MQ_TRY(encode_part(key_, record.key, record.key_syntax, record.key_message_name));
  MQ_TRY(encode_part(value_, record.value, record.value_syntax, record.value_message_name));
  if (record.headers.empty()) return {};
  // The id in the header of a decoded record would take precedence over the new prefix.
  headers_.assign_range(record.headers);
  for (const PartEncoder* part : {&key_, &value_})
    std::erase_if(headers_,
                  [&](const record::Header& header) { return part->schema && header.name == part->id_header; });
  record.headers = headers_;
  return {};
}

// Text that is not known to be JSON is also tried as the contents of a string, so that the schema "string" needs no
// quotes. The contents of a string are also tried as JSON, which is how a dump without --decode has a JSON value.
Result<> RecordEncoder::encode_part(PartEncoder& part, record::NullableBytes& text, format::TextSyntax syntax,
                                    std::string_view message_name) {
  using enum format::TextSyntax;
  if (!part.schema || !text) return {};
  const MessageEncoder* encoder = MQ_TRY(find_encoder(part, message_name));
  schema::Codec& codec = *encoder->codec;
  part.output.clear();
  part.output.append(encoder->prefix);
  const bool is_csv_row = format_.kind == format::Format::Kind::csv && &part == &value_;
  const auto encode_json = [&] {
    return codec.encode_value(*text, is_csv_row ? schema::InputStyle::csv : schema::InputStyle::json, part.output);
  };
  Result<> result = syntax == string ? encode_string(codec, *text, part.output) : encode_json();
  if (!result && syntax == string) {
    if (Result<> json_result = encode_json(); json_result || has_json_delimiter(*text)) result = json_result;
  } else if (!result && syntax == unknown && (&part == &key_ || !has_json_delimiter(*text))) {
    if (encode_string(codec, *text, part.output)) result = {};
  }
  if (!result)
    return make_error(ErrorCode::bad_input, "the {} does not fit its schema: {}", part.name, result.error().message);
  text = part.output.view();
  return {};
}

Result<> RecordEncoder::encode_string(schema::Codec& codec, std::string_view text, Buffer& output) {
  quoted_text_.clear();
  if (!append_json_string(quoted_text_, text)) return make_error(ErrorCode::bad_input, "it is not UTF-8");
  return codec.encode_value(quoted_text_.view(), schema::InputStyle::json, output);
}

}  // namespace mq::tools
