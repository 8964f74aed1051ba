#pragma once
#include "client/coordinator.h"

namespace mq::client {

using Offsets = std::map<TopicPartition, Offset>;

// An offset, with a leader epoch in which the log reached it. The epoch is not valid if it is unknown.
struct OffsetAndEpoch {
  Offset offset;
  LeaderEpoch epoch;
};
using EpochOffsets = std::map<TopicPartition, OffsetAndEpoch>;

// The committer of a group's offsets. Generation -1 denotes a client that is not a member.
struct ConsumerGroupMetadata {
  std::string group;
  std::int32_t generation = -1;  // The generation id, or the member epoch.
  std::string member;
};

// Holds the producer id and epoch, and sends requests to the transaction coordinator. It uses transaction version 2
// (KIP-890) if the cluster has finalized it, and otherwise version 1.
class TransactionManager {
 public:
  TransactionManager(Cluster& cluster, std::optional<std::string> transactional_id, Millis transaction_timeout);

  [[nodiscard]] ProducerId get_id() const { return id_; }
  [[nodiscard]] ProducerEpoch get_epoch() const { return epoch_; }
  // Returns whether writing to a partition is enough to add it to the transaction.
  [[nodiscard]] bool adds_partitions_implicitly() const { return is_transaction_v2_; }
  [[nodiscard]] bool is_in_transaction() const { return is_in_transaction_; }

  // With a transactional id, this fences earlier producers and aborts their open transaction.
  Task<Result<>> init_producer_id();
  // Sends no request. It has no effect without a transactional id, or in an open transaction.
  void begin_transaction() { is_in_transaction_ = transactional_id_.has_value(); }
  Task<Result<>> add_partitions_to_transaction(std::vector<protocol::TopicIndexes> partitions);
  Task<Result<>> add_offsets(ConsumerGroupMetadata group_metadata, EpochOffsets offsets);
  // The producer epoch and id may change.
  Task<Result<>> end_transaction(bool should_commit);
  // Waits until the markers of the ended transaction are written, so that consumers see its result.
  Task<Result<>> wait_for_markers();

  // Adds the likely reason to a fencing error.
  [[nodiscard]] Error annotate_error(Error cause) const;

 private:
  Cluster& cluster_;
  std::optional<std::string> transactional_id_;
  Millis transaction_timeout_;
  ProducerId id_;
  ProducerEpoch epoch_ = -1;
  bool is_transaction_v2_ = false;
  bool is_in_transaction_ = false;
  std::optional<bool> last_end_was_commit_;
  Coordinator coordinator_;
  std::map<std::string, Coordinator> group_coordinators_;
};

}  // namespace mq::client
