#pragma once
#include "base/histogram.h"

namespace mq::broker {

// Totals since the broker started. Thread-safe.
struct Counters {
  using Counter = std::atomic<std::uint64_t>;

  std::array<Histogram, 128> requests;  // Indexed by the key of a Kafka API.
  Counter produced_records = 0;
  Counter produced_bytes = 0;
  Counter fetched_bytes = 0;
  Counter rejected_writes = 0;
  Counter failed_authentications = 0;
  Counter denials = 0;
  Counter schema_registry_requests = 0;
  Counter schema_registry_failures = 0;
  Counter accepted_connections = 0;
};

}  // namespace mq::broker
