#pragma once
#include <deque>
#include <map>

#include "env/nonblocking_read_scope.h"
#include "network/stream.h"
#include "replication/replica.h"

namespace mq::replication {

class ReplicaManager;

// The leader's end of one follower's replication stream. Runs on one event loop.
class FollowerSession final : public network::Stream::Listener, public std::enable_shared_from_this<FollowerSession> {
 public:
  struct Follower {
    NodeId node;
    BrokerEpoch epoch;
  };

  FollowerSession(env::Loop& loop, ReplicaManager& replicas, std::shared_ptr<network::Stream> stream,
                  Follower follower);
  // `on_close` is called when the session may be destroyed.
  void start_session(Job on_close);

 private:
  struct Subscription {
    ReplicaPtr replica;
    Cursor cursor;
    std::shared_ptr<ChangeNotifier::PartitionWatcher> watcher;
    int cache_miss_count = 0;
    bool is_throttled = false;
    Instant throttle_deadline;
  };

  void on_frame(SharedBytes frame) override;
  void on_closed(const Error& cause) override;
  void on_drained() override { send_updates(); }

  void subscribe_partition(const Subscribe& request, LeaderMessages& responses);
  void unsubscribe_partition(Token token);
  [[nodiscard]] std::size_t get_byte_quota(Subscription& subscription);
  [[nodiscard]] std::optional<LeaderMessage> get_next_message(Subscription& subscription, std::size_t max_bytes,
                                                              std::vector<env::DeferredRead>& deferred_reads);
  void send_updates();

  env::Loop& loop_;
  ReplicaManager& replicas_;
  std::shared_ptr<network::Stream> stream_;
  Follower follower_;
  Job on_close_;
  std::shared_ptr<ChangeNotifier> notifier_;
  std::map<Token, Subscription> subscriptions_;
  std::map<PartitionId, int> subscribe_cache_miss_counts_;
  std::deque<Token> changed_tokens_;
  bool is_prefetching_ = false;
};

}  // namespace mq::replication
