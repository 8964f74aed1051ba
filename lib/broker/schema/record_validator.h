#pragma once
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "async/limited_executor.h"
#include "async/task.h"
#include "broker/broker_state.h"
#include "record/rejected_records.h"
#include "schema/wire_format.h"

namespace mq::broker {

class SchemaRegistry;

struct ValidatedParts {
  bool key = false;
  bool value = false;
};

// Reads key.schema.validation and value.schema.validation. `topic` may be null.
[[nodiscard]] ValidatedParts get_validated_parts(const BrokerState& broker, const metadata::Image& image,
                                                 const metadata::Topic* topic);

// Checks that produced records decode by the schemas of their topic's subjects. Thread-safe.
class RecordValidator {
 public:
  RecordValidator(const BrokerState& broker, env::Executor& pool, SchemaRegistry& registry);

  // Fails with invalid_record after calling `on_rejected`, on any thread, for each invalid record. Fails with a
  // retriable error if the registry is unavailable.
  Task<Result<>> validate_batch(env::Loop& loop, const std::string& topic, ValidatedParts parts, std::string_view bytes,
                                const record::OnRejectedRecord& on_rejected);

 private:
  using SchemaKey = std::pair<std::string, schema::SchemaId>;  // A subject and an id.
  using SchemaResult = Result<schema::SchemaPointer>;
  struct CachedSchema {
    schema::SchemaPointer schema;
    Instant expiration_time;
  };
  class BatchCheck;

  // The outer result fails if the registry is unavailable.
  Task<Result<SchemaResult>> fetch_schema(env::Loop& loop, const SchemaKey& key);
  [[nodiscard]] schema::SchemaPointer find_cached_schema(const SchemaKey& key, Instant now);

  const BrokerState& broker_;
  SchemaRegistry& registry_;
  std::mutex mutex_;
  std::map<SchemaKey, CachedSchema> cached_schemas_;
  async::LimitedExecutor executor_;
};

}  // namespace mq::broker
