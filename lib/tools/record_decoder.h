#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "format/printer.h"
#include "format/record_filter.h"
#include "schema/codec_cache.h"
#include "tools/record_encoder.h"

namespace mq::tools {

// A registry, or its topic in a data directory. A missing schema is ErrorCode::not_found, an invalid one
// ErrorCode::bad_input, and any other error means that the source is unavailable.
struct SchemaSource {
  schema::CodecCache::SchemaLookup find_schema;
  std::function<Result<bool>(const std::string& subject)> has_subject;

  [[nodiscard]] static SchemaSource from_registry(RegistryEndpoints endpoints);
};

// Converts keys and values to JSON, and reports each record for which that fails.
class RecordDecoder {
 public:
  // Decodes each value, and each key that has a schema id.
  explicit RecordDecoder(SchemaSource source);
  RecordDecoder(const RecordDecoder&) = delete;
  // Decodes each value with `value_schema`, whether or not it has a schema id.
  [[nodiscard]] static Result<std::unique_ptr<RecordDecoder>> make_for_schema(const WriterSchema& value_schema);

  // Replaces the key and the value of `record` with views that are valid until the next call, and returns which it has
  // replaced. Fails only if the SchemaSource is unavailable.
  [[nodiscard]] Result<format::JsonParts> decode_record(const TopicPartition& source, record::Record& record);
  // Tests the result of decode_record(). A key that is a JSON string matches by its contents.
  [[nodiscard]] bool matches_filter(format::RecordFilter& filter, const TopicPartition& source, record::Record record,
                                    format::JsonParts json_parts);
  [[nodiscard]] bool has_undecoded_records() const { return has_undecoded_records_; }

 private:
  [[nodiscard]] Result<schema::SchemaPointer> find_schema(const schema::SchemaId& id);
  [[nodiscard]] Result<bool> has_key_subject(const std::string& topic);
  [[nodiscard]] Result<> decode_part(const record::Record& record, schema::RecordPart part, Buffer& output);
  [[nodiscard]] Result<bool> decode_key(const TopicPartition& source, const record::Record& record);
  [[nodiscard]] Result<> decode_value(const record::Record& record);
  // Fails with `error` if it does not concern the record.
  [[nodiscard]] Result<> report_failure(const TopicPartition& source, Offset offset, std::string_view part_name,
                                        const Error& error);

  SchemaSource source_;
  schema::CodecCache codecs_;
  std::unique_ptr<schema::Codec> unframed_codec_;  // Set only for a single schema, which applies to no key.
  std::map<schema::SchemaId, Error> lookup_errors_;
  std::map<std::string, bool> has_key_subject_by_topic_;
  format::JsonParts json_parts_;
  Buffer key_;
  Buffer value_;
  std::string key_contents_;
  bool has_undecoded_records_ = false;
};

}  // namespace mq::tools
