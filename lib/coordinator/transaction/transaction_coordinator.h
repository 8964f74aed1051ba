#pragma once
#include <deque>
#include <map>
#include <set>

#include "coordinator/deadlines.h"
#include "coordinator/id_limit.h"
#include "coordinator/record_buffer.h"
#include "coordinator/transaction/connection_fence.h"
#include "env/corrected_clock.h"
#include "protocol/messages/transactions.h"

namespace mq::coordinator {

struct TransactionConfig {
  Millis max_timeout = 15min;
  Millis id_expiration = 7 * 24h;
  std::size_t max_ids = 100'000;
};

// The producer identity in a request.
struct Producer {
  std::string transactional_id;
  ProducerId id;
  ProducerEpoch epoch = -1;
  std::optional<ConnectionNumber> connection;  // The connection of the request, if the producer itself sent it.
};

// The transactional ids of one partition of __transaction_state, while this broker leads that partition. Performs no
// I/O: see CoordinatorRecordBuffer. concurrent_transactions means that the same call can succeed after
// complete_transaction() or add_spare_producer_id().
class TransactionCoordinator {
 public:
  // The end of a transaction, to be written to each of its partitions once the decision is replicated.
  struct Decision {
    std::string transactional_id;
    protocol::WriteTxnMarkersRequest::Marker marker;
  };

  // `epoch` is the partition's leader epoch, which fences the markers of earlier coordinators.
  // `next_connection` is the number that the broker will give to the next connection that it accepts.
  TransactionCoordinator(const env::CorrectedClock& clock, TransactionConfig config, LeaderEpoch epoch,
                         ConnectionNumber next_connection);
  TransactionCoordinator(const TransactionCoordinator&) = delete;

  // Must be called for each batch up to the log end offset, followed by finish_loading().
  [[nodiscard]] Result<> replay_batch(record::Batch batch);
  void finish_loading();
  [[nodiscard]] std::vector<Buffer> take_changes() { return changes_.take_batches(); }
  [[nodiscard]] std::vector<Decision> take_decisions() { return std::exchange(decisions_, {}); }
  // Must be called once all markers of the decision for `transactional_id` are replicated.
  void complete_transaction(const std::string& transactional_id);

  // Unused producer ids are prefetched.
  [[nodiscard]] bool needs_producer_id() const { return spare_producer_ids_.empty(); }
  void add_spare_producer_id(ProducerId id) { spare_producer_ids_.push_back(id); }
  void handle_tick();
  [[nodiscard]] Instant get_next_tick_time() const {
    return std::min(deadlines_.get_next_deadline(), next_clock_check_);
  }

  [[nodiscard]] protocol::InitProducerIdResponse init_producer_id(const protocol::InitProducerIdRequest& request,
                                                                  std::optional<ConnectionNumber> connection);
  [[nodiscard]] ErrorCode add_partitions(const Producer& producer, const std::vector<TopicPartition>& partitions);
  // Returns none if all of `partitions` are in an open transaction of `producer`.
  [[nodiscard]] ErrorCode verify_partitions(const Producer& producer, const std::vector<TopicPartition>& partitions);
  // From version 5 each transaction has an epoch of its own (KIP-890).
  [[nodiscard]] protocol::EndTxnResponse end_transaction(const protocol::EndTxnRequest& request, codec::Version version,
                                                         std::optional<ConnectionNumber> connection);

  [[nodiscard]] protocol::DescribeTransactionsResponse::Transaction describe_transaction(const std::string& id) const;
  [[nodiscard]] protocol::ListTransactionsResponse list_transactions(
      const protocol::ListTransactionsRequest& filter) const;

 private:
  struct Transaction {
    TransactionValue value;  // `value.topics` is set only when the transaction is written.
    std::set<TopicPartition> partitions;
    // The time at which an open transaction is aborted, or a completed transaction expires.
    Instant deadline = no_deadline;
    bool is_age_pending = false;  // The transaction was loaded, and `deadline` still counts from the time of loading.
    ConnectionFence init_fence;   // Raised by InitProducerId.
    ConnectionFence end_fence;    // Raised by an EndTxn that does not bump the epoch.
  };
  // Whether the current producer may continue after an epoch bump.
  enum class EpochBump { none, keeping_producer, fencing_producer };

  [[nodiscard]] Result<Transaction*> find_transaction(const Producer& producer);
  [[nodiscard]] Result<> bump_producer_epoch(const std::string& id, Transaction& transaction, std::int32_t timeout_ms,
                                             EpochBump epoch_bump);
  [[nodiscard]] Result<> prepare_requested_completion(const protocol::EndTxnRequest& request, bool bumps_epoch,
                                                      std::optional<ConnectionNumber> connection);
  void prepare_completion(const std::string& id, Transaction& transaction, bool commit, EpochBump epoch_bump);
  void queue_markers(const std::string& id, const Transaction& transaction);
  void store_transaction(const std::string& id, Transaction& transaction, TransactionState state);
  void set_deadline(const std::string& id, Transaction& transaction, Millis age = 0ms);
  void apply_loaded_ages();
  [[nodiscard]] ProducerId take_spare_producer_id();

  env::CorrectedClock clock_;
  TransactionConfig config_;
  LeaderEpoch epoch_;
  ConnectionNumber first_connection_;  // The first connection that was accepted during `epoch_`.
  std::map<std::string, Transaction> transactions_;
  IdLimit id_limit_;
  std::deque<ProducerId> spare_producer_ids_;
  CoordinatorRecordBuffer changes_;
  std::vector<Decision> decisions_;
  Deadlines deadlines_;
  Instant next_clock_check_ = no_deadline;  // Set until the ages of the loaded transactions have been applied.
  Buffer scratch_;
};

}  // namespace mq::coordinator
