#pragma once
#include <functional>

#include "replication/replica.h"

namespace mq::replication {

// Verifies the stored batches of all replicas in turn, on the pool, so that corruption in data that nobody reads is
// found while another replica is still intact.
class Scrubber {
 public:
  Scrubber(env::Loop& loop, env::Executor& pool, std::int64_t bytes_per_second,
           std::function<std::vector<ReplicaPtr>()> get_replicas)
      : loop_(loop), pool_(pool), bytes_per_second_(bytes_per_second), get_replicas_(std::move(get_replicas)) {}

  void start_scrubbing();

 private:
  void schedule_step(Duration delay);
  void run_step();

  env::Loop& loop_;
  env::Executor& pool_;
  const std::int64_t bytes_per_second_;
  std::function<std::vector<ReplicaPtr>()> get_replicas_;
  std::vector<std::weak_ptr<Replica>> remaining_replicas_;  // The replicas that the current round has not verified yet.
};

}  // namespace mq::replication
