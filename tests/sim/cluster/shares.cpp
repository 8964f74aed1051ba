#include <map>
#include <set>

#include "protocol/messages/share_fetch.h"
#include "protocol/messages/share_groups.h"
#include "record/builder.h"
#include "sim/cluster/coordinator_client.h"

namespace mq::sim {
namespace {

constexpr std::int32_t queue_partition_count = 2;
constexpr int share_member_count = 3;

// What the members have observed of one record. Times are the scheduler's.
struct DeliveryHistory {
  std::optional<Instant> acknowledgement_time;      // When an acceptance was first confirmed.
  std::set<std::string> accepting_members;          // They have sent an acceptance, which may have failed.
  std::map<std::string, Instant> last_fetch_times;  // When each member sent its last fetch that returned the record.
};
using DeliveryHistories = std::array<std::map<Offset, DeliveryHistory>, queue_partition_count>;

// Fetches a few records at a time, and accepts, releases or abandons them.
class ShareWorker {
 public:
  ShareWorker(Client& client, InvariantChecker& checker, DeliveryHistories& histories)
      : client_(client),
        checker_(checker),
        histories_(histories),
        coordinator_(client, protocol::CoordinatorKind::group, "queue") {}

  Task<> run_workload(const bool& has_producer_stopped) {
    while (!has_producer_stopped || !are_all_accepted()) {
      const protocol::ShareGroupHeartbeatRequest request{"queue", id_, epoch_, {}, {{"queue"}}};
      const auto response = co_await coordinator_.call_with_retries(request);
      epoch_ = response.member_epoch;
      if (response.assignment && !response.assignment->topics.empty()) {
        const auto& [topic, indexes] = response.assignment->topics.front();
        co_await process_records({topic, indexes[client_.scheduler.random.next_below(indexes.size())]});
      }
      co_await client_.sleep_random_duration(100ms);
    }
    const protocol::ShareGroupHeartbeatRequest leave_request{"queue", id_, -1};
    co_await coordinator_.call_with_retries(leave_request);
    is_finished = true;
  }

  bool is_finished = false;

 private:
  [[nodiscard]] bool are_all_accepted() {
    for (std::int32_t index = 0; index < queue_partition_count; ++index) {
      for (const auto& [offset, entry] : checker_.get_committed_entries({"queue", index})) {
        if (histories_[index][offset].accepting_members.empty()) return false;
      }
    }
    return true;
  }

  // Returns the partition's result, or nothing after a failure.
  template <class Request>
  Task<std::optional<typename Request::Response::Partition>> send_in_session(NodeId leader, Request request) {
    request.group = "queue";
    request.member = id_;
    request.session_epoch = std::exchange(session_epochs_[leader], protocol::initial_share_session_epoch);
    auto response = co_await client_.exchange_request(leader, request);
    if (!response || response->error != ErrorCode::none) co_return std::nullopt;
    session_epochs_[leader] = protocol::get_next_share_session_epoch(request.session_epoch);
    auto& result = response->topics.at(0).partitions.at(0);
    if (result.error != ErrorCode::none) co_return std::nullopt;
    co_return std::move(result);
  }

  Task<> process_records(metadata::PartitionId partition) {
    Random& random = client_.scheduler.random;
    const TopicPartition name{"queue", partition.index};
    // Asking a former leader tests that it no longer delivers.
    if (!leaders_[partition.index].is_valid() || random.next_bool(0.3)) {
      const Client::Leader leader = co_await client_.find_leader(name);
      leaders_[partition.index] = leader.node;
    }
    const NodeId leader = leaders_[partition.index];
    protocol::ShareFetchRequest fetch_request{
        .max_wait_ms = 100,
        .max_bytes = 1 << 20,
        .max_records = 5,
        .batch_size = 5,
        .acquire_mode = static_cast<protocol::AcquireMode>(random.next_below(2)),
        .topics = {{.partitions = {{partition.index}}, .id = partition.topic}},
        .forgotten_topics = {{.partitions = {1 - partition.index}, .id = partition.topic}}};
    const Instant fetch_time = client_.scheduler.clock.now();
    const auto fetch_result = co_await send_in_session(leader, std::move(fetch_request));
    if (!fetch_result || fetch_result->acquired_records.empty()) co_return;
    const Instant receive_time = client_.scheduler.clock.now();

    auto& histories = histories_[partition.index];
    const Entries entries = parse_entries(fetch_result->records.get_memory().view());
    std::vector<protocol::AcknowledgementBatch> batches;
    for (const protocol::AcquiredRecords& range : fetch_result->acquired_records) {
      for (Offset offset = range.first_offset; offset <= range.last_offset; offset = offset + 1) {
        if (!entries.contains(offset))
          co_return checker_.report_violation(
              fmt::format("{}: acquired offset {} has no record", name.to_string(), offset));
        checker_.check_client_result(name, offset, entries.at(offset));
        if (histories[offset].acknowledgement_time.value_or(Instant::max()) <= fetch_time)
          checker_.report_violation(
              fmt::format("{}: acknowledged offset {} was delivered again", name.to_string(), offset));
        histories[offset].last_fetch_times[id_] = fetch_time;
        batches.push_back(
            {offset,
             offset,
             {random.next_bool(0.8) ? protocol::AcknowledgeType::accept : protocol::AcknowledgeType::release}});
      }
    }
    co_await client_.sleep_random_duration(random.next_bool(0.03) ? 1500ms : 60ms);
    if (random.next_bool(0.03)) co_return;

    std::vector<Offset> accepted_offsets;
    for (const auto& batch : batches) {
      if (batch.types.front() == protocol::AcknowledgeType::accept)
        histories[accepted_offsets.emplace_back(batch.first_offset)].accepting_members.insert(id_);
    }
    protocol::ShareAcknowledgeRequest request{
        .topics = {{.partitions = {{partition.index, batches}}, .id = partition.topic}}};
    const auto result = co_await send_in_session(leader, std::move(request));
    if (!result) co_return;
    for (const Offset offset : accepted_offsets) record_acknowledgement(name, offset, receive_time);
  }

  // Unless another member has finished the record, the success proves that this member has held its lock since
  // `receive_time`.
  void record_acknowledgement(const TopicPartition& name, Offset offset, Instant receive_time) {
    DeliveryHistory& history = histories_[name.partition][offset];
    if (!history.acknowledgement_time) history.acknowledgement_time = client_.scheduler.clock.now();
    for (const auto& [member, fetch_time] : history.last_fetch_times) {
      if (member != id_ && fetch_time > receive_time && history.accepting_members.size() == 1)
        checker_.report_violation(
            fmt::format("{}: offset {} was locked by two members at once", name.to_string(), offset));
    }
  }

  Client& client_;
  InvariantChecker& checker_;
  DeliveryHistories& histories_;
  CoordinatorClient coordinator_;
  std::string id_ = client_.scheduler.clock.generate_uuid().to_string();
  std::int32_t epoch_ = 0;
  std::array<NodeId, queue_partition_count> leaders_;
  std::map<NodeId, std::int32_t> session_epochs_;
};

class ShareWorkload final : public Workload {
 public:
  ShareWorkload(Cluster& cluster, InvariantChecker& checker) {
    create_topic(cluster, checker, "queue", queue_partition_count);
    watch_coordinators(cluster, checker, protocol::CoordinatorKind::group);
    watch_coordinators(cluster, checker, protocol::CoordinatorKind::share);
    spawn(produce_records(cluster.add_client()));
    for (int index = 0; index < share_member_count; ++index) {
      workers_.push_back(std::make_unique<ShareWorker>(cluster.add_client(), checker, histories_));
      spawn(workers_.back()->run_workload(has_producer_stopped_));
    }
  }

  void request_stop() override { is_stopping_ = true; }
  // The workers finish only once every committed record has been delivered and accepted.
  [[nodiscard]] bool is_done() const override { return std::ranges::all_of(workers_, &ShareWorker::is_finished); }

  void check_invariants() const override {
    for (std::int32_t index = 0; index < queue_partition_count; ++index) {
      const Offset last_offset = last_produced_offsets_[index];
      require_invariant(
          histories_[index].contains(last_offset) && !histories_[index].at(last_offset).last_fetch_times.empty(),
          "offset {} of queue-{} was not delivered", last_offset, index);
    }
  }

 private:
  // Ends with a successful write to each partition.
  Task<> produce_records(Client& client) {
    for (std::int32_t count = 0, final_count = 0; final_count < queue_partition_count; ++count) {
      const bool is_final = is_stopping_;
      const TopicPartition partition{"queue", is_final ? final_count : count % queue_partition_count};
      record::BatchBuilder builder;
      for (int index = 0; index <= count % 4; ++index)
        builder.append_record({}, std::to_string(count), client.scheduler.clock.get_wall_time());
      const Client::Leader leader = co_await client.find_leader(partition);
      const auto request = make_produce_request(partition, builder.finish_batch().view());
      const auto response = co_await client.exchange_request(leader.node, request);
      if (is_final && response && find_first_error(*response) == ErrorCode::none)
        last_produced_offsets_[final_count++] = response->topics.at(0).partitions.at(0).base_offset;
      co_await client.sleep_random_duration(150ms);
    }
    has_producer_stopped_ = true;
  }

  DeliveryHistories histories_;
  std::array<Offset, queue_partition_count> last_produced_offsets_;
  std::vector<std::unique_ptr<ShareWorker>> workers_;
  bool is_stopping_ = false;
  bool has_producer_stopped_ = false;
};

}  // namespace

std::unique_ptr<Workload> start_share_workload(Cluster& cluster, InvariantChecker& checker) {
  return std::make_unique<ShareWorkload>(cluster, checker);
}

}  // namespace mq::sim
