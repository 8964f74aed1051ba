#include "protocol/messages/transactions.h"

#include "record/builder.h"
#include "sim/cluster/abandoned_connection.h"
#include "sim/cluster/coordinator_client.h"

namespace mq::sim {
namespace {

constexpr std::int32_t ledger_partition_count = 3;
constexpr std::int32_t transaction_timeout_ms = 1000;

// Returns the entries of `log` that a read_committed consumer must receive.
Entries get_read_committed_entries(const Entries& log) {
  Entries visible_entries;
  std::map<ProducerId, Entries> open_transactions;
  for (const auto& [offset, entry] : log) {
    if (!entry.is_control) {
      open_transactions[entry.producer].emplace(offset, entry);
    } else if (Entries transaction_entries = std::exchange(open_transactions[entry.producer], {});
               entry.key->back() == 1) {
      visible_entries.merge(transaction_entries);
    }
  }
  return visible_entries;
}

// Each transaction writes the group's committed offset to every partition and commits the next offset. Every partition
// must therefore contain the same committed values, with each offset exactly once.
class TransactionalProducer {
 public:
  enum class TransactionVersion { v1, v2 };

  TransactionalProducer(Cluster& cluster, InvariantChecker& checker, std::string id, TransactionVersion version)
      : cluster_(cluster),
        client_(cluster.add_client()),
        checker_(checker),
        id_(std::move(id)),
        uses_version_1_(version == TransactionVersion::v1),
        transactions_(client_, protocol::CoordinatorKind::transaction, id_),
        group_(client_, protocol::CoordinatorKind::group, id_) {}

  Task<> run_workload(const bool& is_stopping) {
    while (!is_finished) {
      co_await initialize_producer();
      for (bool can_continue = true; can_continue && !is_finished;) {
        const bool is_last_round = is_stopping;
        can_continue = co_await run_transaction();
        is_finished = is_last_round && can_continue;
        co_await client_.sleep_random_duration(100ms);
      }
    }
    // This transaction is left open, so that the timeout aborts it.
    co_await write_to_all_partitions("abandoned");
    has_exited = true;
  }

  void check_invariants() const {
    std::optional<std::vector<std::string>> expected_values;
    for (std::int32_t index = 0; index < ledger_partition_count; ++index) {
      std::vector<std::string> values;
      for (const auto& [offset, entry] :
           get_read_committed_entries(checker_.get_committed_entries({"ledger", index}))) {
        if (entry.key != id_) continue;
        require_invariant(entry.value->starts_with(fmt::format("{}/", values.size())),
                          "ledger-{}@{} is {}, not number {} of {}", index, offset, *entry.value, values.size(), id_);
        require_invariant(requested_commits_.contains(*entry.value), "{} never requested the commit of {}", id_,
                          *entry.value);
        values.push_back(*entry.value);
      }
      require_invariant(values == expected_values.value_or(values), "a transaction of {} is torn", id_);
      expected_values = std::move(values);
    }
    for (const auto& [value, was_acknowledged] : requested_commits_) {
      require_invariant(!was_acknowledged || metadata::contains(*expected_values, value),
                        "{} of {} was committed, and is lost", value, id_);
    }
  }

  bool is_finished = false;
  bool has_exited = false;

 private:
  template <class Request, class Response = typename Request::Response>
  Task<std::optional<Response>> send_request(CoordinatorClient& coordinator, const Request& request,
                                             codec::Version v1_api_version) {
    std::optional<Response> response = co_await coordinator.call_with_retries(
        request, uses_version_1_ ? v1_api_version : Request::api.get_client_version());
    if (find_first_error(*response) != ErrorCode::none) response.reset();
    co_return response;
  }

  // Sends a copy of `end_txn_request` that arrives during a later transaction, and uses a new connection for the retry.
  Task<> send_delayed_duplicate(const protocol::EndTxnRequest& end_txn_request) {
    const NodeId coordinator = transactions_.get_coordinator();
    if (!coordinator.is_valid()) co_return;
    co_await send_on_abandoned_connection(client_, coordinator, protocol::encode_request(end_txn_request, 4, 0, "sim"),
                                          client_.scheduler.generate_duration(10ms, 300ms));
    transactions_.set_client(cluster_.add_client());
  }

  Task<> initialize_producer() {
    const protocol::InitProducerIdRequest init_request{id_, transaction_timeout_ms};
    const auto init_response = co_await transactions_.call_with_retries(init_request);
    if (init_response.error != ErrorCode::none)
      checker_.report_violation("InitProducerId failed with " + get_error_name(init_response.error));
    producer_ = init_response.producer;
    epoch_ = init_response.epoch;
    sequence_ = 0;
    // A successful offset commit proves that the coordinator is still the leader, as JoinGroup does for a consumer.
    const auto probe_commit = make_offset_commit_request(id_, {"ledger", 1}, 0);
    const auto fetch_request = make_offset_fetch_request(id_, {"ledger", 0});
    std::optional<protocol::OffsetFetchResponse> fetch_response;
    while (!fetch_response) {
      co_await group_.call_with_retries(probe_commit);
      fetch_response = co_await group_.try_call(fetch_request, single_group_fetch_version);
    }
    committed_count_ =
        std::max<std::int64_t>(fetch_response->single_group.topics.at(0).partitions.at(0).offset.value, 0);
  }

  Task<bool> write_record(std::int32_t index, const std::string& value) {
    const TopicPartition partition{"ledger", index};
    record::BatchBuilder builder;
    builder.append_record(id_, value, client_.scheduler.clock.get_wall_time());
    auto request = make_produce_request(
        partition, builder.finish_batch(record::Compression::none, {producer_, epoch_, sequence_, true}).view());
    request.transactional_id = id_;
    while (true) {
      const Client::Leader leader = co_await client_.find_leader(partition);
      const auto response = co_await client_.exchange_request(leader.node, request, uses_version_1_ ? 11 : 12);
      if (response && !is_retriable(find_first_error(*response)))
        co_return find_first_error(*response) == ErrorCode::none;
      if (uses_version_1_) co_return false;
      co_await client_.sleep_random_duration(60ms);
    }
  }

  Task<bool> write_to_all_partitions(const char* label) {
    value_ = fmt::format("{}/{}{}", committed_count_, label, ++attempt_count_);
    if (uses_version_1_) {
      protocol::AddPartitionsToTxnRequest add_request{id_, producer_, epoch_};
      for (std::int32_t index = 0; index < ledger_partition_count; ++index) {
        protocol::get_or_add_partitions(add_request.topics, "ledger").push_back(index);
      }
      const auto add_response = co_await send_request(transactions_, add_request, 3);
      if (!add_response) co_return false;
    }
    for (std::int32_t index = 0; index < ledger_partition_count; ++index) {
      if (!co_await write_record(index, value_)) co_return false;
    }
    ++sequence_;
    co_return true;
  }

  // Returns false if the producer must be initialized again.
  Task<bool> run_transaction() {
    Random& random = client_.scheduler.random;
    if (!co_await write_to_all_partitions("attempt")) co_return false;
    if (uses_version_1_) {
      const protocol::AddOffsetsToTxnRequest add_request{id_, producer_, epoch_, id_};
      const auto add_response = co_await send_request(transactions_, add_request, 3);
      if (!add_response) co_return false;
    }
    protocol::TxnOffsetCommitRequest offset_commit_request{id_, id_, producer_, epoch_};
    protocol::get_or_add_partitions(offset_commit_request.topics, "ledger")
        .push_back({0, Offset(committed_count_ + 1)});
    const auto commit_response = co_await send_request(group_, offset_commit_request, 4);
    if (!commit_response || random.next_bool(0.05)) co_return false;

    const protocol::EndTxnRequest end_txn_request{id_, producer_, epoch_, random.next_bool(0.8)};
    if (end_txn_request.commit) requested_commits_[value_] = false;
    if (uses_version_1_ && random.next_bool(0.3)) co_await send_delayed_duplicate(end_txn_request);
    const auto end_txn_response = co_await send_request(transactions_, end_txn_request, 4);
    if (!end_txn_response) co_return false;
    if (end_txn_request.commit) requested_commits_[value_] = true;
    committed_count_ += end_txn_request.commit ? 1 : 0;
    if (uses_version_1_) co_return true;
    producer_ = end_txn_response->producer;
    epoch_ = end_txn_response->epoch;
    sequence_ = 0;
    co_return true;
  }

  Cluster& cluster_;
  Client& client_;
  InvariantChecker& checker_;
  std::string id_;
  bool uses_version_1_;
  CoordinatorClient transactions_;
  CoordinatorClient group_;
  ProducerId producer_;
  ProducerEpoch epoch_ = -1;
  std::int32_t sequence_ = 0;
  std::int64_t committed_count_ = 0;
  int attempt_count_ = 0;
  std::string value_;
  std::map<std::string, bool>
      requested_commits_;  // The values whose commit was requested, and whether it was acknowledged.
};

// Drops aborted records as a consumer does, using the aborted transactions in each fetch response.
class CommittedReader {
 public:
  CommittedReader(Client& client, TopicPartition name) : partition(std::move(name)), client_(client) {}

  Task<> run_workload() {
    protocol::FetchRequest request{.max_wait_ms = 300, .isolation = protocol::Isolation::read_committed};
    auto& requested_partition =
        protocol::get_or_add_partitions(request.topics, partition.topic).emplace_back(partition.partition);
    requested_partition.max_bytes = 400;
    while (true) {
      const Client::Leader leader = co_await client_.find_leader(partition);
      requested_partition.offset = position;
      const auto response = co_await client_.exchange_request(leader.node, request, 12);
      if (response && !response->topics.empty()) process_partition_response(response->topics[0].partitions.at(0));
      co_await client_.sleep_random_duration(200ms);
    }
  }

  TopicPartition partition;
  Offset position{0};
  Entries received_entries;

 private:
  void process_partition_response(const protocol::FetchResponse::Partition& partition_response) {
    std::multimap<Offset, ProducerId> aborted_first_offsets;
    for (const auto& transaction :
         partition_response.aborted_transactions.value_or(std::vector<protocol::FetchResponse::AbortedTransaction>())) {
      aborted_first_offsets.emplace(transaction.first_offset, transaction.producer);
    }
    std::set<ProducerId> aborted_producers;
    for (const auto& [offset, entry] : parse_entries(partition_response.records.get_memory().view())) {
      for (; !aborted_first_offsets.empty() && aborted_first_offsets.begin()->first <= offset;
           aborted_first_offsets.erase(aborted_first_offsets.begin())) {
        aborted_producers.insert(aborted_first_offsets.begin()->second);
      }
      if (entry.is_control && entry.key->back() == 0) aborted_producers.erase(entry.producer);
      if (!entry.is_control && !aborted_producers.contains(entry.producer)) received_entries.emplace(offset, entry);
      position = offset + 1;
    }
  }

  Client& client_;
};

class TransactionWorkload final : public Workload {
 public:
  TransactionWorkload(Cluster& cluster, InvariantChecker& checker) : checker_(checker) {
    create_topic(cluster, checker, "ledger", ledger_partition_count, {{"segment.bytes", "1000"}});
    watch_coordinators(cluster, checker, protocol::CoordinatorKind::group);
    watch_coordinators(cluster, checker, protocol::CoordinatorKind::transaction);
    producers_.emplace_back(cluster, checker, "older", TransactionalProducer::TransactionVersion::v1);
    producers_.emplace_back(cluster, checker, "newest", TransactionalProducer::TransactionVersion::v2);
    for (TransactionalProducer& transactional_producer : producers_)
      spawn(transactional_producer.run_workload(is_stopping_));
    for (std::int32_t index = 0; index < ledger_partition_count; ++index) {
      spawn(readers_.emplace_back(cluster.add_client(), TopicPartition{"ledger", index}).run_workload());
    }
  }

  void request_stop() override { is_stopping_ = true; }

  [[nodiscard]] bool is_done() const override {
    const auto is_at_end = [this](const CommittedReader& reader) {
      return reader.position > checker_.get_committed_entries(reader.partition).rbegin()->first;
    };
    return std::ranges::all_of(producers_, &TransactionalProducer::has_exited) &&
           std::ranges::all_of(readers_, is_at_end);
  }

  void check_invariants() const override {
    for (const TransactionalProducer& transactional_producer : producers_) transactional_producer.check_invariants();
    for (const CommittedReader& reader : readers_) {
      require_invariant(
          reader.received_entries == get_read_committed_entries(checker_.get_committed_entries(reader.partition)),
          "the reader of {} did not get exactly the committed records", reader.partition.to_string());
    }
  }

 private:
  InvariantChecker& checker_;
  bool is_stopping_ = false;
  std::deque<TransactionalProducer> producers_;
  std::deque<CommittedReader> readers_;
};

}  // namespace

std::unique_ptr<Workload> start_transaction_workload(Cluster& cluster, InvariantChecker& checker) {
  return std::make_unique<TransactionWorkload>(cluster, checker);
}

}  // namespace mq::sim
