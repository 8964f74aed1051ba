#include "async/await.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/fetch_resources.h"
#include "broker/handlers/fetch_session.h"
#include "broker/handlers/lookup.h"
#include "replication/slices.h"

namespace mq::broker {
namespace {

using protocol::FetchRequest;
using protocol::FetchResponse;

// If this broker leads `partition` and is not in `rack`, returns an in-sync follower that is (KIP-392).
NodeId find_follower_in_rack(const BrokerState& broker, const metadata::Partition* partition, const std::string& rack) {
  if (!partition || partition->leader != broker.get_self()) return {};
  const metadata::ImagePtr image = broker.get_image();
  const auto is_in_rack = [&](NodeId node) { return image->is_alive(node) && image->find_broker(node)->rack == rack; };
  const auto follower = std::ranges::find_if(partition->isr, is_in_rack);
  return follower == partition->isr.end() || is_in_rack(partition->leader) ? NodeId() : *follower;
}

// Reads each partition of a fetch once, or only the partitions of the fetch session that may have changed.
class FetchPass {
 public:
  FetchPass(const RequestContext& context, const FetchRequest& request, replication::ReplicaManager& replicas,
            std::int64_t max_response_bytes, bool is_rack_aware, FetchSession* session, int cache_miss_count)
      : context_(context),
        replicas_(replicas),
        request_(request),
        is_rack_aware_(is_rack_aware),
        cache_miss_count_(cache_miss_count),
        watcher_(context.connection->make_watcher()),
        max_bytes_(std::min<std::int64_t>(request.max_bytes, max_response_bytes)) {
    std::size_t watcher_index = 0;
    const metadata::ImagePtr image = context.broker.get_image();
    response.topics.reserve(request.topics.size());
    for (const FetchRequest::Topic& requested_topic : request.topics) {
      const bool uses_topic_ids = context.get_version() >= FetchRequest::first_version_with_topic_ids;
      const metadata::Topic* topic =
          uses_topic_ids ? image->find_topic(requested_topic.id) : image->find_topic(requested_topic.name);
      auto& partition_results = response.topics.emplace_back(requested_topic.name, requested_topic.id).partitions;
      partition_results.reserve(requested_topic.partitions.size());
      for (const FetchRequest::Partition& partition : requested_topic.partitions) {
        FetchResponse::Partition& result = partition_results.emplace_back(partition.index);
        if (session) watcher_ = session->get_watcher(watcher_index++);
        const Result<> read_result = topic || !uses_topic_ids ? read_partition(topic, partition, result)
                                                              : make_error(ErrorCode::unknown_topic_id);
        if (read_result) continue;
        is_incomplete |= read_result.error().code == ErrorCode::would_block;
        result = {.index = partition.index, .error = to_wire(read_result.error().code)};
        if (!topic || !topic->find_partition(partition.index)) result.aborted_transactions.emplace();
        result.current_leader =
            find_current_leader(context, result.error, topic ? topic->id : Uuid{}, result.index, response.brokers);
        must_respond_ = true;
      }
    }
  }

  [[nodiscard]] std::int64_t get_byte_count() const { return byte_count_; }
  [[nodiscard]] bool should_respond() const { return must_respond_ || byte_count_ >= request_.min_bytes; }

  FetchResponse response;
  std::vector<env::DeferredRead> deferred_reads;
  std::vector<std::function<void()>> read_aheads;
  bool is_incomplete = false;  // A lookup needs `deferred_reads` in the page cache.

 private:
  static void set_offsets(const replication::LogOffsetSnapshot& offsets, FetchResponse::Partition& result) {
    result.high_watermark = offsets.high_watermark;
    result.last_stable_offset = offsets.last_stable;
    result.log_start_offset = offsets.log_start;
  }

  Result<> read_partition(const metadata::Topic* topic, const FetchRequest::Partition& requested_partition,
                          FetchResponse::Partition& result) {
    const bool is_read_committed = request_.isolation == protocol::Isolation::read_committed;
    if (!is_read_committed && request_.isolation != protocol::Isolation::read_uncommitted) {
      MQ_TRY(replicas_.get_replica(topic, requested_partition.index));
      return make_error(ErrorCode::invalid_request);
    }
    // The first batch is returned regardless of the limits, so that a consumer always progresses (KIP-74).
    replication::FetchRecordsRequest fetch_request{
        .topic = topic,
        .partition = requested_partition.index,
        .read = {.start_offset = requested_partition.offset,
                 .current_epoch = requested_partition.current_epoch,
                 .is_read_committed = is_read_committed,
                 .max_bytes = static_cast<std::size_t>(std::max<std::int64_t>(
                     0, std::min<std::int64_t>(requested_partition.max_bytes, max_bytes_ - byte_count_))),
                 .min_one_batch = byte_count_ == 0},
        .last_fetched_epoch = requested_partition.last_fetched_epoch,
        .cache_miss_count = cache_miss_count_};
    if (is_rack_aware_ && topic) [[unlikely]] {
      // A follower without contact to the controller cannot know that it has left the ISR.
      fetch_request.read.allows_follower = context_.broker.quorum_contact.is_valid(context_.get_loop().now());
      result.preferred_read_replica =
          find_follower_in_rack(context_.broker, topic->find_partition(result.index), request_.rack);
      must_respond_ |= result.preferred_read_replica.is_valid();
      fetch_request.read.omits_records = result.preferred_read_replica.is_valid();
    }
    const std::size_t deferred_count = deferred_reads.size();
    auto fetch_result = replicas_.fetch_records(fetch_request, deferred_reads, watcher_);
    // Deferred batches count towards `max_bytes_`, so that no more data is verified than the response can hold.
    if (deferred_reads.size() > deferred_count && deferred_reads.back().verify)
      byte_count_ += deferred_reads.back().slice.size;
    if (!fetch_result) return std::unexpected(std::move(fetch_result.error()));

    replication::LogReadInfo& read_info = fetch_result->read_info;
    set_offsets(read_info.offsets, result);
    if (const auto& diverging_epoch = fetch_result->diverging_epoch) {
      result.diverging_epoch = FetchResponse::DivergingEpoch{diverging_epoch->epoch, diverging_epoch->end};
      must_respond_ = true;
      return {};
    }
    if (is_read_committed) result.aborted_transactions.emplace();
    for (const auto& transaction : read_info.aborted_transactions)
      result.aborted_transactions->push_back({transaction.producer, transaction.first_offset});
    if (read_info.slice.bytes.size == 0) return {};

    byte_count_ += read_info.slice.bytes.size;
    if (read_info.slice.read_ahead) read_aheads.push_back(std::move(read_info.slice.read_ahead));
    // The read ended at a size limit or at the end of a segment, so waiting would add nothing.
    must_respond_ |= read_info.slice.end < (is_read_committed ? result.last_stable_offset : result.high_watermark);
    result.records.source = std::move(read_info.slice.bytes);
    return replication::prepare_records(result.records);
  }

  const RequestContext& context_;
  replication::ReplicaManager& replicas_;
  const FetchRequest& request_;
  bool is_rack_aware_;
  int cache_miss_count_;
  std::shared_ptr<replication::Watcher> watcher_;
  std::int64_t max_bytes_;
  std::int64_t byte_count_ = 0;
  bool must_respond_ = false;
};

Task<FetchResponse> handle_fetch(RequestContext& context, FetchRequest& request, replication::ReplicaManager& replicas,
                                 FetchResources& resources, Counters& counters) {
  const auto open_result = FetchSession::open(context, resources, request,
                                              context.get_version() >= FetchRequest::first_version_with_topic_ids);
  if (!open_result) co_return FetchResponse{.error = open_result.error().code};
  FetchSession* const session = open_result->get();
  const bool can_delay_fetch = session || !request.topics.empty();
  const Instant deadline = context.get_loop().now() + std::min(Millis(request.max_wait_ms), max_fetch_wait);
  const bool is_rack_aware =
      !request.rack.empty() &&
      context.broker.get_static_config().get<"replica.selector.class">().ends_with("RackAwareReplicaSelector");
  const std::int64_t max_response_bytes = resources.get_max_response_bytes(context.connection->quotas);
  for (int cache_miss_count = 0;;) {
    if (session) request.topics = session->take_dirty_partitions();
    FetchPass pass(context, request, replicas, max_response_bytes, is_rack_aware, session, cache_miss_count);
    const bool should_wait = !pass.should_respond() && can_delay_fetch && context.get_loop().now() < deadline;
    if (session)
      should_wait || pass.is_incomplete ? session->postpone_response(pass.response)
                                        : session->complete_response(pass.response);
    if (should_wait) {
      pass.response = {};
      pass.deferred_reads.clear();
      co_await await_callback<bool>(
          [&](Callback<bool> on_complete) { context.connection->suspend_request(deadline, std::move(on_complete)); });
      continue;
    }
    if (!pass.deferred_reads.empty()) {
      co_await async::run_on_executor(context.get_loop(), replicas.get_pool(), [&] {
        env::prefetch_range(pass.deferred_reads);
        return true;
      });
    }
    if (!pass.is_incomplete) {
      resources.start_read_aheads(replicas.get_pool(), std::move(pass.read_aheads));
      counters.fetched_bytes += pass.get_byte_count();
      context.connection->quotas.record_usage(QuotaType::fetch, static_cast<double>(pass.get_byte_count()),
                                              context.get_loop().now());
      co_return std::move(pass.response);
    }
    ++cache_miss_count;
  }
}

bool authorize_request(RequestContext& context, FetchRequest& request, FetchResponse& denied_response) {
  const metadata::ImagePtr image = context.broker.get_image();
  const bool has_remaining_items = remove_unauthorized_partitions(
      request.topics, denied_response.topics, [&](const FetchRequest::Topic& requested_topic) {
        if (context.get_version() < FetchRequest::first_version_with_topic_ids)
          return authorize_topic(context, Operation::read, requested_topic.name);
        // A topic that is created while the fetch waits would otherwise be read without authorization.
        const metadata::Topic* topic = image->find_topic(requested_topic.id);
        return topic ? authorize_topic(context, Operation::read, topic->name) : ErrorCode::unknown_topic_id;
      });
  if (denied_response.topics.empty()) return true;
  // A session holds only authorized partitions, so a request with unauthorized partitions is served without a session.
  context.connection->fetch_session.reset();
  if (request.session_epoch > 0) {
    denied_response = {.error = ErrorCode::fetch_session_id_not_found};
    return false;
  }
  request.session_epoch = -1;
  return has_remaining_items;
}

}  // namespace

Handler apis::bind_handler(ApiTag<FetchRequest> api) {
  return make_handler(api, handle_fetch, authorize_request, &FetchResponse::topics);
}

}  // namespace mq::broker
