#include "replication/flush_scheduler.h"

#include "base/log.h"

namespace mq::replication {

void FlushScheduler::schedule_sync(ReplicaPtr replica, storage::SyncTarget target) {
  Queue& queue = target == storage::SyncTarget::write_ahead_log ? write_ahead_queue_ : segment_queue_;
  std::unique_lock lock(mutex_);
  queue.replicas.push_back(std::move(replica));
  if (queue.is_round_posted || queue.round_count == queue.max_round_count) return;
  ++queue.round_count;
  queue.is_round_posted = true;
  lock.unlock();
  // The round starts after the loop's current job, so that it covers all partitions of a request.
  env::Loop* const loop = env::Loop::get_current();
  loop ? loop->post([this, &queue] { post_round(queue); }) : post_round(queue);
}

void FlushScheduler::post_round(Queue& queue) {
  pool_.post([this, &queue] { (this->*queue.run_round)(); });
}

std::vector<ReplicaPtr> FlushScheduler::begin_round(Queue& queue) {
  const std::lock_guard lock(mutex_);
  const auto end = queue.replicas.begin() + std::min(queue.replicas.size(), queue.max_round_size);
  std::vector<ReplicaPtr> replicas(std::move_iterator(queue.replicas.begin()), std::move_iterator(end));
  queue.replicas.erase(queue.replicas.begin(), end);
  queue.is_round_posted = !queue.replicas.empty() && queue.round_count < queue.max_round_count;
  if (queue.is_round_posted) {
    ++queue.round_count;
    post_round(queue);
  }
  return replicas;
}

void FlushScheduler::end_round(Queue& queue) {
  std::unique_lock lock(mutex_);
  if (queue.replicas.empty() || std::exchange(queue.is_round_posted, true)) return void(--queue.round_count);
  lock.unlock();
  pool_.defer([this, &queue] { (this->*queue.run_round)(); });
}

void FlushScheduler::record_duration(Instant start_time) {
  const std::lock_guard lock(mutex_);
  durations.record_duration(clock_.now() - start_time);
}

void FlushScheduler::run_write_ahead_round() {
  std::vector<std::pair<ReplicaPtr, storage::WriteAheadPosition>> appends;
  for (ReplicaPtr& replica : begin_round(write_ahead_queue_)) {
    if (const auto position = replica->begin_write_ahead()) {
      appends.emplace_back(std::move(replica), *position);
    } else {
      schedule_sync(std::move(replica), storage::SyncTarget::segment);
    }
  }
  const Instant start_time = clock_.now();
  const bool is_synced = !appends.empty() && write_ahead_log_.sync_entries();
  if (is_synced) record_duration(start_time);

  pool_.continue_with([this, is_synced, appends = std::move(appends)] {
    for (const auto& [replica, position] : appends)
      is_synced ? replica->finish_write_ahead(position) : schedule_sync(replica, storage::SyncTarget::segment);
    maintain_write_ahead_log();
    end_round(write_ahead_queue_);
  });
}

void FlushScheduler::run_segment_round() {
  std::vector<std::pair<ReplicaPtr, std::unique_ptr<storage::MaintenanceTask>>> tasks;
  for (ReplicaPtr& replica : begin_round(segment_queue_)) {
    if (auto task = replica->begin_sync()) tasks.emplace_back(std::move(replica), std::move(task));
  }
  if (tasks.size() > 1) {
    for (const auto& [replica, task] : tasks) task->start_writeback();
  }
  const Instant start_time = clock_.now();
  for (const auto& [replica, task] : tasks) task->run_disk_work();
  if (!tasks.empty()) record_duration(start_time);

  pool_.continue_with([this, tasks = std::move(tasks)] {
    for (const auto& [replica, task] : tasks) replica->finish_sync(*task);
    end_round(segment_queue_);
  });
}

void FlushScheduler::maintain_write_ahead_log() {
  if (is_maintenance_running_.exchange(true)) return;
  auto due_task = write_ahead_log_.create_maintenance_task();
  if (!due_task) return is_maintenance_running_.store(false);
  pool_.post([this, task = std::move(due_task)]() mutable {
    task->run_disk_work();
    pool_.continue_with([this, task = std::move(task)] {
      if (const auto result = task->apply_result(); !result)
        log::warn("cannot recycle the write-ahead log: {}", result.error().message);
      is_maintenance_running_ = false;
      maintain_write_ahead_log();
    });
  });
}

}  // namespace mq::replication
