#include <ranges>

#include "async/await.h"
#include "async/when_all.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/lookup.h"
#include "env/nonblocking_read_scope.h"
#include "protocol/messages/cluster.h"

// Offset and producer queries on one replica's log, and DeleteRecords.
namespace mq::broker {
namespace {

using namespace protocol;
using replication::LogOffsetSnapshot;
using replication::Replica;

// Each deletion waits for a sync on every replica. Concurrent deletions overlap those waits, and the limit keeps a wide
// request from delaying the syncs of other topics.
constexpr std::size_t max_concurrent_deletions = 64;

// Calls fill_result(replica, requested_partition, result) for each partition of `request`, or sets the partition's
// error.
template <class Request, class FillResult>
typename Request::Response for_each_replica(const RequestContext& context, const Request& request,
                                            const replication::ReplicaManager& replicas, FillResult fill_result) {
  typename Request::Response response;
  const metadata::ImagePtr image = context.broker.get_image();
  for (const auto& topic : request.topics) {
    auto& partition_results = response.topics.emplace_back(topic.name).partitions;
    for (const auto& requested_partition : topic.partitions) {
      auto& result = partition_results.emplace_back();
      if constexpr (requires { requested_partition.index; }) {
        result.index = requested_partition.index;
      } else {
        result.index = requested_partition;
      }
      const auto replica = replicas.get_replica(image->find_topic(topic.name), result.index);
      result.error =
          to_wire(replica ? get_error_code(fill_result(**replica, requested_partition, result)) : replica.error().code);
    }
  }
  return response;
}

Result<std::optional<storage::TimedOffset>> find_offset(storage::Log& log, const LogOffsetSnapshot& offsets,
                                                        Offset end_offset, Timestamp timestamp) {
  switch (timestamp) {
    case ListOffsetsRequest::earliest_timestamp:
    case ListOffsetsRequest::earliest_local_timestamp:
      return storage::TimedOffset{offsets.log_start, -1, log.get_epoch_at(offsets.log_start)};
    case ListOffsetsRequest::latest_timestamp:
      return storage::TimedOffset{end_offset, -1, offsets.epoch};
    case ListOffsetsRequest::latest_tiered_timestamp:
    case ListOffsetsRequest::earliest_pending_upload_timestamp:
      return std::nullopt;
    default:
      const auto timed_offset =
          MQ_TRY(timestamp == ListOffsetsRequest::max_timestamp ? log.find_max_timestamp()
                                                                : log.find_offset_by_timestamp(timestamp));
      return timed_offset && timed_offset->offset < end_offset ? timed_offset : std::nullopt;
  }
}

// Versions 7, 8, 9 and 11 each added one negative sentinel.
Timestamp get_min_timestamp(Version version) {
  return ListOffsetsRequest::earliest_timestamp - std::clamp(version - 6, 0, 3) - (version >= 11 ? 1 : 0);
}

ListOffsetsResponse look_up_offsets(const RequestContext& context, ListOffsetsRequest& request,
                                    replication::ReplicaManager& replicas) {
  auto duplicates = remove_duplicate_partitions(request.topics, &ListOffsetsRequest::Partition::index);
  const bool allows_followers = request.replica == ListOffsetsRequest::debugging_replica;
  return for_each_replica(
      context, request, replicas, [&](Replica& replica, const auto& requested_partition, auto& result) {
        const auto look_up_offset = [&](storage::Log& log, const LogOffsetSnapshot& offsets) -> Result<> {
          if (duplicates[replica.get_name().topic].contains(requested_partition.index))
            return make_error(ErrorCode::invalid_request);
          if (requested_partition.timestamp < get_min_timestamp(context.get_version()))
            return make_error(ErrorCode::unsupported_version);
          const Offset end_offset = allows_followers                                 ? offsets.log_end
                                    : request.isolation == Isolation::read_committed ? offsets.last_stable
                                                                                     : offsets.high_watermark;
          const auto timed_offset = MQ_TRY(find_offset(log, offsets, end_offset, requested_partition.timestamp));
          if (!allows_followers && !offsets.is_high_watermark_current &&
              (!timed_offset || requested_partition.timestamp == ListOffsetsRequest::latest_timestamp)) {
            return make_error(context.get_version() >= 5 ? ErrorCode::offset_not_available
                                                         : ErrorCode::leader_not_available);
          }
          if (timed_offset)
            result = {result.index, ErrorCode::none, timed_offset->timestamp, timed_offset->offset,
                      timed_offset->epoch};
          return {};
        };
        const Replica::Role role = allows_followers ? Replica::Role::any : Replica::Role::leader;
        return env::run_with_prefetch(
            [&] { return replica.inspect_log(role, requested_partition.current_epoch, look_up_offset); });
      });
}

Task<ListOffsetsResponse> list_offsets(RequestContext& context, ListOffsetsRequest& request,
                                       replication::ReplicaManager& replicas, const BrokerEnvironment& environment) {
  const bool needs_disk_read = std::ranges::any_of(request.topics, [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& requested_partition) {
      return requested_partition.timestamp >= 0 || requested_partition.timestamp == ListOffsetsRequest::max_timestamp;
    });
  });
  if (!needs_disk_read) co_return look_up_offsets(context, request, replicas);
  co_return co_await async::run_on_executor(context.get_loop(), environment.pool,
                                            [&] { return look_up_offsets(context, request, replicas); });
}

Task<OffsetForLeaderEpochResponse> find_epoch_end_offsets(RequestContext& context, OffsetForLeaderEpochRequest& request,
                                                          replication::ReplicaManager& replicas) {
  co_return for_each_replica(
      context, request, replicas, [](Replica& replica, const auto& requested_partition, auto& result) {
        return replica.inspect_log(
            Replica::Role::leader, requested_partition.current_epoch,
            [&](storage::Log& log, const LogOffsetSnapshot& offsets) {
              if (!requested_partition.epoch.is_valid() || requested_partition.epoch > offsets.epoch) return Result<>();
              const storage::EpochEnd epoch_end = log.find_epoch_end(requested_partition.epoch);
              result.epoch = epoch_end.epoch;
              result.end_offset = epoch_end.end;
              return Result<>();
            });
      });
}

Task<DescribeProducersResponse> describe_producers(RequestContext& context, DescribeProducersRequest& request,
                                                   replication::ReplicaManager& replicas) {
  remove_duplicate_partitions(request.topics);
  auto response =
      for_each_replica(context, request, replicas, [](Replica& replica, std::int32_t /*index*/, auto& result) {
        return replica.inspect_log(Replica::Role::any, {}, [&](storage::Log& log, const LogOffsetSnapshot&) {
          for (const storage::ProducerSummary& entry : log.get_producers()) {
            result.producers.push_back({entry.id, entry.epoch, entry.last_sequence, entry.last_timestamp,
                                        entry.coordinator_epoch, entry.transaction_start});
          }
          return Result<>();
        });
      });
  for (auto& [name, partitions] : response.topics) {
    if (metadata::check_topic_name(name)) continue;
    for (auto& partition : partitions) partition.error = ErrorCode::invalid_topic_exception;
  }
  co_return response;
}

Task<DeleteRecordsResponse::Partition> delete_partition_records(env::Loop& loop,
                                                                Result<replication::ReplicaPtr> replica,
                                                                DeleteRecordsRequest::Partition requested_partition,
                                                                Instant deadline) {
  ErrorCode error = get_error_code(replica);
  if (replica && metadata::is_internal((*replica)->get_name().topic)) {
    error = ErrorCode::invalid_topic_exception;
  } else if (replica && !(*replica)->get_config()->log.is_delete_enabled) {
    error = ErrorCode::policy_violation;
  } else if (replica) {
    error = co_await async::wait_for<ErrorCode>(loop, [&](Callback<ErrorCode> on_complete) {
      (*replica)->delete_records(requested_partition.offset, deadline, std::move(on_complete));
    });
  }
  const Offset log_start_offset = error == ErrorCode::none ? (*replica)->get_offsets().log_start : Offset{};
  co_return DeleteRecordsResponse::Partition{requested_partition.index, error, log_start_offset};
}

Task<DeleteRecordsResponse> delete_records(RequestContext& context, DeleteRecordsRequest& request,
                                           replication::ReplicaManager& replicas) {
  const Instant deadline = context.get_loop().now() + Millis(request.timeout_ms);
  const metadata::ImagePtr image = context.broker.get_image();
  std::vector<std::pair<const std::string*, DeleteRecordsRequest::Partition>> deletions;
  for (const DeleteRecordsRequest::Topic& topic : request.topics) {
    for (const auto& requested_partition : topic.partitions) deletions.emplace_back(&topic.name, requested_partition);
  }
  DeleteRecordsResponse response;
  for (const auto concurrent_deletions : deletions | std::views::chunk(max_concurrent_deletions)) {
    std::vector<Task<DeleteRecordsResponse::Partition>> tasks;
    for (const auto& [name, requested_partition] : concurrent_deletions) {
      tasks.push_back(delete_partition_records(
          context.get_loop(), replicas.get_replica(image->find_topic(*name), requested_partition.index),
          requested_partition, deadline));
    }
    const auto results = co_await async::when_all(std::move(tasks));
    for (const auto& [deletion, result] : std::views::zip(concurrent_deletions, results))
      get_or_add_partitions(response.topics, *deletion.first).push_back(result);
  }
  co_return response;
}

Task<DescribeLogDirsResponse> describe_log_dirs(RequestContext& context, DescribeLogDirsRequest& request,
                                                replication::ReplicaManager& replicas,
                                                const BrokerEnvironment& environment) {
  DescribeLogDirsResponse::Directory directory{.path = context.broker.config.directory};
  const metadata::ImagePtr image = context.broker.get_image();
  for (const TopicIndexes& topic : request.topics ? *request.topics : list_all_partitions(*image)) {
    for (const std::int32_t index : topic.partitions) {
      const auto replica = replicas.get_replica(image->find_topic(topic.name), index);
      if (!replica) continue;
      std::ignore = (*replica)->inspect_log(Replica::Role::any, {}, [&](storage::Log& log, const LogOffsetSnapshot&) {
        get_or_add_partitions(directory.topics, topic.name)
            .push_back({index, static_cast<std::int64_t>(log.get_size_bytes())});
        return Result<>();
      });
    }
  }
  if (const auto disk_space = environment.disk.get_disk_space(directory.path)) {
    directory.total_bytes = disk_space->total;
    directory.usable_bytes = disk_space->available_bytes;
  }
  directory.is_cordoned = !image->get_config(context.broker.get_self(), context.broker.config.static_configs)
                               .get<"cordoned.log.dirs">()
                               .empty();
  DescribeLogDirsResponse response;
  response.directories.push_back(std::move(directory));
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<ListOffsetsRequest> api) {
  return make_handler(api, list_offsets, require_on_topics<Operation::describe>, &ListOffsetsResponse::topics);
}

Handler apis::bind_handler(ApiTag<OffsetForLeaderEpochRequest> api) {
  return make_handler(api, find_epoch_end_offsets, require_on_topics<Operation::describe>,
                      &OffsetForLeaderEpochResponse::topics);
}

Handler apis::bind_handler(ApiTag<DescribeProducersRequest> api) {
  return make_handler(api, describe_producers, require_on_topics<Operation::read>, &DescribeProducersResponse::topics);
}

Handler apis::bind_handler(ApiTag<DeleteRecordsRequest> api) {
  return make_handler(api, delete_records, require_on_topics<Operation::erase>, &DeleteRecordsResponse::topics);
}

Handler apis::bind_handler(ApiTag<DescribeLogDirsRequest> api) {
  return make_handler(api, describe_log_dirs, require_on_cluster<Operation::describe>, whole_request);
}

}  // namespace mq::broker
