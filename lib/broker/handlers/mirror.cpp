#include "protocol/messages/mirror.h"

#include "async/await.h"
#include "async/when_all.h"
#include "broker/access/authorization_filters.h"
#include "replication/disk_work.h"

namespace mq::broker {
namespace {

using protocol::MirrorAppendRequest;
using protocol::MirrorAppendResponse;

// Blocks on the disk.
Result<replication::AppendedRecords> append_mirrored_partition(replication::ReplicaManager& replicas,
                                                               const metadata::Topic* topic,
                                                               const MirrorAppendRequest::Partition& partition) {
  if (!topic) return make_error(ErrorCode::unknown_topic_id);
  if (metadata::is_internal(topic->name))
    return make_error(ErrorCode::invalid_topic_exception, "clients cannot write to the internal topic {}", topic->name);
  const replication::MirroredRange range{partition.start_offset, partition.end_offset,
                                         partition.records.get_memory().bytes};
  MQ_TRY(replication::validate_mirrored_range(range));
  if (!partition.log_start_offset.is_valid() || partition.log_start_offset > partition.end_offset) {
    return make_error(ErrorCode::invalid_request, "log_start_offset={} is not between 0 and end_offset={}",
                      partition.log_start_offset, partition.end_offset);
  }
  replication::ReplicaPtr replica = MQ_TRY(replicas.get_replica(topic, partition.index));
  const replication::AppendResult append_result = MQ_TRY(replica->append_mirrored(range));
  return replication::AppendedRecords{.replica = std::move(replica), .append_result = append_result};
}

Task<ErrorCode> raise_log_start(env::Loop& loop, replication::ReplicaPtr replica, Offset log_start, Instant deadline) {
  co_return co_await async::wait_for<ErrorCode>(loop, [&](Callback<ErrorCode> on_complete) {
    replica->delete_records(log_start, deadline, std::move(on_complete));
  });
}

// The broker of a backup directory exits before its next retention check.
Task<bool> delete_old_segments(env::Loop& loop, env::Executor& pool, std::vector<replication::ReplicaPtr> replicas) {
  co_return co_await async::call_on_executor<bool>(loop, pool, [&](Callback<bool> on_complete) {
    replication::run_log_maintenance(pool, std::move(replicas), storage::MaintenanceScope::retention,
                                     [on_complete = std::move(on_complete)]() mutable { on_complete(true); });
  });
}

Task<MirrorAppendResponse> handle_mirror_append(RequestContext& context, MirrorAppendRequest& request,
                                                replication::ReplicaManager& replicas, Counters& counters) {
  env::Loop& loop = context.get_loop();
  const metadata::ImagePtr image = context.broker.get_image();
  MirrorAppendResponse response;
  std::vector<replication::AppendedRecords> appends;
  std::vector<std::pair<Offset, MirrorAppendResponse::Partition*>> log_starts;  // Parallel to `appends`.
  response.topics.reserve(request.topics.size());
  co_await async::run_on_executor(loop, replicas.get_pool(), [&] {
    for (const MirrorAppendRequest::Topic& requested_topic : request.topics) {
      const metadata::Topic* topic = requested_topic.has_unknown_id ? nullptr : image->find_topic(requested_topic.id);
      response.topics.push_back({.id = requested_topic.id});
      auto& results = response.topics.back().partitions;
      results.reserve(requested_topic.partitions.size());
      for (const MirrorAppendRequest::Partition& partition : requested_topic.partitions) {
        auto appended_records = append_mirrored_partition(replicas, topic, partition);
        if (!appended_records) {
          results.push_back(
              {partition.index, to_wire(appended_records.error().code), appended_records.error().message});
          continue;
        }
        counters.produced_bytes += partition.records.size();
        results.push_back({.index = partition.index, .end_offset = appended_records->append_result.end});
        log_starts.emplace_back(partition.log_start_offset, &results.back());
        appends.push_back(std::move(*appended_records));
      }
    }
    return true;
  });
  if (appends.empty()) co_return response;

  // Later requests are appended during this request's sync and its round trip to the followers.
  request.topics.clear();
  context.connection->unblock_next_request(context.sequence);
  const Instant deadline = loop.now() + Millis(request.timeout_ms);
  const std::vector<ErrorCode> errors =
      co_await replication::wait_for_durability(loop, appends, replication::Durability::committed, deadline);
  std::vector<Task<ErrorCode>> deletions;
  std::vector<MirrorAppendResponse::Partition*> deletion_results;
  std::vector<replication::ReplicaPtr> trimmed_replicas;
  for (std::size_t index = 0; index < appends.size(); ++index) {
    const auto [log_start, result] = log_starts[index];
    result->error = to_wire(errors[index]);
    if (errors[index] != ErrorCode::none || log_start == Offset(0)) continue;
    const replication::AppendResult& append_result = appends[index].append_result;
    const bool raises_log_start = log_start > append_result.log_start;
    // An empty range repeats a deletion that a kill has interrupted.
    if (append_result.base > Offset(0) && (raises_log_start || append_result.base == append_result.end))
      trimmed_replicas.push_back(appends[index].replica);
    if (!raises_log_start) continue;
    deletions.push_back(raise_log_start(loop, appends[index].replica, log_start, deadline));
    deletion_results.push_back(result);
  }
  const std::vector<ErrorCode> deletion_errors = co_await async::when_all(std::move(deletions));
  for (std::size_t index = 0; index < deletion_errors.size(); ++index)
    deletion_results[index]->error = to_wire(deletion_errors[index]);
  if (!trimmed_replicas.empty()) co_await delete_old_segments(loop, replicas.get_pool(), std::move(trimmed_replicas));
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<MirrorAppendRequest> api) {
  return make_handler(api, handle_mirror_append, require_on_topics<Operation::alter>, &MirrorAppendResponse::topics);
}

}  // namespace mq::broker
