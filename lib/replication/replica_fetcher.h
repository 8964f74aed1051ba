#pragma once
#include <map>

#include "network/link.h"
#include "replication/replica.h"

namespace mq::replication {

// The follower's end of the replication stream from one leader. Runs on one event loop.
class ReplicaFetcher final : network::Link::Handler, public std::enable_shared_from_this<ReplicaFetcher> {
 public:
  struct Assignment {
    ReplicaPtr replica;
    LeaderEpoch epoch;
    int cache_miss_count = 0;
  };

  ReplicaFetcher(env::Loop& loop, env::Executor& pool, network::Link::Route route)
      : loop_(loop), pool_(pool), route_(std::move(route)) {}

  // Thread-safe. Each replica is replicated until its leader epoch changes.
  void add_partitions(std::vector<Assignment> assignments);

 private:
  struct Subscription {
    Assignment assignment;
    std::shared_ptr<ChangeNotifier::PartitionWatcher> watcher;
    // Until the subscription is accepted, the log may diverge from the leader's, so no progress is reported.
    bool is_accepted = false;
    // Set while an update is being applied on the pool. It holds the messages that have arrived since.
    std::shared_ptr<LeaderMessages> queued_messages;
  };

  void on_connected() override;
  void on_frame(SharedBytes frame) override;
  void on_disconnected(const Error& cause) override;

  void subscribe_partitions(std::vector<Assignment> assignments);
  void handle_leader_message(const SubscriptionMessage& message, FollowerMessages& responses);
  void apply_update_on_pool(Subscription& subscription, const SubscriptionMessage& message);
  void finish_update(Token token, const Result<>& result, FollowerMessages& responses);
  void truncate_replica(Assignment assignment, LeaderMessage leader_message);
  void handle_error(Assignment assignment, const Error& error);
  void subscribe_partition(Assignment assignment, FollowerMessages& messages);
  void subscribe_pending_assignments();
  void schedule_retry(Assignment assignment);
  void report_progress(const std::vector<Token>& tokens);
  void send_messages(const FollowerMessages& messages);

  env::Loop& loop_;
  env::Executor& pool_;
  network::Link::Route route_;
  std::shared_ptr<network::Link> link_;
  std::shared_ptr<ChangeNotifier> notifier_;
  std::map<Token, Subscription> subscriptions_;
  Token last_token_ = 0;
  std::size_t queued_bytes_ = 0;  // The total of all `queued_messages`.

  std::vector<Assignment> pending_assignments_;
  bool is_retry_scheduled_ = false;
  Duration retry_backoff_{};
};

}  // namespace mq::replication
