#pragma once
#include <deque>

#include "client/producer_options.h"
#include "client/transaction_manager.h"
#include "record/builder.h"

namespace mq::client {

// Identifies a record in the caller's input. See Producer::get_rejected_input().
struct InputPosition {
  std::int32_t source = 0;
  std::int64_t index = 0;
};

// A record to send. Its bytes are copied by Producer::send_record().
struct Record {
  std::string_view topic;
  std::optional<std::int32_t> partition;
  std::optional<Timestamp> timestamp;  // Defaults to the current time.
  record::NullableBytes key;
  record::NullableBytes value;
  std::span<const record::Header> headers;
  InputPosition input;
};

// Partitions records, encodes them into batches with sequence numbers, and holds each batch until it is acknowledged.
class RecordAccumulator {
 public:
  struct Topic;
  // The records of a batch from `batch_index` on come from `input_source`, starting at `input_index`.
  struct InputRun {
    std::int32_t batch_index = 0;
    std::int32_t input_source = 0;
    std::int64_t input_index = 0;
  };
  struct Batch {
    std::shared_ptr<Buffer> bytes;
    std::int32_t record_count = 0;
    std::size_t uncompressed_size = 0;
    Instant creation_time;
    std::vector<InputRun> input_runs;
    std::int32_t input_stride = 1;  // The difference between consecutive input indexes in a run.

    [[nodiscard]] std::optional<InputPosition> find_input_position(std::int32_t batch_index) const;
  };
  // The Sender's state of a partition. It is stored with the partition, so that draining needs no lookup.
  struct SendState {
    NodeId leader;
    std::size_t in_flight_count = 0;  // This many batches at the front of the queue await a response.
    std::uint32_t generation = 0;     // Responses to requests of an earlier generation are ignored.
    // A broker accepts any sequence number from an unknown producer, so a later batch could overtake a rejected batch.
    // Only one batch may be in flight while this flag is false.
    bool has_acknowledged_batch = false;
    bool is_added_to_transaction = false;
    Instant retry_deadline;
    async::Backoff backoff;
    std::string last_error;
    Instant progress_time;  // The delivery timeout starts no earlier than this time.
  };
  // Other classes may modify only `send_state`.
  struct Partition {
    record::BatchBuilder open_batch;
    Instant open_time;
    std::vector<InputRun> input_runs;  // The input runs of `open_batch`.
    std::int32_t input_stride = 1;     // The input stride of `open_batch`.
    bool is_active = false;            // True if the partition is in Topic::active_partitions.
    Topic* topic = nullptr;
    TopicPartition name;
    std::deque<Batch> batches;  // The batches that are closed and not yet acknowledged.
    ProducerEpoch epoch = -1;
    std::int32_t next_sequence = 0;
    SendState send_state;

    [[nodiscard]] bool has_records() const { return !open_batch.empty() || !batches.empty(); }
  };
  struct Topic {
    std::string name;
    std::size_t batch_size = 0;
    std::vector<std::unique_ptr<Partition>> partitions;
    // The partitions that have a leader, or all partitions if no partition has a leader.
    std::vector<Partition*> available_partitions;
    std::vector<Partition*> active_partitions;  // Includes every partition that has records.
    std::size_t rotation_index = 0;

    void remove_idle_partitions();
    void rotate_active_partitions();
    void limit_batch_size(std::size_t max_batch_size) { batch_size = std::min(batch_size, max_batch_size); }
  };
  using Topics = std::map<std::string, Topic, std::less<>>;

  // `on_first_append` is called for the first record after construction or expire_cached_time().
  RecordAccumulator(const Cluster& cluster, TransactionManager& transaction_manager, ProducerOptions options,
                    Job on_first_append);

  // `name` must be loaded in the cluster, and apply_metadata() must follow.
  void add_topic(const std::string& name) { topics_.try_emplace(name, Topic{name, options_.batch_size}); }
  // Adds new partitions, and updates Topic::available_partitions.
  void apply_metadata();
  [[nodiscard]] Topics& get_topics() { return topics_; }

  // See Producer::send_record() and Producer::send_values().
  [[nodiscard]] Result<std::int32_t> append_record(const Record& record);
  [[nodiscard]] std::size_t append_values(const Record& record_template, std::span<const std::string_view> values);
  // Records without a timestamp share one reading of the wall clock until expire_cached_time() is called.
  void expire_cached_time() { cached_wall_time_ = -1; }

  [[nodiscard]] bool has_capacity() const { return buffered_bytes_ < options_.buffer_memory; }
  [[nodiscard]] std::int64_t get_buffered_record_count() const { return buffered_record_count_; }

  // Moves the open batch of `partition` to the end of its queue.
  void close_batch(Partition& partition);
  // Returns the record count of the removed batch.
  std::int32_t remove_first_batch(Partition& partition);
  // Splits the first batch of `partition` in two. The second batch starts at record `split_index`.
  void split_first_batch(Partition& partition, std::int32_t split_index);
  // Increments the producer epoch of `partition`, and renumbers its batches from sequence 0.
  void bump_epoch(Partition& partition);
  // Restarts all partitions at sequence 0 of the transaction manager's epoch. No records may be buffered.
  void restart_sequences();

 private:
  [[nodiscard]] Result<Topic*> prepare_append(const Record& record);
  [[nodiscard]] Partition& select_partition(Topic& topic, const Record& record);
  Partition& enqueue_record(Topic& topic, const Record& record, std::size_t size);
  void begin_batch(Partition& partition);
  void begin_input_run(Partition& partition, std::int32_t batch_index, bool has_partition, InputPosition input) const;
  [[nodiscard]] record::BatchProducerState allocate_sequences(Partition& partition, std::int32_t record_count);

  const Cluster& cluster_;
  TransactionManager& transaction_manager_;
  ProducerOptions options_;  // Held by value, because it is read for each record.
  Job on_first_append_;
  Topics topics_;
  Topic* last_topic_ = nullptr;
  std::size_t buffered_bytes_ = 0;
  std::int64_t buffered_record_count_ = 0;
  Timestamp cached_wall_time_ = -1;
  std::vector<Buffer> free_buffers_;
  std::size_t free_buffer_bytes_ = 0;
};

}  // namespace mq::client
