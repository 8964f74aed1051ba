#include "replication/topic_config.h"

namespace mq::replication {

TopicConfig TopicConfig::from_configs(const LayeredConfig& configs) {
  TopicConfig config;
  storage::LogConfig& log = config.log;
  log.segment_bytes = configs.get<"log.segment.bytes">();
  log.segment_time = configs.get<"log.roll.ms">();
  log.index_interval_bytes = configs.get<"log.index.interval.bytes">();
  log.segment_index_bytes = configs.get<"log.index.size.max.bytes">();
  log.sync = configs.get<"log.sync">() || configs.get<"log.flush.interval.messages">() == 1;
  log.is_delete_enabled = configs.get<"log.cleanup.policy">().contains("delete");
  log.compact = configs.get<"log.cleanup.policy">().contains("compact");
  log.retention_time = configs.get<"log.retention.ms">();
  log.retention_bytes = configs.get<"log.retention.bytes">();
  log.delete_retention = configs.get<"log.cleaner.delete.retention.ms">();
  log.min_compaction_lag = configs.get<"log.cleaner.min.compaction.lag.ms">();
  log.max_compaction_lag = configs.get<"log.cleaner.max.compaction.lag.ms">();
  log.min_cleanable_ratio = configs.get<"log.cleaner.min.cleanable.ratio">();
  log.producer_expiry = configs.get<"producer.id.expiration.ms">();

  config.max_batch_size = configs.get<"message.max.bytes">();
  const std::string_view codec = configs.get<"compression.type">();
  if (codec != "producer") config.compression = record::parse_compression(codec).value_or(record::Compression::none);
  config.compression_level = static_cast<int>(codec == "gzip"  ? configs.get<"compression.gzip.level">()
                                              : codec == "lz4" ? configs.get<"compression.lz4.level">()
                                                               : configs.get<"compression.zstd.level">());
  config.max_decompressed_record_size = configs.get<"max.decompressed.message.bytes">();
  config.log_append_time = configs.get<"log.message.timestamp.type">() == "LogAppendTime";
  config.max_timestamp_age = configs.get<"log.message.timestamp.before.max.ms">();
  config.max_timestamp_lead = configs.get<"log.message.timestamp.after.max.ms">();
  config.is_mirror_destination = configs.get<"log.mirror.state">() == "copying";
  config.is_backup = configs.get<"log.mirror.state">() == "backup";
  // The log start offset of a mirror's destination follows that of the source instead. The cleaner's rounds apply
  // retention too, so the maximum check interval alone would not disable it.
  if (config.is_mirror_destination ||
      configs.get<"log.retention.check.interval.ms">() == Millis(config_keys::int32_max)) {
    log.retention_time = -1ms;
    log.retention_bytes = -1;
  }
  return config;
}

record::ProduceConstraints TopicConfig::make_produce_rules(Timestamp now) const {
  record::ProduceConstraints constraints{.max_batch_size = max_batch_size, .requires_keys = log.compact};
  constraints.max_decompressed_record_size = max_decompressed_record_size;
  if (log_append_time) constraints.log_append_time = now;
  if (max_timestamp_age != Millis::max()) constraints.earliest_timestamp = now - max_timestamp_age.count();
  if (max_timestamp_lead.count() < constraints.latest_timestamp - now)
    constraints.latest_timestamp = now + max_timestamp_lead.count();
  return constraints;
}

}  // namespace mq::replication
