#pragma once
#include "client/heartbeat_member.h"
#include "client/offsets.h"

namespace mq::client {

// How to handle offsets that are pending in an open transaction.
enum class PendingOffsetPolicy { ignore, wait };

// Returns the committed offsets of `group` for `partitions`, or for all partitions if `partitions` is empty.
Task<Result<Offsets>> fetch_committed_offsets(Cluster& cluster, Coordinator& group, PendingOffsetPolicy pending_policy,
                                              std::vector<TopicPartition> partitions = {});
Task<Result<>> commit_offsets(Cluster& cluster, Coordinator& group, ConsumerGroupMetadata group_metadata,
                              Offsets offsets);

// Returns whether `code` means that the group has rebalanced and the member has lost its assignment.
[[nodiscard]] bool is_loss_of_membership(ErrorCode code);

// Implements Kafka's "range" and "roundrobin" assignors. `subscriptions` is keyed by member id.
[[nodiscard]] std::map<std::string, protocol::ConsumerAssignment> assign_partitions(
    std::string_view assignor, const std::map<std::string, std::set<std::string>>& subscriptions,
    const std::map<std::string, std::int32_t>& partition_counts);

enum class GroupProtocol { automatic, classic, consumer };

struct GroupOptions {
  GroupProtocol protocol = GroupProtocol::automatic;
  Millis session_timeout = 6s;  // With KIP-848, the coordinator sets the session timeout instead.
  bool has_explicit_session_timeout = false;
  Duration lookup_timeout = 30s;  // The first join_group() fails if the group has no coordinator for this long.
  // With KIP-848, makes join_group() wait for the complete assignment even if a part of it has arrived. That includes
  // partitions that are still being revoked, and the partitions of a killed member.
  bool waits_for_complete_assignment = false;
};

// A member of a consumer group that uses the classic protocol or KIP-848. The caller must stop reading all partitions
// at each rebalance. The member must be destroyed together with its Cluster.
class GroupMember {
 public:
  GroupMember(Cluster& cluster, std::string group, Cluster::Names topics, GroupOptions options);

  // Returns this member's assignment and starts heartbeats. When on_rebalance is called, the caller must stop reading,
  // commit, and join again.
  Task<Result<std::vector<TopicPartition>>> join_group();
  void on_rebalance(Job job) { on_rebalance_ = std::move(job); }
  // Replaces the subscription with `topics`, which must be loaded and include the former topics. The caller must call
  // join_group() next.
  void set_topics(Cluster::Names topics) { topics_ = std::move(topics); }
  // Removes `topic` from the subscription, so that its deletion is no error. The caller must join again.
  void remove_topic(const std::string& topic) {
    std::erase(topics_, topic);
    topic_ids_.erase(topic);
  }
  // Describes what a join_group() in progress waits for.
  [[nodiscard]] std::string describe_join_wait() const;
  // Leaves the group, which starts a rebalance immediately. It may be called while join_group() is in progress.
  Task<> leave_group();

  // Returns the committed offsets of `partitions`, after waiting until no transaction has pending offsets for them.
  // Loads the topics' current metadata, and fails if a topic has been deleted.
  Task<Result<EpochOffsets>> fetch_offsets(std::vector<TopicPartition> partitions);
  // Fails if a subscribed topic has been deleted. In that case it leaves no offset that a new topic of the same name
  // would inherit.
  Task<Result<>> commit_offsets(EpochOffsets offsets);
  // Returns whether a commit at `member_epoch` failed with `code` only because a heartbeat raised the epoch in the
  // meantime.
  Task<bool> should_retry_commit(ErrorCode code, std::int32_t member_epoch);
  // Fails if a subscribed topic has been deleted since the first join_group(), even if it has been recreated.
  Task<Result<>> check_topic_ids();

  [[nodiscard]] const ConsumerGroupMetadata& get_group_metadata() const { return group_metadata_; }
  [[nodiscard]] Coordinator& get_coordinator() { return coordinator_; }

 private:
  Task<Result<GroupProtocol>> select_protocol();
  Task<Result<std::vector<TopicPartition>>> join_consumer_group();
  Task<Result<std::vector<TopicPartition>>> join_classic_group();
  Task<Result<std::vector<TopicPartition>>> attempt_join();
  Task<Result<std::vector<protocol::SyncGroupRequest::Assignment>>> compute_assignments(
      protocol::JoinGroupResponse join_response);
  Task<> send_heartbeats(std::uint64_t membership_epoch);
  Task<> watch_partition_counts(std::uint64_t membership_epoch, std::map<std::string, std::int32_t> partition_counts);
  Task<std::int32_t> load_partition_count(std::string topic);
  Task<Result<>> commit_by_id(EpochOffsets offsets);
  Task<Result<>> commit_by_name(EpochOffsets offsets);
  [[nodiscard]] bool is_deleted(const std::string& topic) const;

  Cluster& cluster_;
  Cluster::Names topics_;
  TopicIds topic_ids_;  // The topic ids at the first join_group() that included each topic.
  GroupOptions options_;
  std::optional<GroupProtocol> protocol_;  // The protocol of the current or last membership.
  ConsumerGroupMetadata group_metadata_;
  std::uint64_t membership_epoch_ = 0;
  bool has_left_ = false;
  Job on_rebalance_;
  Coordinator coordinator_;
  // Has its own connection, because a JoinGroup request may block the connection of `coordinator_`.
  Coordinator leave_group_coordinator_;
  HeartbeatMember heartbeat_member_;
};

}  // namespace mq::client
