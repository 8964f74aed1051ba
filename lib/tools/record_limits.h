#pragma once
#include "client/producer.h"

namespace mq::tools {

// The topic configs by which a broker rejects a record. With the default values, no record is rejected.
struct RecordLimits {
  bool requires_key = false;
  std::size_t max_batch_size = std::numeric_limits<std::size_t>::max();  // The size limit before compression.
  Millis max_timestamp_age = Millis::max();
  Millis max_timestamp_lead = Millis::max();

  [[nodiscard]] bool may_exceed_size(std::size_t record_size_bound) const {
    return record::batch_header_size + record_size_bound > max_batch_size;
  }
  // Estimates whether the broker would reject `record`. It assumes incompressible data, and that the broker's time is
  // `now`.
  [[nodiscard]] bool may_reject(const client::Record& record, Timestamp now) const;
};

// Returns the defaults if the configs cannot be read, for example by a user who may only write. `topic` must be loaded.
Task<RecordLimits> fetch_record_limits(client::Cluster& cluster, std::string topic);

}  // namespace mq::tools
