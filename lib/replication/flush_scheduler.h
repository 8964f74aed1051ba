#pragma once
#include <deque>
#include <limits>
#include <mutex>
#include <vector>

#include "base/histogram.h"
#include "env/loop.h"
#include "replication/replica.h"
#include "storage/write_ahead_log.h"

namespace mq::replication {

// Group commit: the appends that arrive during one round of syncs form the next round. Small appends share one sync of
// the write-ahead log. Large appends sync their segments in separate rounds, so they do not delay the small ones.
// Thread-safe.
class FlushScheduler {
 public:
  FlushScheduler(env::Executor& pool, env::Clock& clock, storage::WriteAheadLog& write_ahead_log)
      : pool_(pool), clock_(clock), write_ahead_log_(write_ahead_log) {}

  void schedule_sync(ReplicaPtr replica, storage::SyncTarget target);
  // Runs the due maintenance tasks of the write-ahead log on the pool.
  void maintain_write_ahead_log();

  Histogram durations;

 private:
  struct Queue {
    void (FlushScheduler::*run_round)();
    int max_round_count = 1;
    std::size_t max_round_size = std::numeric_limits<std::size_t>::max();
    int round_count = 0;  // Rounds that are posted or running.
    bool is_round_posted = false;
    std::deque<ReplicaPtr> replicas;
  };

  void post_round(Queue& queue);
  [[nodiscard]] std::vector<ReplicaPtr> begin_round(Queue& queue);
  void end_round(Queue& queue);
  void run_write_ahead_round();
  void run_segment_round();
  void record_duration(Instant start_time);

  env::Executor& pool_;
  env::Clock& clock_;
  storage::WriteAheadLog& write_ahead_log_;
  std::atomic<bool> is_maintenance_running_ = false;
  std::mutex mutex_;
  Queue write_ahead_queue_{.run_round = &FlushScheduler::run_write_ahead_round};
  // Concurrent syncs share flushes of the disk's cache, and one slow sync delays only its own round.
  Queue segment_queue_{.run_round = &FlushScheduler::run_segment_round, .max_round_count = 4, .max_round_size = 8};
};

}  // namespace mq::replication
