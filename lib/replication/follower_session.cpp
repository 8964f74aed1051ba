#include "replication/follower_session.h"

#include "network/link.h"
#include "replication/background_prefetch.h"
#include "replication/replica_manager.h"
#include "replication/slices.h"

namespace mq::replication {
namespace {

// A frame is small enough to stay in the follower's CPU cache, and to interleave partitions.
constexpr std::size_t max_frame_bytes = 1024 * 1024;

}  // namespace

FollowerSession::FollowerSession(env::Loop& loop, ReplicaManager& replicas, std::shared_ptr<network::Stream> stream,
                                 Follower follower)
    : loop_(loop), replicas_(replicas), stream_(std::move(stream)), follower_(follower) {}

void FollowerSession::start_session(Job on_close) {
  on_close_ = std::move(on_close);
  notifier_ = std::make_shared<ChangeNotifier>(loop_, [weak_self = weak_from_this()](const std::vector<Token>& tokens) {
    if (const auto self = weak_self.lock()) {
      self->changed_tokens_.insert(self->changed_tokens_.end(), tokens.begin(), tokens.end());
      self->send_updates();
    }
  });
  stream_->set_max_frame_size(network::Link::max_frame_size);
  stream_->set_listener(weak_from_this());
}

void FollowerSession::on_frame(SharedBytes frame) {
  if (frame.size() == 0) return stream_->send_frame({});
  const auto messages = codec::decode_message<FollowerMessages>(frame.view());
  if (!messages) return on_closed(messages.error());

  LeaderMessages responses;
  const Overloaded handle_message{
      [&](const Subscribe& request) { subscribe_partition(request, responses); },
      [&](const Unsubscribe& request) { unsubscribe_partition(request.token); },
      [&](const Progress& progress) {
        const auto entry = subscriptions_.find(progress.token);
        if (entry != subscriptions_.end()) entry->second.replica->on_progress(entry->second.cursor, progress);
      },
  };
  for (const auto& message : *messages) std::visit(handle_message, message);
  if (!responses.empty()) stream_->send_frame(encode_frame(responses));
}

void FollowerSession::subscribe_partition(const Subscribe& request, LeaderMessages& responses) {
  Subscription subscription{.replica = replicas_.find(request.id),
                            .cursor = {.follower = follower_.node, .stream = replicas_.allocate_stream_number()},
                            .watcher = notifier_->make_watcher(request.token)};
  if (!subscription.replica)
    return responses.push_back({request.token, SubscriptionRejection{ErrorCode::unknown_topic_id}});
  // A comparison of the logs that would block on the disk is a rejection, which the follower retries.
  int& cache_miss_count = subscribe_cache_miss_counts_[request.id];
  auto rejection = try_without_blocking(replicas_.get_pool(), cache_miss_count, [&] {
    return subscription.replica->accept_follower(request, follower_.epoch, subscription.cursor, subscription.watcher);
  });
  if (cache_miss_count == 0) subscribe_cache_miss_counts_.erase(request.id);
  if (rejection) return responses.push_back({request.token, std::move(*rejection)});
  subscription.is_throttled = replicas_.is_adding_replica(follower_.node, request.id);
  subscription.watcher->notify_change();
  subscriptions_[request.token] = std::move(subscription);
}

void FollowerSession::unsubscribe_partition(Token token) {
  if (const auto subscription_node = subscriptions_.extract(token))
    subscription_node.mapped().replica->on_stream_closed(subscription_node.mapped().cursor);
}

void FollowerSession::on_closed(const Error& /*cause*/) {
  stream_->close();
  while (!subscriptions_.empty()) unsubscribe_partition(subscriptions_.begin()->first);
  on_close_();
}

// An adding replica is throttled only until it first catches up, since acknowledgements may then wait for that replica.
std::size_t FollowerSession::get_byte_quota(Subscription& subscription) {
  const std::int64_t rate = subscription.is_throttled ? replicas_.throttle.get_rate() : 0;
  if (rate == 0) return max_frame_bytes;
  const Duration wait_time = replicas_.throttle.get_next_send_time() - loop_.now();
  if (wait_time <= Duration{}) return std::clamp<std::size_t>(rate / 10, 1, max_frame_bytes);
  if (subscription.throttle_deadline <= loop_.now()) {
    const Duration delay = std::min<Duration>(wait_time, 100ms);  // The throttle rate may change meanwhile.
    subscription.throttle_deadline = loop_.now() + delay;
    loop_.post_after(delay, [watcher = subscription.watcher] { watcher->notify_change(); });
  }
  return 0;
}

// A lookup that would block on the disk returns nothing, and is retried once `deferred_reads` is in the page cache.
std::optional<LeaderMessage> FollowerSession::get_next_message(Subscription& subscription, std::size_t max_bytes,
                                                               std::vector<env::DeferredRead>& deferred_reads) {
  const std::size_t previous_read_count = deferred_reads.size();
  const env::NonblockingReadScope scope(deferred_reads, subscription.cache_miss_count);
  auto leader_message = subscription.replica->get_next_message(subscription.cursor, max_bytes);
  subscription.cache_miss_count = deferred_reads.size() > previous_read_count ? subscription.cache_miss_count + 1 : 0;
  if (subscription.cache_miss_count > 0) subscription.watcher->notify_change();
  return leader_message;
}

void FollowerSession::send_updates() {
  if (is_prefetching_ || stream_->get_unsent_bytes() >= max_frame_bytes) return;
  LeaderMessages updates;
  std::vector<env::DeferredRead> deferred_reads;
  for (std::size_t frame_bytes = 0; frame_bytes < max_frame_bytes && !changed_tokens_.empty();
       changed_tokens_.pop_front()) {
    const auto entry = subscriptions_.find(changed_tokens_.front());
    if (entry == subscriptions_.end()) continue;
    auto& [token, subscription] = *entry;
    subscription.watcher->reset_signal();
    const std::size_t byte_quota = get_byte_quota(subscription);
    if (byte_quota == 0) continue;
    const std::size_t deferred_count = deferred_reads.size();
    auto leader_message = get_next_message(subscription, byte_quota, deferred_reads);
    if (deferred_reads.size() > deferred_count && deferred_reads.back().verify)
      frame_bytes += deferred_reads.back().slice.size;
    if (!leader_message) continue;

    auto* update = std::get_if<Update>(&*leader_message);
    if (update && !prepare_records(update->records)) {
      leader_message = SubscriptionRejection{ErrorCode::kafka_storage_error};
      update = nullptr;
    }
    if (update) frame_bytes += update->records.size();
    if (update && subscription.is_throttled) {
      replicas_.throttle.record_bytes(update->records.size(), loop_.now());
      subscription.is_throttled = subscription.cursor.has_pending_records;
    }
    if (update && subscription.cursor.has_pending_records) subscription.watcher->notify_change();
    updates.push_back({token, std::move(*leader_message)});
    if (!update) unsubscribe_partition(token);
  }
  if (deferred_reads.empty()) return updates.empty() ? void() : stream_->send_frame(encode_frame(updates));

  is_prefetching_ = true;
  auto send_prefetched_messages =
      loop_.bind_callback<LeaderMessages>([self = shared_from_this()](LeaderMessages prefetched_messages) {
        self->is_prefetching_ = false;
        prefetched_messages.empty() ? self->send_updates()
                                    : self->stream_->send_frame(encode_frame(prefetched_messages));
      });
  replicas_.get_pool().post([deferred_reads = std::move(deferred_reads), updates = std::move(updates),
                             send_prefetched_messages = std::move(send_prefetched_messages)]() mutable {
    env::prefetch_range(deferred_reads);
    send_prefetched_messages(std::move(updates));
  });
}

}  // namespace mq::replication
