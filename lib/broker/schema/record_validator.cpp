#include "broker/schema/record_validator.h"

#include <optional>
#include <set>

#include "async/await.h"
#include "broker/schema/schema_registry.h"
#include "schema/codec_cache.h"

namespace mq::broker {
namespace {

// The remaining threads of the pool stay available for syncs.
constexpr std::size_t max_concurrent_validations = 3;
// Each unknown id costs a request to the registry.
constexpr std::size_t max_schemas_per_batch = 100;
constexpr std::size_t max_cached_schemas = 10'000;
// A permanent deletion takes effect after this time.
constexpr Duration schema_cache_lifetime = 1min;

}  // namespace

// Validates one batch. It needs a second pass if the first finds schemas that are not cached.
class RecordValidator::BatchCheck {
 public:
  BatchCheck(RecordValidator& validator, const std::string& topic, ValidatedParts parts, Instant now)
      : validator_(validator), topic_(topic), parts_(parts), now_(now) {}

  // The result is meaningful only if `missing_keys` is empty afterwards.
  Result<> check_records(std::string_view bytes, const record::OnRejectedRecord& on_rejected) {
    const auto batch = record::Batch::parse(bytes);
    if (!batch || !batch->is_crc_valid()) return {};  // The append rejects it, with Kafka's error for the cause.
    Buffer scratch;
    // Errors are reported only in a pass that has all schemas.
    std::vector<std::pair<std::int32_t, Error>> errors;
    record::RecordReader reader = MQ_TRY(record::RecordReader::open(*batch, scratch));
    record::Record record;
    for (std::int32_t index = 0; errors.size() < max_error_count && reader.read_next_record(record); ++index) {
      Result<> result;
      if (parts_.key && record.key) result = check_part(record, schema::RecordPart::key, key_codecs_);
      if (parts_.value && record.value && (result || !missing_keys.empty())) {
        Result<> value_result = check_part(record, schema::RecordPart::value, value_codecs_);
        if (result) result = std::move(value_result);
      }
      if (schemas.size() + missing_keys.size() > max_schemas_per_batch) {
        missing_keys.clear();
        return make_error(ErrorCode::invalid_record, "the batch names more than {} schemas", max_schemas_per_batch);
      }
      if (!result && missing_keys.empty()) errors.emplace_back(index, std::move(result.error()));
    }
    if (!missing_keys.empty()) return {};
    if (errors.empty()) return reader.check_end_of_input();
    for (const auto& [index, error] : errors)
      if (!on_rejected(index, error)) break;
    return make_error(ErrorCode::invalid_record, "record {} of the batch: {}", errors.front().first,
                      errors.front().second.message);
  }

  std::map<SchemaKey, SchemaResult> schemas;
  std::set<SchemaKey> missing_keys;

 private:
  static constexpr std::size_t max_error_count = 10'000;

  Result<> check_part(const record::Record& record, schema::RecordPart part, schema::CodecCache& codecs) {
    const Result<> result = schema::parse_framed_data(record, part)
                                .and_then([&](const schema::FramedData& data) { return codecs.open_payload(data); })
                                .and_then([](const schema::CodecCache::Payload& payload) {
                                  return payload.codec->validate_payload(payload.bytes);
                                });
    if (result) return {};
    return make_error(ErrorCode::invalid_record, "the {} fails schema validation: {}",
                      part == schema::RecordPart::key ? "key" : "value", result.error().message);
  }

  SchemaResult find_schema(std::string_view subject_suffix, const schema::SchemaId& id) {
    SchemaKey key(topic_ + std::string(subject_suffix), id);
    if (const auto entry = schemas.find(key); entry != schemas.end()) return entry->second;
    if (schema::SchemaPointer cached_schema =
            missing_keys.contains(key) ? nullptr : validator_.find_cached_schema(key, now_))
      return schemas.emplace(std::move(key), std::move(cached_schema)).first->second;
    missing_keys.insert(std::move(key));
    return make_error(ErrorCode::not_found);
  }

  RecordValidator& validator_;
  const std::string& topic_;
  ValidatedParts parts_;
  Instant now_;
  schema::CodecCache key_codecs_{std::bind_front(&BatchCheck::find_schema, this, "-key")};
  schema::CodecCache value_codecs_{std::bind_front(&BatchCheck::find_schema, this, "-value")};
};

ValidatedParts get_validated_parts(const BrokerState& broker, const metadata::Image& image,
                                   const metadata::Topic* topic) {
  if (!topic || topic->name == metadata::schemas_topic) return {};
  const LayeredConfig configs = image.get_config(broker.get_self(), broker.config.static_configs, topic);
  return {configs.get<"log.key.schema.validation">(), configs.get<"log.value.schema.validation">()};
}

RecordValidator::RecordValidator(const BrokerState& broker, env::Executor& pool, SchemaRegistry& registry)
    : broker_(broker), registry_(registry), executor_(pool, max_concurrent_validations) {}

Task<Result<>> RecordValidator::validate_batch(env::Loop& loop, const std::string& topic, ValidatedParts parts,
                                               std::string_view bytes, const record::OnRejectedRecord& on_rejected) {
  if (!metadata::is_schema_registry_enabled(broker_.get_static_config())) {
    co_return make_error(ErrorCode::invalid_record,
                         "topic {} has {}.schema.validation=true, but broker {} runs without --schema-registry", topic,
                         parts.value ? "value" : "key", broker_.get_self());
  }
  BatchCheck check(*this, topic, parts, loop.now());
  while (true) {
    Result<> result =
        co_await async::run_on_executor(loop, executor_, [&] { return check.check_records(bytes, on_rejected); });
    const std::set<SchemaKey> missing_keys = std::exchange(check.missing_keys, {});
    if (missing_keys.empty()) co_return result;
    for (const SchemaKey& key : missing_keys) {
      MQ_AWAIT(fetched_schema, fetch_schema(loop, key));
      check.schemas.emplace(key, std::move(*fetched_schema));
    }
  }
}

Task<Result<RecordValidator::SchemaResult>> RecordValidator::fetch_schema(env::Loop& loop, const SchemaKey& key) {
  const coordinator::RegistryResponse response = co_await registry_.submit_request(
      loop, coordinator::make_definition_request(key.first, key.second), {.is_admin = true});
  // Producers retry this error without refreshing their metadata.
  if (response.status >= 500)
    co_return make_error(ErrorCode::not_enough_replicas, "the schema registry is unavailable: {}", response.body.bytes);
  SchemaResult result = make_error(ErrorCode::not_found, "subject {} has no schema with the {}", key.first,
                                   schema::describe_schema_id(key.second));
  if (response.status != 404) {
    result = co_await async::run_on_executor(loop, executor_, [&] {
      return coordinator::parse_definition_response(response).and_then(schema::parse_schema);
    });
  }
  if (result) {
    const std::lock_guard lock(mutex_);
    if (cached_schemas_.size() == max_cached_schemas) cached_schemas_.clear();
    cached_schemas_[key] = {*result, loop.now() + schema_cache_lifetime};
  }
  co_return Result<SchemaResult>(std::in_place, std::move(result));
}

schema::SchemaPointer RecordValidator::find_cached_schema(const SchemaKey& key, Instant now) {
  const std::lock_guard lock(mutex_);
  const auto entry = cached_schemas_.find(key);
  return entry != cached_schemas_.end() && now < entry->second.expiration_time ? entry->second.schema : nullptr;
}

}  // namespace mq::broker
