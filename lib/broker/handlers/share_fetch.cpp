#include "protocol/messages/share_fetch.h"

#include <algorithm>
#include <map>

#include "async/await.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/fetch_resources.h"
#include "broker/handlers/lookup.h"
#include "broker/share/share_session.h"
#include "replication/slices.h"

// The requests of a share session.
namespace mq::broker {
namespace {

using namespace protocol;
using metadata::PartitionId;

constexpr std::size_t max_share_member_id_length = 36;
// A fetch waits this long for a partition's state, even if its max_wait_ms is lower.
constexpr Duration share_preparation_timeout = 1s;

// A client that prefetches cannot acknowledge while its fetch waits, so a fetch that waits for the member's own locks
// ends early. The wait grows with the age of the locks, which keeps a slow member from polling.
Instant get_blocked_fetch_deadline(Instant request_time, Instant lock_time) {
  return request_time + std::max<Duration>(1ms, (request_time - lock_time) / 4);
}

// The state of one ShareFetch or ShareAcknowledge request.
class ShareRequestScope {
 public:
  ShareRequestScope(RequestContext& context, SharePartitionManager& manager, std::shared_ptr<ShareSession> session)
      : context_(context),
        manager_(manager),
        session_(std::move(session)),
        config_(coordinator::SharePartitionConfig::from_configs(
            context.broker.get_image()->get_group_config(session_->group, context.broker.config.static_configs))) {}

  // Adds a result for each partition of `topics`, once its acknowledgements are replicated.
  Task<> acknowledge_records(const std::vector<ShareTopicOf<AcknowledgedPartition>>& topics, bool has_renewals) {
    coordinator::ShareStateRequest write_request{coordinator::ShareStateRequest::Operation::write, session_->group};
    std::vector<std::pair<std::shared_ptr<SharePartitionRuntime>, Instant>> writes;
    std::vector<ShareFetchResponse::Partition*> write_results;
    for (const auto& topic : topics) {
      for (const auto& [index, batches] : topic.partitions) {
        ShareFetchResponse::Partition& result = get_result({topic.id, index});
        if (batches.empty()) continue;
        auto runtime = find_runtime({topic.id, index}, batches, has_renewals);
        auto write =
            runtime ? (*runtime)->acknowledge_records(config_, session_->owner, batches) : make_error(runtime.error());
        if (!write) {
          set_error(write.error(), result.acknowledge_error, result.acknowledge_message);
          continue;
        }
        write_request.partitions.push_back(std::move(write->state));
        writes.emplace_back(std::move(*runtime), write->start_time);
        write_results.push_back(&result);
      }
    }
    if (writes.empty()) co_return;
    const auto response =
        co_await manager_.get_channel().call_coordinator(context_.get_loop(), std::move(write_request));
    for (std::size_t index = 0; index < writes.size(); ++index) {
      const auto& [runtime, start_time] = writes[index];
      const ErrorCode error = runtime->finish_write(
          start_time, response.error == ErrorCode::none ? response.partitions.at(index).error : response.error);
      write_results[index]->acknowledge_error = get_first_error(write_results[index]->acknowledge_error, error);
    }
  }

  // Returns once records have been acquired, a partition has an error, or `request.max_wait_ms` has passed.
  Task<> fetch_records(const ShareFetchRequest& request, FetchResources& resources, env::Executor& pool) {
    env::Loop& loop = context_.get_loop();
    const Instant deadline = context_.start + std::min(Millis(request.max_wait_ms), max_fetch_wait);
    const std::int64_t max_bytes =
        std::min<std::int64_t>(request.max_bytes, resources.get_max_response_bytes(context_.connection->quotas));
    for (int cache_miss_count = 0; !session_->is_closed();) {
      Pass pass = acquire_records(request, max_bytes, cache_miss_count);
      resources.start_read_aheads(pool, std::move(pass.read_aheads));
      if (!pass.deferred_reads.empty()) {
        // Without this, a partition that is not cached would starve while others have records.
        co_await async::run_on_executor(loop, pool, [&] {
          env::prefetch_range(pass.deferred_reads);
          return true;
        });
        if (pass.must_respond) break;
        ++cache_miss_count;
        continue;
      }
      const Instant pass_deadline = pass.is_preparing || pass.should_retry
                                        ? std::max(deadline, context_.start + share_preparation_timeout)
                                        : std::min(deadline, pass.deadline);
      if (pass.must_respond || loop.now() >= pass_deadline) break;
      if (pass.should_retry) {
        co_await async::yield(loop);
      } else {
        co_await await_callback<bool>([&](Callback<bool> on_complete) {
          context_.connection->suspend_request(pass_deadline, std::move(on_complete));
        });
      }
    }
  }

  [[nodiscard]] std::int64_t get_byte_count() const { return byte_count_; }

  // `convert` makes a partition of `Response` from a ShareFetchResponse::Partition.
  template <class Response>
  Response make_response(auto convert) {
    Response response{.lock_timeout_ms = static_cast<std::int32_t>(config_.lock_duration.count())};
    std::optional<std::vector<BrokerEndpoint>> brokers;
    for (auto& [id, result] : results_) {
      if (response.topics.empty() || response.topics.back().id != id.topic)
        response.topics.emplace_back().id = id.topic;
      const ErrorCode error = get_first_error(result.error, result.acknowledge_error);
      if (const auto leader = find_current_leader(context_, error, id.topic, id.index, brokers))
        result.current_leader = *leader;
      response.topics.back().partitions.push_back(convert(std::move(result)));
    }
    if (brokers) response.brokers = std::move(*brokers);
    return response;
  }

 private:
  struct Pass {
    std::shared_ptr<replication::Watcher> watcher;
    std::vector<env::DeferredRead> deferred_reads;
    std::vector<std::function<void()>> read_aheads;
    Instant deadline = Instant::max();
    bool is_preparing = false;
    bool should_retry = false;
    bool must_respond = false;
  };

  static void set_error(const Error& cause, ErrorCode& error, OptionalString& message) {
    error = to_wire(cause.code);
    // The message of a storage error names the broker's files.
    if (error == cause.code && !cause.message.empty()) message = cause.message;
  }

  ShareFetchResponse::Partition& get_result(PartitionId id) { return results_.try_emplace(id, id.index).first->second; }

  // A session outlives its requests, so the topic is authorized on each use.
  Result<> update_runtime(const metadata::Topic* topic, std::int32_t index,
                          std::shared_ptr<SharePartitionRuntime>& runtime) {
    if (const ErrorCode error = topic ? authorize_topic(context_, Operation::read, topic->name) : ErrorCode::none;
        error != ErrorCode::none)
      return make_error(error);
    return manager_.update_runtime(runtime, context_.get_loop(), session_->group, topic, index);
  }

  Result<std::shared_ptr<SharePartitionRuntime>> find_runtime(PartitionId id,
                                                              std::span<const AcknowledgementBatch> batches,
                                                              bool has_renewals) {
    MQ_TRY(coordinator::SharePartition::validate_acknowledgements(batches, has_renewals));
    std::shared_ptr<SharePartitionRuntime> temporary_runtime;
    const auto entry = session_->partitions.find(id);
    auto& runtime = entry == session_->partitions.end() ? temporary_runtime : entry->second.runtime;
    const metadata::ImagePtr image = context_.broker.get_image();
    MQ_TRY(update_runtime(image->find_topic(id.topic), id.index, runtime));
    return runtime;
  }

  // Tries each partition of the session once, until a limit of `request` is reached.
  Pass acquire_records(const ShareFetchRequest& request, std::int64_t max_bytes, int cache_miss_count) {
    Pass pass{context_.connection->make_watcher()};
    const metadata::ImagePtr image = context_.broker.get_image();
    auto& partitions = session_->partitions;
    std::int64_t remaining_records = request.max_records;
    auto entry = partitions.upper_bound(session_->last_served_partition);
    for (std::size_t count = partitions.size(); count > 0 && remaining_records > 0 && byte_count_ < max_bytes;
         --count, ++entry) {
      if (entry == partitions.end()) entry = partitions.begin();
      auto& [id, partition] = *entry;
      if (!partition.is_fetched) continue;
      ShareRead read{.topic = image->find_topic(id.topic),
                     .max_bytes = static_cast<std::size_t>(max_bytes - byte_count_),
                     .min_one_batch = byte_count_ == 0,
                     .request_time = context_.start,
                     .cache_miss_count = cache_miss_count,
                     .watcher = pass.watcher,
                     .acquisition = {session_->owner, context_.get_loop().now(), remaining_records, request.batch_size,
                                     request.acquire_mode}};
      if (const Result<> result = read_partition(id, partition, read); !result) {
        ShareFetchResponse::Partition& failed_partition =
            get_result(id) = {.index = id.index, .acknowledge_error = get_result(id).acknowledge_error};
        set_error(result.error(), failed_partition.error, failed_partition.message);
        pass.must_respond = true;
      }
      remaining_records -= read.acquisition.record_count;
      std::ranges::move(read.deferred_reads, std::back_inserter(pass.deferred_reads));
      if (read.read_ahead) pass.read_aheads.push_back(std::move(read.read_ahead));
      if (read.blocking_lock_time)
        pass.deadline = std::min(pass.deadline, get_blocked_fetch_deadline(context_.start, *read.blocking_lock_time));
      pass.is_preparing |= read.is_preparing;
      pass.should_retry |= read.should_retry;
      pass.must_respond |= read.acquisition.record_count > 0;
      // The prefetched data is for this request, so more partitions would be read in vain.
      if (!read.deferred_reads.empty()) break;
    }
    return pass;
  }

  Result<> read_partition(PartitionId id, ShareSession::Partition& partition, ShareRead& read) {
    MQ_TRY(update_runtime(read.topic, id.index, partition.runtime));
    MQ_TRY(partition.runtime->acquire_records(config_, read));
    if (read.acquisition.records.empty()) return {};
    session_->last_served_partition = id;
    byte_count_ += read.batches.size;
    ShareFetchResponse::Partition& result = get_result(id);
    result.acquired_records = std::move(read.acquisition.records);
    result.records.source = std::move(read.batches);
    return replication::prepare_records(result.records);
  }

  RequestContext& context_;
  SharePartitionManager& manager_;
  std::shared_ptr<ShareSession> session_;
  coordinator::SharePartitionConfig config_;
  std::map<PartitionId, ShareFetchResponse::Partition> results_;
  std::int64_t byte_count_ = 0;
};

Result<> check_share_member(const auto& request) {
  if (request.group.value_or("").empty()) return make_error(ErrorCode::invalid_request, "the group id is empty");
  if (request.member.value_or("").empty() || request.member->size() > max_share_member_id_length)
    return make_error(ErrorCode::invalid_request, "the member id must have 1 to {} bytes", max_share_member_id_length);
  return {};
}

// Returns the connection's session, and advances its epoch.
Result<std::shared_ptr<ShareSession>> continue_share_session(const RequestContext& context, const auto& request) {
  const std::shared_ptr<ShareSession>& session = context.connection->share_session;
  if (!session || session->is_closed() || session->group != request.group || session->member != request.member)
    return make_error(ErrorCode::share_session_not_found, "the member has no share session on this connection");
  if (request.session_epoch == final_share_session_epoch) return session;
  if (request.session_epoch != session->next_epoch) {
    return make_error(ErrorCode::invalid_share_session_epoch, "the session's epoch is {}, not {}", session->next_epoch,
                      request.session_epoch);
  }
  session->next_epoch = get_next_share_session_epoch(session->next_epoch);
  return session;
}

// A member that starts again on the same connection keeps its locks.
Result<std::shared_ptr<ShareSession>> start_share_session(const RequestContext& context,
                                                          const ShareFetchRequest& request,
                                                          SharePartitionManager& manager) {
  for (const auto& topic : request.topics) {
    if (std::ranges::any_of(topic.partitions,
                            [](const auto& partition) { return !partition.acknowledgements.empty(); }))
      return make_error(ErrorCode::invalid_request, "the first request of a share session cannot acknowledge records");
  }
  if (!context.connection->is_open()) return make_error(ErrorCode::share_session_not_found);
  std::shared_ptr<ShareSession>& session = context.connection->share_session;
  if (session && (session->group != request.group || session->member != request.member)) session->close();
  if (!session || session->is_closed()) {
    session =
        MQ_TRY(ShareSession::open(manager, context.broker.get_static_config().get<"group.share.max.share.sessions">(),
                                  *request.group, *request.member, context.connection->get_number()));
  }
  session->next_epoch = 1;
  for (auto& [id, partition] : session->partitions) partition.is_fetched = false;
  return session;
}

Result<std::shared_ptr<ShareSession>> update_share_session(const RequestContext& context,
                                                           const ShareFetchRequest& request,
                                                           SharePartitionManager& manager) {
  MQ_TRY(check_share_member(request));
  if (request.max_records < 0) return make_error(ErrorCode::invalid_request, "the maximum record count is negative");
  if (request.acquire_mode != AcquireMode::batch_optimized && request.acquire_mode != AcquireMode::record_limit)
    return make_error(ErrorCode::invalid_request, "acquire mode {} is unknown",
                      int{std::to_underlying(request.acquire_mode)});
  if (request.has_renewals && (request.max_bytes | request.min_bytes | request.max_records | request.max_wait_ms) != 0)
    return make_error(ErrorCode::invalid_request,
                      "a request that renews locks must have 0 for its byte, record and time limits");
  auto session =
      MQ_TRY(request.session_epoch == initial_share_session_epoch ? start_share_session(context, request, manager)
                                                                  : continue_share_session(context, request));
  if (request.session_epoch == final_share_session_epoch) return session;
  for (const auto& topic : request.topics) {
    for (const AcknowledgedPartition& partition : topic.partitions) {
      const Result<> result = session->add_partition({topic.id, partition.index});
      if (result) continue;
      session->close();
      return make_error(result.error());
    }
  }
  for (const auto& topic : request.forgotten_topics) {
    for (const std::int32_t index : topic.partitions) {
      if (const auto entry = session->partitions.find({topic.id, index}); entry != session->partitions.end())
        entry->second.is_fetched = false;
    }
  }
  return session;
}

Task<ShareFetchResponse> handle_share_fetch(RequestContext& context, ShareFetchRequest& request,
                                            SharePartitionManager& manager, FetchResources& resources,
                                            Counters& counters, const BrokerEnvironment& environment) {
  const auto session = update_share_session(context, request, manager);
  if (!session) {
    // Clients retry at once.
    if (session.error().code == ErrorCode::share_session_limit_reached)
      co_await async::sleep(context.get_loop(),
                            std::clamp<Duration>(Millis(request.max_wait_ms), 0ms, share_preparation_timeout));
    co_return ShareFetchResponse{.error = session.error().code, .message = session.error().message};
  }
  ShareRequestScope scope(context, manager, *session);
  co_await scope.acknowledge_records(request.topics, request.has_renewals);
  if (request.session_epoch == final_share_session_epoch) (*session)->close();
  (*session)->erase_unused_partitions();
  if (request.max_records > 0 && request.max_bytes > 0)
    co_await scope.fetch_records(request, resources, environment.pool);
  counters.fetched_bytes += scope.get_byte_count();
  context.connection->quotas.record_usage(QuotaType::fetch, static_cast<double>(scope.get_byte_count()),
                                          context.get_loop().now());
  co_return scope.make_response<ShareFetchResponse>([](ShareFetchResponse::Partition result) { return result; });
}

Task<ShareAcknowledgeResponse> handle_share_acknowledge(RequestContext& context, ShareAcknowledgeRequest& request,
                                                        SharePartitionManager& manager) {
  const auto session = [&]() -> Result<std::shared_ptr<ShareSession>> {
    MQ_TRY(check_share_member(request));
    if (request.session_epoch != initial_share_session_epoch) return continue_share_session(context, request);
    return make_error(ErrorCode::invalid_share_session_epoch, "only ShareFetch can start a share session");
  }();
  if (!session) co_return ShareAcknowledgeResponse{.error = session.error().code, .message = session.error().message};
  ShareRequestScope scope(context, manager, *session);
  co_await scope.acknowledge_records(request.topics, request.has_renewals);
  if (request.session_epoch == final_share_session_epoch) (*session)->close();
  co_return scope.make_response<ShareAcknowledgeResponse>([](ShareFetchResponse::Partition result) {
    return ShareAcknowledgeResponse::Partition{result.index, result.acknowledge_error,
                                               std::move(result.acknowledge_message), result.current_leader};
  });
}

// ShareRequestScope authorizes the topics.
bool authorize_share_session(RequestContext& context, auto& request, auto& denied_response) {
  return set_error_if_denied(authorize_group(context, Operation::read, request.group.value_or("")), denied_response);
}

}  // namespace

Handler apis::bind_handler(ApiTag<ShareFetchRequest> api) {
  return make_handler(api, handle_share_fetch, authorize_share_session, whole_request);
}

Handler apis::bind_handler(ApiTag<ShareAcknowledgeRequest> api) {
  return make_handler(api, handle_share_acknowledge, authorize_share_session, whole_request);
}

}  // namespace mq::broker
