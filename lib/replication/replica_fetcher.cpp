#include "replication/replica_fetcher.h"

#include "base/log.h"
#include "replication/background_prefetch.h"

namespace mq::replication {
namespace {

// Above this, a replica whose disk is slow drops its subscription instead of queueing more messages.
constexpr std::size_t max_queued_bytes = 32 << 20;

std::size_t get_message_size(const SubscriptionMessage& message) {
  const auto* update = std::get_if<Update>(&message.leader_message);
  return sizeof message + (update ? update->records.size() : 0);
}

}  // namespace

void ReplicaFetcher::add_partitions(std::vector<Assignment> assignments) {
  loop_.post([self = shared_from_this(), added_assignments = std::move(assignments)]() mutable {
    self->subscribe_partitions(std::move(added_assignments));
  });
}

void ReplicaFetcher::subscribe_partitions(std::vector<Assignment> assignments) {
  if (!notifier_) {
    notifier_ =
        std::make_shared<ChangeNotifier>(loop_, [weak_self = weak_from_this()](const std::vector<Token>& tokens) {
          if (const auto self = weak_self.lock()) self->report_progress(tokens);
        });
  }
  if (link_) link_->reconnect_now();
  std::ranges::move(assignments, std::back_inserter(pending_assignments_));
  retry_backoff_ = {};
  subscribe_pending_assignments();
}

void ReplicaFetcher::on_connected() { subscribe_pending_assignments(); }

void ReplicaFetcher::on_disconnected(const Error& /*cause*/) {
  for (auto& [token, subscription] : std::exchange(subscriptions_, {})) {
    if (!subscription.queued_messages) pending_assignments_.push_back(std::move(subscription.assignment));
  }
  std::erase_if(pending_assignments_,
                [](const Assignment& entry) { return !entry.replica->get_progress(entry.epoch); });
  if (pending_assignments_.empty()) link_.reset();
}

void ReplicaFetcher::subscribe_pending_assignments() {
  // The link is closed while no replica needs it, which a replica that is being truncated does not prevent.
  if (!link_ && !pending_assignments_.empty()) link_ = network::Link::open(loop_, route_, *this);
  if (!link_ || !link_->is_connected()) return;
  FollowerMessages messages;
  for (Assignment& assignment : std::exchange(pending_assignments_, {}))
    subscribe_partition(std::move(assignment), messages);
  send_messages(messages);
}

void ReplicaFetcher::subscribe_partition(Assignment assignment, FollowerMessages& messages) {
  last_token_ = record::advance_sequence(last_token_, 1);
  auto watcher = notifier_->make_watcher(last_token_);
  auto request = try_without_blocking(pool_, assignment.cache_miss_count,
                                      [&] { return assignment.replica->start_following(assignment.epoch, watcher); });
  if (get_error_code(request) == ErrorCode::would_block) return schedule_retry(std::move(assignment));
  if (!request) return;
  request->token = last_token_;
  messages.emplace_back(*request);
  subscriptions_[last_token_] = {std::move(assignment), std::move(watcher)};
}

// The usual cause of a retry is that the leader has not yet applied the metadata that elects it.
void ReplicaFetcher::schedule_retry(Assignment assignment) {
  pending_assignments_.push_back(std::move(assignment));
  if (std::exchange(is_retry_scheduled_, true)) return;
  retry_backoff_ = std::min<Duration>(retry_backoff_ * 3 / 2 + 1ms, 1s);
  loop_.post_after(retry_backoff_, [self = shared_from_this()] {
    self->is_retry_scheduled_ = false;
    self->subscribe_pending_assignments();
  });
}

void ReplicaFetcher::on_frame(SharedBytes frame) {
  const auto messages = codec::Reader(std::move(frame), {}, network::Link::max_frame_size).read<LeaderMessages>();
  if (!messages) return link_->restart_connection(messages.error());
  FollowerMessages responses;
  for (const SubscriptionMessage& message : *messages) handle_leader_message(message, responses);
  send_messages(responses);
}

void ReplicaFetcher::handle_leader_message(const SubscriptionMessage& message, FollowerMessages& responses) {
  const auto subscription_entry = subscriptions_.find(message.token);
  if (subscription_entry == subscriptions_.end()) return;
  Subscription& subscription = subscription_entry->second;
  const Assignment& assignment = subscription.assignment;
  if (subscription.queued_messages) {
    subscription.queued_messages->push_back(message);
    queued_bytes_ += get_message_size(message);
    if (queued_bytes_ <= max_queued_bytes) return;
    responses.emplace_back(Unsubscribe{message.token});
  } else if (const auto* update = std::get_if<Update>(&message.leader_message)) {
    const auto result = assignment.replica->apply_update(assignment.epoch, *update, Blocking::forbidden);
    return get_error_code(result) == ErrorCode::would_block ? apply_update_on_pool(subscription, message)
                                                            : finish_update(message.token, result, responses);
  } else if (std::holds_alternative<SubscriptionRejection>(message.leader_message)) {
    schedule_retry(assignment);
  } else {
    truncate_replica(assignment, message.leader_message);
  }
  subscriptions_.erase(subscription_entry);
}

void ReplicaFetcher::finish_update(Token token, const Result<>& result, FollowerMessages& responses) {
  Subscription& subscription = subscriptions_.at(token);
  if (!result) {
    responses.emplace_back(Unsubscribe{token});
    handle_error(subscription.assignment, result.error());
    subscriptions_.erase(token);
  } else if (!std::exchange(subscription.is_accepted, true)) {
    subscription.watcher->notify_change();
  }
}

// If the subscription ends meanwhile, the replica subscribes again only afterwards, so no truncation can overtake the
// update.
void ReplicaFetcher::apply_update_on_pool(Subscription& subscription, const SubscriptionMessage& message) {
  subscription.queued_messages = std::make_shared<LeaderMessages>();
  auto on_applied = loop_.bind_callback<Result<>>(
      [self = shared_from_this(), token = message.token, subscription](const Result<>& result) {
        for (const auto& queued_message : *subscription.queued_messages)
          self->queued_bytes_ -= get_message_size(queued_message);
        if (!self->subscriptions_.contains(token)) return self->schedule_retry(subscription.assignment);
        self->subscriptions_.at(token).queued_messages.reset();
        FollowerMessages responses;
        self->finish_update(token, result, responses);
        for (const auto& queued_message : *subscription.queued_messages)
          self->handle_leader_message(queued_message, responses);
        self->send_messages(responses);
      });
  pool_.post([assignment = subscription.assignment, update = std::get<Update>(message.leader_message),
              on_applied = std::move(on_applied)]() mutable {
    on_applied(assignment.replica->apply_update(assignment.epoch, update, Blocking::allowed));
  });
}

// A truncation blocks on the disk. The replica subscribes again afterwards.
void ReplicaFetcher::truncate_replica(Assignment assignment, LeaderMessage leader_message) {
  auto on_truncated = loop_.bind_callback<Result<>>([self = shared_from_this(), assignment](const Result<>& result) {
    if (!result) return self->handle_error(assignment, result.error());
    self->pending_assignments_.push_back(assignment);
    self->subscribe_pending_assignments();
  });
  pool_.post([assignment = std::move(assignment), leader_message = std::move(leader_message),
              on_truncated = std::move(on_truncated)]() mutable {
    on_truncated(assignment.replica->truncate_log(assignment.epoch, leader_message));
  });
}

void ReplicaFetcher::handle_error(Assignment assignment, const Error& error) {
  if (error.code == ErrorCode::fenced_leader_epoch) return;
  log::warn("cannot replicate {}: {}", assignment.replica->get_name().to_string(), error.message);
  schedule_retry(std::move(assignment));
}

void ReplicaFetcher::report_progress(const std::vector<Token>& tokens) {
  FollowerMessages messages;
  for (const Token token : tokens) {
    const auto subscription_entry = subscriptions_.find(token);
    if (subscription_entry == subscriptions_.end()) continue;
    const Subscription& subscription = subscription_entry->second;
    subscription.watcher->reset_signal();
    auto progress = subscription.assignment.replica->get_progress(subscription.assignment.epoch);
    if (!progress) {
      messages.emplace_back(Unsubscribe{token});
      subscriptions_.erase(subscription_entry);
    } else if (subscription.is_accepted) {
      progress->token = token;
      messages.emplace_back(*progress);
    }
  }
  send_messages(messages);
}

void ReplicaFetcher::send_messages(const FollowerMessages& messages) {
  if (link_ && !messages.empty()) link_->send_frame(encode_frame(messages));
}

}  // namespace mq::replication
