#pragma once
#include "base/offset_spec.h"
#include "format/format.h"
#include "format/record_filter.h"
#include "tools/client_config.h"
#include "tools/record_decoder.h"

namespace mq::tools {

struct ConsumeJob {
  client::Cluster::Names topics;
  std::optional<format::Regex> topic_pattern;  // Selects further topics, also those that are created later.
  std::vector<std::int64_t> partitions;        // Empty selects all partitions.
  std::optional<std::string> group;
  std::optional<std::string> share_group;  // Excludes `group`, and everything that selects partitions or offsets.
  OffsetSpec start_spec;  // The start position. In a group, it applies only to partitions without a committed offset.
  std::optional<OffsetSpec> end_spec;
  bool stops_at_log_end = false;
  std::optional<std::int64_t> count;  // Like `expected_count`, it counts only the records that match the filter.
  std::optional<std::int64_t> expected_count;
  std::optional<Millis> timeout;
  std::optional<Millis> deadline;  // Limits the whole job, which then waits for missing topics.
  format::Format format;
  std::shared_ptr<RecordDecoder> decoder;        // If set, the filter and the printer get decoded records.
  std::optional<std::string> destination_topic;  // The topic to copy the records to, instead of standard output.
  // If true, a copied record keeps its partition, provided that `destination_topic` has as many partitions as the
  // source topic.
  bool preserves_partitions = true;
  bool commits_offsets = true;  // If false, `group` only assigns partitions and provides their start offsets.
  bool skips_unprintable_records = false;  // Otherwise a record that a deserializer rejects fails the job.
  // As Kafka's console consumer does, the job waits for missing topics, succeeds at the timeout before `count` is
  // reached, and reports its record count on stderr.
  bool has_kafka_semantics = false;

  [[nodiscard]] bool is_bounded() const { return end_spec || stops_at_log_end; }
};

// Writes the records that match `filter`, and returns the exit status.
[[nodiscard]] Result<int> run_consume_job(const ConsumeJob& job, format::RecordFilter filter,
                                          ClientConfig client_config);

}  // namespace mq::tools
