#include "replication/scrubber.h"

namespace mq::replication {
namespace {

constexpr Duration start_delay = 1s;
constexpr Duration round_interval = 10s;
constexpr std::int64_t max_step_bytes = 1 << 20;
// Opening and reading a small log costs the disk as much as reading this many bytes.
constexpr std::uint64_t min_accounted_bytes = 32 << 10;

}  // namespace

void Scrubber::start_scrubbing() {
  if (bytes_per_second_ > 0) schedule_step(start_delay);
}

void Scrubber::schedule_step(Duration delay) {
  loop_.post([this, delay] { loop_.post_after(delay, [this] { pool_.post([this] { run_step(); }); }); });
}

void Scrubber::run_step() {
  if (remaining_replicas_.empty()) remaining_replicas_.assign_range(get_replicas_());
  for (; !remaining_replicas_.empty(); remaining_replicas_.pop_back()) {
    const ReplicaPtr replica = remaining_replicas_.back().lock();
    auto task = replica ? replica->begin_scrub(std::min(bytes_per_second_, max_step_bytes)) : nullptr;
    if (!task) continue;
    task->run_disk_work();
    return pool_.continue_with([this, replica, task = std::move(task)] {
      if (!replica->finish_scrub(*task)) remaining_replicas_.pop_back();
      const double delay_seconds =
          static_cast<double>(std::max(task->get_bytes_read(), min_accounted_bytes)) / bytes_per_second_;
      schedule_step(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(delay_seconds)));
    });
  }
  schedule_step(round_interval);
}

}  // namespace mq::replication
