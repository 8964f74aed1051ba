#include "replication/disk_work.h"

#include "base/log.h"
#include "storage/log_sync.h"

namespace mq::replication {

void run_log_maintenance(env::Executor& pool, std::vector<ReplicaPtr> replicas, storage::MaintenanceScope scope,
                         Job on_complete) {
  std::unique_ptr<storage::MaintenanceTask> task;
  while (!replicas.empty() && !(task = replicas.back()->begin_maintenance(scope))) replicas.pop_back();
  if (!task) return on_complete();
  task->start_writeback();
  task->run_disk_work();

  pool.continue_with([&pool, replicas = std::move(replicas), scope, on_complete = std::move(on_complete),
                      task = std::move(task)]() mutable {
    if (const auto result = replicas.back()->finish_maintenance(*task); !result) {
      log::warn("{}: {}", replicas.back()->get_name().to_string(), result.error().message);
      replicas.pop_back();
    } else if (scope != storage::MaintenanceScope::compaction) {
      replicas.pop_back();  // A busy log always has another recovery point due.
    }
    pool.post([&pool, replicas = std::move(replicas), scope, on_complete = std::move(on_complete)]() mutable {
      run_log_maintenance(pool, std::move(replicas), scope, std::move(on_complete));
    });
  });
}

void close_replicas(env::Executor& pool, env::Disk& disk, const env::Path& data_directory,
                    std::vector<ReplicaPtr> replicas, Callback<Result<>> on_complete) {
  struct ClosingReplica {
    ReplicaPtr replica;
    Replica::CloseStep last_step = &storage::Log::close;
    Result<> result;
  };
  const auto entries = std::make_shared<std::vector<ClosingReplica>>();
  std::vector<env::Path> directories;
  for (ReplicaPtr& replica : replicas) {
    directories.push_back(data_directory + '/' + replica->get_name().to_string());
    entries->emplace_back(std::move(replica));
  }
  const bool syncs_file_system = entries->size() >= storage::min_logs_for_file_system_sync;
  const auto prepare_replica = [entries](std::size_t index) {
    ClosingReplica& entry = (*entries)[index];
    if (entry.replica->close(&storage::Log::prepare_close)) entry.last_step = &storage::Log::close_synced_log;
  };
  run_in_parallel(
      pool, syncs_file_system ? entries->size() : 0, prepare_replica,
      [&pool, &disk, entries, syncs_file_system, directories, on_complete = std::move(on_complete)]() mutable {
        const bool is_synced = syncs_file_system && disk.sync_file_systems(directories);
        const auto close_replica = [entries, is_synced](std::size_t index) {
          ClosingReplica& entry = (*entries)[index];
          entry.result = entry.replica->close(is_synced ? entry.last_step : &storage::Log::close);
        };
        run_in_parallel(
            pool, entries->size(), close_replica, [entries, on_complete = std::move(on_complete)]() mutable {
              const auto failed_entry = std::ranges::find_if(*entries, [](const auto& entry) { return !entry.result; });
              on_complete(failed_entry == entries->end() ? Result<>() : failed_entry->result);
            });
      });
}

void run_in_parallel(env::Executor& pool, std::size_t count, std::function<void(std::size_t)> work, Job on_complete) {
  struct ParallelState {
    std::function<void(std::size_t)> work;
    Job on_complete;
    std::atomic<std::size_t> remaining_count;
  };
  if (count == 0) return pool.post(std::move(on_complete));
  const auto state = std::make_shared<ParallelState>(std::move(work), std::move(on_complete), count);
  for (std::size_t index = 0; index < count; ++index) {
    pool.post([state, index] {
      state->work(index);
      if (--state->remaining_count == 0) state->on_complete();
    });
  }
}

}  // namespace mq::replication
