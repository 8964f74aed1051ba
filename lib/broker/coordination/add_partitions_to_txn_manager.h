#pragma once
#include <vector>

#include "broker/coordination/coordinator_runtimes.h"

namespace mq::broker {

class Peers;

// How partitions are added to a transaction.
enum class AddPartitionsMode {
  by_producer,  // The producer has sent AddPartitionsToTxn, which the leader verifies.
  by_leader,    // The leader adds the partition at the first write (KIP-890).
};

using VerifiedAppendOptions = std::vector<Result<replication::Replica::AppendOptions>>;

// Confirms with a transaction's coordinator, on any broker, that the partitions that this broker leads are in the
// transaction.
class AddPartitionsToTxnManager {
 public:
  // Registers the handler for other brokers' requests with `peers`.
  AddPartitionsToTxnManager(const BrokerState& broker, env::Loop& control_loop, replication::ReplicaManager& replicas,
                            Peers& peers, TransactionRuntimes& transactions);

  // Returns, for each partition, the options for appending the producer's batch, or an error. A batch that is unknown
  // to its coordinator would never get a marker, and would block the last stable offset permanently.
  Task<VerifiedAppendOptions> verify_transactional_writes(env::Loop& loop, const coordinator::Producer& producer,
                                                          const std::vector<TopicPartition>& partitions,
                                                          AddPartitionsMode add_mode);

 private:
  struct AddPartitionsRequest;

  Task<ErrorCode> add_partitions_locally(env::Loop& loop, AddPartitionsRequest request);
  Task<ErrorCode> add_partitions_to_transaction(env::Loop& loop, AddPartitionsRequest request);

  const BrokerState& broker_;
  env::Loop& control_loop_;
  replication::ReplicaManager& replicas_;
  Peers& peers_;
  TransactionRuntimes& transactions_;
};

}  // namespace mq::broker
