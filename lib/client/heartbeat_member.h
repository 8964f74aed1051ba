#pragma once
#include "client/transaction_manager.h"
#include "protocol/messages/groups.h"

namespace mq::client {

// The time that a coordinator waits for a member to revoke its partitions.
inline constexpr Millis rebalance_timeout = 5min;

using TopicIds = std::map<std::string, Uuid>;

// Maintains group membership with ConsumerGroupHeartbeat (KIP-848). The coordinator assigns a partition to another
// member only after a heartbeat has omitted it, and heartbeats omit a partition only after release_partitions().
class HeartbeatMember {
 public:
  // All arguments must outlive this object. `group_metadata` receives the member id and epoch. `on_rebalance` is called
  // after each periodic heartbeat that fails, or whose assignment differs from the assignment in use.
  HeartbeatMember(Cluster& cluster, Coordinator& coordinator, ConsumerGroupMetadata& group_metadata,
                  const TopicIds& topic_ids, Job& on_rebalance);

  // Returns false before the first heartbeat, and after the coordinator has fenced or removed the member.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  // Declares that no partition is being read, and that nothing more will be committed for the former assignment.
  void release_partitions();
  // Joins if necessary, which is allowed only after release_partitions(). Heartbeats are sent one at a time.
  Task<Result<>> send_heartbeat(Duration timeout);
  // Returns whether the member has its whole target assignment. The result is false while the target assignment is
  // being computed, or while other members have yet to revoke a part of it. With `requires_live_owners`, each other
  // owner of a subscribed partition must also have sent a heartbeat since this member joined, or have expired.
  Task<Result<bool>> is_assignment_complete(bool requires_live_owners);
  // Returns the id of a member whose heartbeat the last is_assignment_complete() was waiting for, or an empty string.
  [[nodiscard]] const std::string& get_awaited_member() const { return awaited_member_; }
  [[nodiscard]] bool has_assignment() const { return !assigned_partitions_.empty(); }
  // Returns the assignment, which is then in use, and starts periodic heartbeats.
  [[nodiscard]] std::vector<TopicPartition> acquire_partitions();
  Task<> leave_group(Duration timeout);

 private:
  using Partitions = std::set<std::pair<Uuid, std::int32_t>>;

  [[nodiscard]] protocol::ConsumerGroupHeartbeatRequest make_request() const;
  [[nodiscard]] Result<> apply_response(const protocol::ConsumerGroupHeartbeatResponse& response);
  [[nodiscard]] bool covers_subscription(const Partitions& partitions) const;
  [[nodiscard]] bool is_subscribed(const Uuid& topic_id) const;
  Task<> send_periodic_heartbeats(std::uint64_t acquisition_count);

  Cluster& cluster_;
  Coordinator& coordinator_;
  ConsumerGroupMetadata& group_metadata_;
  const TopicIds& topic_ids_;
  Job& on_rebalance_;
  std::string member_id_;
  Partitions assigned_partitions_;  // The assignment in the last response, without topics that are not in `topic_ids_`.
  std::optional<Partitions> owned_partitions_;  // Set from acquire_partitions() until release_partitions().
  std::uint64_t acquisition_count_ = 0;
  Duration heartbeat_interval_{};
  Instant last_change_time_;  // The time at which the member epoch or the assignment last changed.
  // The first group epoch that a ConsumerGroupDescribe response reported after release_partitions().
  std::optional<std::int32_t> initial_group_epoch_;
  std::string awaited_member_;
  bool is_joined_ = false;
  bool has_left_ = false;
  bool is_heartbeat_in_flight_ = false;
  async::Event heartbeat_finished_;
};

}  // namespace mq::client
