#pragma once
#include <functional>
#include <vector>

#include "env/loop.h"
#include "replication/replica.h"

// Replica work that blocks on the disk, and so runs on the thread pool.
namespace mq::replication {

// Runs the due maintenance tasks of each of `replicas` in turn, and then calls `on_complete`.
void run_log_maintenance(env::Executor& pool, std::vector<ReplicaPtr> replicas, storage::MaintenanceScope scope,
                         Job on_complete);

// Syncs and closes `replicas`, whose logs are in `data_directory`. `on_complete` receives the first error.
void close_replicas(env::Executor& pool, env::Disk& disk, const env::Path& data_directory,
                    std::vector<ReplicaPtr> replicas, Callback<Result<>> on_complete);

// Calls work(0) to work(count - 1) in parallel, and then calls `on_complete`.
void run_in_parallel(env::Executor& pool, std::size_t count, std::function<void(std::size_t)> work, Job on_complete);

}  // namespace mq::replication
