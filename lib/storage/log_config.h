#pragma once
#include "env/clock_skew.h"
#include "storage/file_cache.h"

namespace mq::storage {

class WriteAheadLog;

struct LogConfig {
  std::int64_t segment_bytes = 1 << 30;
  Millis segment_time = 168h;
  std::int32_t index_interval_bytes = 4096;
  std::int64_t segment_index_bytes = 10 << 20;
  bool sync = true;  // If false, written records count as synced.
  bool is_delete_enabled = true;
  bool compact = false;
  Millis retention_time = 168h;       // Measured from the append. Negative: unlimited.
  std::int64_t retention_bytes = -1;  // Negative: unlimited.
  Millis delete_retention = 24h;
  Millis min_compaction_lag = 0ms;
  Millis max_compaction_lag = Millis::max();
  double min_cleanable_ratio = 0.5;
  Millis producer_expiry = 24h;
};

// Dependencies that all logs of a broker share. They must outlive the logs and their tasks.
struct Context {
  env::Disk& disk;
  env::Clock& clock;
  FileCache& files;
  std::size_t cleaner_memory_bytes = 32 << 20;  // Memory for the keys of one compaction, at about 27 bytes each.
  WriteAheadLog* write_ahead_log = nullptr;     // Null if each log syncs its own segments.
  const env::ClockSkew* clock_skew = nullptr;   // Null if the wall clock is always trusted.
};

}  // namespace mq::storage
