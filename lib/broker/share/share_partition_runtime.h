#pragma once
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "broker/share/dead_letter_writer.h"
#include "broker/share/share_log_reader.h"
#include "replication/watcher_list.h"

namespace mq::broker {

// Runs a SharePartition on the leader of its partition, for one leader epoch. Thread-safe: a request runs on its own
// loop, under one short lock.
//
// A change is made in memory, and a whole snapshot is then sent to the share coordinator. Several writes may be in
// flight. The coordinator rejects them once another runtime has loaded the state, and this runtime then ends.
class SharePartitionRuntime : public std::enable_shared_from_this<SharePartitionRuntime> {
 public:
  struct PendingWrite {
    coordinator::SharePartitionState state;
    Instant start_time;
  };

  // `loop` runs the loading, the timer, and the writes that no request waits for.
  SharePartitionRuntime(const CoordinatorDependencies& dependencies, ShareChannel& channel, env::Loop& loop,
                        ShareSource source);

  void start_loading();
  // Checks that the state has not been reset, before any further record is acquired.
  void revalidate_state();
  [[nodiscard]] LeaderEpoch get_epoch() const { return source_.epoch; }
  // Returns the error for a client if this runtime has ended, and otherwise ErrorCode::none.
  [[nodiscard]] ErrorCode get_end_error() const;

  [[nodiscard]] Result<> acquire_records(const coordinator::SharePartitionConfig& config, ShareRead& read);
  // The caller must send the returned state to the coordinator, and pass the result to finish_write().
  [[nodiscard]] Result<PendingWrite> acknowledge_records(const coordinator::SharePartitionConfig& config,
                                                         coordinator::LockOwner owner,
                                                         std::span<const protocol::AcknowledgementBatch> batches);
  // Returns the error for the client.
  ErrorCode finish_write(Instant start_time, ErrorCode error);
  void release_locks(coordinator::LockOwner owner);
  [[nodiscard]] bool has_locks(coordinator::LockOwner owner) const;

 private:
  Task<> load_state(std::shared_ptr<SharePartitionRuntime> self);
  [[nodiscard]] Result<Offset> find_reset_offset() const;
  Task<> run_background_writes(std::shared_ptr<SharePartitionRuntime> self);
  void on_timer(Instant deadline);

  // These functions require the lock.
  [[nodiscard]] PendingWrite begin_write();
  void process_change(Offset previous_fetch_offset);
  void end_runtime(ErrorCode error);

  const CoordinatorDependencies& dependencies_;
  ShareChannel& channel_;
  env::Loop& loop_;
  const ShareSource source_;

  mutable std::mutex mutex_;
  std::optional<coordinator::SharePartition> state_;  // Set from the end of loading to the end of the runtime.
  ErrorCode end_error_ = ErrorCode::none;
  ShareLogReader reader_;
  replication::WatcherList watchers_;
  std::int32_t state_epoch_ = 0;
  std::uint32_t snapshot_epoch_ = 0;
  Instant lease_end_time_ = Instant::min();  // Only requests that arrived earlier may acquire records.
  bool is_write_requested_ = false;
  bool is_writing_in_background_ = false;
  Instant timer_deadline_ = coordinator::no_deadline;
};

}  // namespace mq::broker
