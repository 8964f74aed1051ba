#pragma once
#include "client/sender.h"

namespace mq::client {

// Batches records and sends them to their leaders in order, and with idempotence exactly once. A non-retriable error or
// a delivery timeout fails the whole producer, so that nothing is written after a gap. It is confined to one loop, and
// must not be destroyed from its own callbacks.
class Producer {
 public:
  Producer(env::Loop& loop, ClusterOptions cluster_options, ProducerOptions options);

  // Loads the metadata of `topic`, which the broker creates if it is missing and auto-creation is enabled.
  Task<Result<>> open(std::string topic);

  // Lowers the batch size of an open `topic`. With acks = 0 the broker cannot report that a batch is too large.
  void limit_batch_size(const std::string& topic, std::size_t max_batch_size);

  // Queues a record for an open topic, and returns its partition. It does not enforce buffer_memory: the caller must
  // pause while has_capacity() is false. If Record::partition does not exist, it fails with unknown_topic_or_partition.
  [[nodiscard]] Result<std::int32_t> send_record(const Record& record) {
    if (!get_status()) [[unlikely]]
      return make_error(get_status().error());
    return accumulator_.append_record(record);
  }
  // A faster send_record() for `values` that share the topic, partition and timestamp of `record_template`. Returns the
  // number of queued values, and stops at the first value that send_record() would reject. The input indexes count up
  // from `record_template.input`, and must continue the indexes of the preceding records. All records of the topic must
  // be partitioned in the same way.
  [[nodiscard]] std::size_t send_values(const Record& record_template, std::span<const std::string_view> values) {
    return get_status() ? accumulator_.append_values(record_template, values) : 0;
  }
  [[nodiscard]] bool has_capacity() const { return accumulator_.has_capacity(); }
  Task<Result<>> wait_for_capacity();
  // Sends the queued records without waiting for the linger time.
  void send_request_now() { sender_.send_request_now(); }
  // Waits until all queued records have been acknowledged. It also fails if get_unconfirmed_count() is not 0.
  Task<Result<>> flush_records();

  // `listener` may call send_record().
  void on_delivery(std::move_only_function<void(const Delivery&)> listener) {
    sender_.on_delivery(std::move(listener));
  }
  void on_failure(Job job) { sender_.on_failure(std::move(job)); }
  [[nodiscard]] const Result<>& get_status() const { return sender_.get_status(); }
  // If the producer has failed because the broker rejected a record, returns that record's Record::input.
  [[nodiscard]] std::optional<InputPosition> get_rejected_input() const { return sender_.get_rejected_input(); }
  [[nodiscard]] std::int64_t get_acknowledged_count() const { return sender_.get_acknowledged_count(); }
  // With acks = 0, returns the number of records whose connection failed before the broker was known to have accepted
  // them. These records are not retried, and do not stop the producer.
  [[nodiscard]] std::int64_t get_unconfirmed_count() const { return sender_.get_unconfirmed_count(); }
  [[nodiscard]] std::int64_t get_unacknowledged_count() const { return accumulator_.get_buffered_record_count(); }

  // With a transactional id, a transaction begins implicitly. send_record() must not be called while add_offsets(),
  // commit_transaction() or abort_transaction() is running.
  Task<Result<>> add_offsets(ConsumerGroupMetadata group_metadata, EpochOffsets offsets);
  Task<Result<>> commit_transaction() { return end_transaction(true); }
  Task<Result<>> abort_transaction() { return end_transaction(false); }
  // Waits until consumers see the result of the last transaction.
  Task<Result<>> wait_for_markers() { return transaction_manager_.wait_for_markers(); }

  [[nodiscard]] Cluster& get_cluster() { return cluster_; }

 private:
  void apply_metadata();
  Task<Result<>> end_transaction(bool should_commit);

  ProducerOptions options_;
  Cluster cluster_;
  TransactionManager transaction_manager_;
  RecordAccumulator accumulator_;
  Sender sender_;
};

}  // namespace mq::client
