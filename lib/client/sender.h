#pragma once
#include "client/record_accumulator.h"
#include "protocol/messages/produce.h"

namespace mq::client {

// Reports that the next `record_count` records of a partition, in send order, have been acknowledged.
struct Delivery {
  const TopicPartition& topic_partition;
  Offset base_offset;  // Not valid with acks = 0.
  std::int32_t record_count = 0;
};

// Drains a RecordAccumulator: sends its batches to their leaders, retries them, and enforces the delivery timeout.
class Sender {
 public:
  // The arguments must outlive the sender.
  Sender(Cluster& cluster, TransactionManager& transaction_manager, RecordAccumulator& accumulator,
         const ProducerOptions& options);

  // Sends the batches that are ready, in a later loop iteration.
  void schedule_drain();
  // Makes the open batches ready, regardless of the linger time.
  void send_request_now();
  // Updates the leaders of the partitions. RecordAccumulator::apply_metadata() must be called first.
  void apply_metadata();
  // Resets the state of the partitions after a transaction has ended.
  void reset_transaction_state(bool has_new_epoch);
  // Stops sending. Only the first `cause` is kept.
  void set_fatal_error(Error cause);

  // Resumes after the next produce response or fatal error.
  [[nodiscard]] auto wait_for_progress() { return progress_.wait(); }
  void on_delivery(std::move_only_function<void(const Delivery&)> listener) { on_delivery_ = std::move(listener); }
  void on_failure(Job job) { on_failure_ = std::move(job); }

  // See the functions of Producer with the same names.
  [[nodiscard]] const Result<>& get_status() const { return status_; }
  [[nodiscard]] std::optional<InputPosition> get_rejected_input() const { return rejected_input_; }
  [[nodiscard]] std::int64_t get_acknowledged_count() const { return completed_count_ - unconfirmed_count_; }
  [[nodiscard]] std::int64_t get_unconfirmed_count() const { return unconfirmed_count_; }
  // Returns the last connection error that left records unconfirmed.
  [[nodiscard]] const std::string& get_unconfirmed_cause() const { return unconfirmed_cause_; }

 private:
  using Batch = RecordAccumulator::Batch;
  using Partition = RecordAccumulator::Partition;
  using SendState = RecordAccumulator::SendState;
  struct InFlightBatch {
    Partition* partition;
    std::uint32_t generation;
  };
  struct OutgoingRequest {
    protocol::ProduceRequest request;
    std::vector<InFlightBatch> in_flight_batches;
    std::size_t size = 0;
  };

  void schedule_wakeup(Instant deadline);
  void drain_batches();
  [[nodiscard]] bool send_ready_batches(Instant now);
  [[nodiscard]] bool is_ready(Partition& partition, Instant now);
  void add_batch_to_request(Partition& partition, OutgoingRequest& outgoing_request);
  void send_request(NodeId leader, OutgoingRequest outgoing_request);
  void on_produce_response(const std::vector<InFlightBatch>& in_flight_batches,
                           ResponseResult<protocol::ProduceRequest> response);
  void on_partition_response(Partition& partition, const protocol::ProduceResponse::Partition& result);
  void complete_first_batch(Partition& partition, Offset base_offset);
  void split_and_requeue(Partition& partition, std::int32_t split_index);
  static void requeue_in_flight_batches(Partition& partition);
  void retry_or_fail(Partition& partition, const Error& cause);
  Task<> add_pending_partitions();
  void update_progress_time(Partition& partition, Instant now);
  void check_timeouts();

  Cluster& cluster_;
  TransactionManager& transaction_manager_;
  RecordAccumulator& accumulator_;
  const ProducerOptions& options_;
  Result<> status_;
  std::optional<InputPosition> rejected_input_;
  std::int64_t completed_count_ = 0;  // The number of completed records, including `unconfirmed_count_`.
  std::int64_t unconfirmed_count_ = 0;
  std::string unconfirmed_cause_;
  bool is_drain_scheduled_ = false;
  bool is_timeout_check_scheduled_ = false;
  bool is_adding_partitions_ = false;
  Instant flush_request_time_;  // Batches opened up to this time do not linger.
  Instant wakeup_time_ = Instant::max();
  Instant last_refresh_time_;
  std::map<NodeId, std::size_t> in_flight_request_counts_;
  std::move_only_function<void(const Delivery&)> on_delivery_;
  Job on_failure_;
  async::Event progress_;
  std::unique_ptr<env::Timer> timer_;
};

}  // namespace mq::client
