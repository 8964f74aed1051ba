#include "protocol/messages/topics.h"
#include "protocol/messages/transactions.h"
#include "record/builder.h"
#include "sim/cluster/workload.h"

namespace mq::sim {
namespace {

// Each value is a per-writer sequence number, so a gap, a duplicate or a reordering is visible in the log.
class RecordWriter {
 public:
  RecordWriter(Client& client, InvariantChecker& checker, TopicPartition partition, bool writes_tombstones)
      : client_(client), checker_(checker), partition_(std::move(partition)), writes_tombstones_(writes_tombstones) {}

  Task<> run_workload(const bool& is_stopping) {
    const protocol::InitProducerIdRequest init_request;
    while (!producer_.is_valid()) {
      const auto response = co_await client_.exchange_request(client_.choose_broker(), init_request);
      if (response) producer_ = response->producer;
      co_await client_.sleep_random_duration(20ms);
    }
    Client::Leader leader = co_await client_.find_leader(partition_);
    for (bool is_last_round = false; !is_last_round;) {
      is_last_round = is_stopping;
      for (std::uint64_t remaining_count = 1 + client_.scheduler.random.next_below(3); remaining_count > 0;
           --remaining_count)
        add_batch();
      while (!co_await send_unacknowledged_batches(leader.node)) {
        co_await client_.sleep_random_duration(60ms);
        leader = co_await client_.find_leader(partition_);
      }
      co_await client_.sleep_random_duration(100ms);
    }
    is_finished = true;
  }

  void check_invariants() const {
    std::int32_t next_sequence = 0;
    for (const auto& [offset, entry] : checker_.get_committed_entries(partition_)) {
      if (entry.producer != producer_) continue;
      require_invariant(!entry.value || entry.value == std::to_string(next_sequence),
                        "{}@{} does not have the expected sequence number {}", partition_.to_string(), offset,
                        next_sequence);
      ++next_sequence;
    }
    require_invariant(next_sequence == record_count_, "{} holds {} of the {} records acknowledged",
                      partition_.to_string(), next_sequence, record_count_);
  }

  bool is_finished = false;

 private:
  void add_batch() {
    Random& random = client_.scheduler.random;
    const std::int32_t base_sequence = record_count_;
    record::BatchBuilder builder;
    for (std::uint64_t remaining_count = 1 + random.next_below(4); remaining_count > 0; --remaining_count) {
      const std::string value = std::to_string(record_count_++);
      const bool is_tombstone = writes_tombstones_ && random.next_bool(0.3);
      builder.append_record(std::to_string(random.next_below(40)), is_tombstone ? record::NullableBytes() : value,
                            client_.scheduler.clock.get_wall_time());
    }
    unacknowledged_batches_.emplace_back(
        builder.finish_batch(record::Compression::none, {producer_, 0, base_sequence}).view());
  }

  Task<bool> send_batch(NodeId leader, std::string batch) {
    const protocol::ProduceRequest request = make_produce_request(partition_, batch);
    const auto response = co_await client_.exchange_request(leader, request);
    if (!response || response->topics.at(0).partitions.at(0).error != ErrorCode::none) co_return false;
    for (const auto& [offset_delta, entry] : parse_entries(batch)) {
      checker_.check_client_result(partition_, response->topics[0].partitions[0].base_offset + offset_delta.value,
                                   entry);
    }
    co_return true;
  }

  // Sends all batches concurrently. If any fails, all are retried, including batches that were already appended.
  Task<bool> send_unacknowledged_batches(NodeId leader) {
    std::size_t response_count = 0;
    bool are_all_acknowledged = true;
    const bool is_acknowledged = co_await await_callback<bool>([&](Callback<bool> on_complete) {
      const auto shared_callback = std::make_shared<Callback<bool>>(std::move(on_complete));
      for (const std::string& batch : unacknowledged_batches_) {
        spawn(send_batch(leader, batch), [&, shared_callback](bool is_batch_acknowledged) {
          are_all_acknowledged &= is_batch_acknowledged;
          if (++response_count == unacknowledged_batches_.size()) (*shared_callback)(are_all_acknowledged);
        });
      }
    });
    if (is_acknowledged) unacknowledged_batches_.clear();
    co_return is_acknowledged;
  }

  Client& client_;
  InvariantChecker& checker_;
  TopicPartition partition_;
  bool writes_tombstones_;
  ProducerId producer_;
  std::int32_t record_count_ = 0;
  std::vector<std::string> unacknowledged_batches_;
};

Task<> run_consumer(Client& client, InvariantChecker& checker, TopicPartition partition) {
  protocol::FetchRequest request{.max_wait_ms = 300};
  auto& requested_partition =
      protocol::get_or_add_partitions(request.topics, partition.topic).emplace_back(partition.partition);
  requested_partition.offset = Offset(0);
  requested_partition.max_bytes = 1000;
  while (true) {
    const Client::Leader leader = co_await client.find_leader(partition);
    for (bool is_successful = true; is_successful;) {
      const auto response = co_await client.exchange_request(leader.node, request, 12);
      const auto* partition_response = response ? &response->topics.at(0).partitions.at(0) : nullptr;
      is_successful = partition_response && partition_response->error == ErrorCode::none;
      if (partition_response && partition_response->error == ErrorCode::offset_out_of_range &&
          !checker.get_committed_entries(partition).empty()) {
        requested_partition.offset = checker.get_committed_entries(partition).rbegin()->first;
      }
      for (const auto& [offset, entry] :
           parse_entries(is_successful ? partition_response->records.get_memory().view() : "")) {
        checker.check_client_result(partition, offset, entry);
        requested_partition.offset = offset + 1;
      }
      co_await client.sleep_random_duration(150ms);
    }
  }
}

class RecordWorkload final : public Workload {
 public:
  RecordWorkload(Cluster& cluster, InvariantChecker& checker) {
    create_topic(cluster, checker, "plain", 2, {{"segment.bytes", "2000"}, {"index.interval.bytes", "200"}});
    create_topic(cluster, checker, "expiring", 1, {{"segment.bytes", "1000"}, {"retention.ms", "1500"}});
    create_topic(cluster, checker, "compacted", 1,
                 {{"cleanup.policy", "compact"},
                  {"segment.bytes", "600"},
                  {"delete.retention.ms", "100"},
                  {"min.cleanable.dirty.ratio", "0.01"}});
    for (const TopicPartition& partition :
         {TopicPartition{"plain", 0}, {"plain", 1}, {"expiring", 0}, {"compacted", 0}}) {
      writers_.emplace_back(cluster.add_client(), checker, partition, partition.topic == "compacted");
      spawn(writers_.back().run_workload(is_stopping_));
      spawn(run_consumer(cluster.add_client(), checker, partition));
    }
  }

  void request_stop() override { is_stopping_ = true; }
  [[nodiscard]] bool is_done() const override { return std::ranges::all_of(writers_, &RecordWriter::is_finished); }
  void check_invariants() const override {
    for (const RecordWriter& writer : writers_) writer.check_invariants();
  }

 private:
  bool is_stopping_ = false;
  std::deque<RecordWriter> writers_;
};

}  // namespace

void create_topic(Cluster& cluster, InvariantChecker& checker, const std::string& name, std::int32_t partition_count,
                  const ConfigValues& configs) {
  protocol::CreateTopicsRequest request{.topics = {{name, partition_count, 3}}};
  for (const auto& [config_name, value] : configs) request.topics[0].configs.push_back({config_name, value});
  Client& client = cluster.add_client();
  const auto response = cluster.await_operation(client.exchange_request(client.choose_broker(), request));
  require_invariant(response && response->topics.at(0).error == ErrorCode::none, "cannot create {}", name);
  const bool is_compacted = configs.contains("cleanup.policy");
  for (std::int32_t index = 0; index < partition_count; ++index) {
    checker.watch_partition({name, index}, is_compacted ? InvariantChecker::RetentionPolicy::latest_of_each_key
                                                        : InvariantChecker::RetentionPolicy::everything);
  }
}

protocol::ProduceRequest make_produce_request(const TopicPartition& partition, std::string_view batch,
                                              std::int16_t acks) {
  protocol::ProduceRequest request{.acks = acks, .timeout_ms = 1000};
  protocol::get_or_add_partitions(request.topics, partition.topic)
      .push_back({partition.partition, {SharedBytes::copy_from(batch)}});
  return request;
}

std::unique_ptr<Workload> start_record_workload(Cluster& cluster, InvariantChecker& checker) {
  return std::make_unique<RecordWorkload>(cluster, checker);
}

}  // namespace mq::sim
