#pragma once
#include <optional>

#include "config/layered_config.h"
#include "record/batch.h"
#include "storage/log.h"

namespace mq::replication {

// A topic's configs, parsed for its partitions.
struct TopicConfig {
  storage::LogConfig log;
  std::size_t max_batch_size = 0;
  std::optional<record::Compression> compression;  // If empty, the producer's codec is retained.
  int compression_level = 0;
  std::size_t max_decompressed_record_size = record::max_decompressed_size;
  bool log_append_time = false;
  Millis max_timestamp_age{};
  Millis max_timestamp_lead{};
  bool is_mirror_destination = false;  // mirror.state=copying
  bool is_backup = false;              // mirror.state=backup

  [[nodiscard]] static TopicConfig from_configs(const LayeredConfig& configs);
  [[nodiscard]] record::ProduceConstraints make_produce_rules(Timestamp now) const;
};

}  // namespace mq::replication
