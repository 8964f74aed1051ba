#include "tools/record_decoder.h"

#include <boost/json/value.hpp>

#include "base/diagnostics.h"
#include "schema/json_tree.h"

namespace mq::tools {
namespace {

// Other binary data can look like any number of schema ids.
constexpr std::size_t max_lookup_error_count = 10000;

bool is_record_error(const Error& error) {
  return error.code == ErrorCode::not_found || error.code == ErrorCode::bad_input;
}

}  // namespace

SchemaSource SchemaSource::from_registry(RegistryEndpoints endpoints) {
  const auto registry = std::make_shared<RegistryClient>(std::move(endpoints));
  return {[registry](const schema::SchemaId& id) -> Result<schema::SchemaPointer> {
            return registry->load_schema(MQ_TRY(registry->fetch_schema(id)));
          },
          [registry](const std::string& subject) -> Result<bool> {
            const auto versions = registry->list_versions(subject, true);
            if (!versions && !is_record_error(versions.error())) return make_error(versions.error());
            return versions.has_value();
          }};
}

RecordDecoder::RecordDecoder(SchemaSource source)
    : source_(std::move(source)), codecs_([this](const schema::SchemaId& id) { return find_schema(id); }) {}

Result<std::unique_ptr<RecordDecoder>> RecordDecoder::make_for_schema(const WriterSchema& value_schema) {
  auto decoder = std::make_unique<RecordDecoder>(
      SchemaSource{[schema = value_schema.schema](const schema::SchemaId& /*id*/) { return schema; }});
  decoder->unframed_codec_ = MQ_TRY(value_schema.schema->create_codec(value_schema.message_indexes));
  return decoder;
}

Result<schema::SchemaPointer> RecordDecoder::find_schema(const schema::SchemaId& id) {
  if (const auto entry = lookup_errors_.find(id); entry != lookup_errors_.end()) return make_error(entry->second);
  Result<schema::SchemaPointer> schema = source_.find_schema(id);
  if (schema || !is_record_error(schema.error())) return schema;
  if (lookup_errors_.size() == max_lookup_error_count) lookup_errors_.clear();
  const Error& error = lookup_errors_[id] = {
      schema.error().code,
      fmt::format("cannot load the schema with {}: {}", schema::describe_schema_id(id), schema.error().message)};
  return make_error(error);
}

Result<bool> RecordDecoder::has_key_subject(const std::string& topic) {
  if (!has_key_subject_by_topic_.contains(topic))
    has_key_subject_by_topic_.emplace(topic, MQ_TRY(source_.has_subject(topic + "-key")));
  return has_key_subject_by_topic_.at(topic);
}

Result<> RecordDecoder::decode_part(const record::Record& record, schema::RecordPart part, Buffer& output) {
  const auto [codec, payload] = MQ_TRY(codecs_.open_payload(MQ_TRY(parse_framed_data(record, part))));
  MQ_TRY(codec->decode_payload(payload, output));
  (part == schema::RecordPart::key ? json_parts_.key_message_name : json_parts_.value_message_name) =
      codec->get_message_name();
  return {};
}

// Many topics have plain keys, and a small 64-bit integer begins like a schema id. So such a key is decoded, and a
// failure is reported, only if the topic has a subject for its keys.
Result<bool> RecordDecoder::decode_key(const TopicPartition& source, const record::Record& record) {
  if (!record.key || unframed_codec_ || !parse_framed_data(record, schema::RecordPart::key)) return false;
  if (record.key->size() == sizeof(std::int64_t) && record.key->starts_with('\0') &&
      !MQ_TRY(has_key_subject(source.topic)))
    return false;
  key_.clear();
  const Result<> result = decode_part(record, schema::RecordPart::key, key_);
  if (!result && (!is_record_error(result.error()) || MQ_TRY(has_key_subject(source.topic))))
    MQ_TRY(report_failure(source, record.offset, "key", result.error()));
  return result.has_value();
}

Result<> RecordDecoder::decode_value(const record::Record& record) {
  value_.clear();
  if (!unframed_codec_) return decode_part(record, schema::RecordPart::value, value_);
  // The message indexes in a header select a Protobuf message, although the value itself has no prefix.
  const auto framed_data = parse_framed_data(record, schema::RecordPart::value);
  if (framed_data && framed_data->header_payload) return decode_part(record, schema::RecordPart::value, value_);
  const Result<> result = unframed_codec_->decode_payload(*record.value, value_);
  return result || decode_part(record, schema::RecordPart::value, value_) ? Result<>() : result;
}

Result<> RecordDecoder::report_failure(const TopicPartition& source, Offset offset, std::string_view part_name,
                                       const Error& error) {
  if (!is_record_error(error)) return make_error(error);
  has_undecoded_records_ = true;
  print_diagnostic(
      fmt::format("{}, offset {}: cannot decode the {}: {}", source.to_string(), offset, part_name, error.message));
  return {};
}

Result<format::JsonParts> RecordDecoder::decode_record(const TopicPartition& source, record::Record& record) {
  json_parts_ = {};
  json_parts_.has_key = MQ_TRY(decode_key(source, record));
  if (record.value) {
    const Result<> result = decode_value(record);
    if (!result) MQ_TRY(report_failure(source, record.offset, "value", result.error()));
    json_parts_.has_value = result.has_value();
  }
  if (json_parts_.has_key) record.key = key_.view();
  if (json_parts_.has_value) record.value = value_.view();
  return json_parts_;
}

bool RecordDecoder::matches_filter(format::RecordFilter& filter, const TopicPartition& source, record::Record record,
                                   format::JsonParts json_parts) {
  if (filter.is_active() && json_parts.has_key && record.key->starts_with('"')) {
    if (const auto text = schema::parse_json_tree(*record.key, 1)) record.key = key_contents_ = text->get_string();
  }
  return filter.matches_record(source, record);
}

}  // namespace mq::tools
