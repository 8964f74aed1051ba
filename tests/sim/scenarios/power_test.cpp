// Injects a power failure at each write and sync of a scenario in turn.
#include "sim/scenarios/cluster_fixture.h"

namespace mq::sim {
namespace {

// Runs client operations on the topic "p" and records the acknowledged results. Operations after the power failure are
// skipped.
class PowerFailureScenario {
 public:
  explicit PowerFailureScenario(int node_count)
      : fixture(node_count,
                {{"log.retention.check.interval.ms", "100"}, {"metadata.log.max.entries.between.snapshots", "3"}}) {
    // A broker exits when it cannot write its metadata.
    fixture.cluster.on_failure = [this](NodeId id, const Error& error) {
      if (id != failing_node || has_restarted_) FAIL(error.message);
      has_broker_failed_ = true;
    };
  }

  [[nodiscard]] bool is_interrupted() {
    return has_broker_failed_ || fixture.cluster.get_disk(failing_node).has_power_failed();
  }

  void create_topic(std::vector<protocol::ConfigValue> configs = {}) {
    configs.push_back({"segment.bytes", "200"});
    if (is_interrupted()) return;
    is_topic_expected_.reset();
    const auto response = send_request(NodeId(1), protocol::CreateTopicsRequest{.topics = {{"p", 1, -1, {}, configs}}});
    if (response && response->topics[0].error == ErrorCode::none) is_topic_expected_ = true;
  }

  void delete_topic() {
    if (is_interrupted()) return;
    is_topic_expected_.reset();
    const auto response = send_request(NodeId(1), protocol::DeleteTopicsRequest{.topics = {{"p"}}});
    if (!response || response->topics[0].error != ErrorCode::none) return;
    is_topic_expected_ = false;
    sent_values_.clear();
    acknowledged_entries_.clear();
  }

  // Writes one record for each character of `keys`, with that character as its key.
  void write(std::string_view keys, std::int16_t acks = -1) {
    for (const char key : keys) {
      if (is_interrupted()) return;
      const Entry entry{std::string(1, key), std::to_string(++written_count_)};
      record::BatchBuilder builder;
      builder.append_record(*entry.key, *entry.value, 1000);
      const std::string batch(builder.finish_batch(record::Compression::none, {}).view());
      sent_values_.insert(*entry.value);
      const auto response = send_request(get_leader(), make_produce_request(test_partition, batch, acks));
      if (!response || response->topics[0].partitions[0].error != ErrorCode::none) {
        REQUIRE(is_interrupted());
      } else if (acks == -1) {
        acknowledged_entries_[response->topics[0].partitions[0].base_offset] = entry;
      }
    }
  }

  void delete_records(Offset new_start_offset) {
    if (is_interrupted()) return;
    max_start_offset_ = new_start_offset;
    const auto response =
        send_request(get_leader(), protocol::DeleteRecordsRequest{.topics = {{"p", {{0, new_start_offset}}}}});
    if (response && response->topics[0].partitions[0].error == ErrorCode::none) min_start_offset_ = new_start_offset;
  }

  void wait_until(const std::function<bool()>& condition) {
    fixture.wait_until([&] { return is_interrupted() || condition(); });
  }
  void run_for(Duration duration) {
    fixture.cluster.scheduler.run_until([&] { return is_interrupted(); }, duration);
  }

  [[nodiscard]] NodeId get_leader() { return fixture.cluster.find_partition(test_partition)->leader; }
  [[nodiscard]] Entries read_entries(NodeId node) {
    std::string bytes;
    const auto read_log = [&](storage::Log& log, const auto&) -> Result<> {
      for (Offset next_offset = log.get_log_start_offset(); next_offset < log.get_log_end_offset();) {
        const storage::Slice slice = MQ_TRY(log.read(next_offset, log.get_log_end_offset(), 1 << 20, true));
        std::string slice_bytes(slice.bytes.size, '\0');
        MQ_TRY(slice.bytes.file->read(slice.bytes.position, slice_bytes));
        bytes += slice_bytes;
        next_offset = slice.end;
      }
      return {};
    };
    REQUIRE(
        fixture.cluster.find_replica(node, test_partition)->inspect_log(replication::Replica::Role::any, {}, read_log));
    return parse_entries(bytes);
  }

  // All nodes lose power at the same time.
  void restart_and_check(DataLoss data_loss) {
    const std::vector<NodeId> nodes = fixture.cluster.get_node_ids();
    // Records that reached the disk without their topic id are quarantined. The first sync would have stored the id.
    const bool may_lack_id = acknowledged_entries_.empty();
    for (const NodeId id : nodes) fixture.cluster.simulate_power_failure(id, data_loss);
    fixture.cluster.network.clear_partitions();
    has_broker_failed_ = false;
    has_restarted_ = true;
    client_ = &fixture.cluster.add_client();
    for (const NodeId id : nodes) fixture.cluster.start_node(id);
    fixture.wait_until(
        [&] { return std::ranges::all_of(nodes, [&](NodeId id) { return fixture.cluster.is_ready(id); }); });
    const bool topic_exists = fixture.cluster.find_partition(test_partition).has_value();
    REQUIRE(topic_exists == is_topic_expected_.value_or(topic_exists));
    if (topic_exists) {
      fixture.wait_until([&] { return fixture.cluster.find_partition(test_partition)->isr.size() == nodes.size(); });
      write("z");
      for (const NodeId id : nodes) check_replica(id);
    }
    fixture.cluster.scheduler.run_for(200ms);  // A removal takes two jobs of the pool, each of up to 80 ms.
    for (const NodeId id : nodes) {
      for (const auto entries = fixture.cluster.get_disk(id).list_directory("/data");
           const env::DirectoryEntry& entry : *entries) {
        if (!entry.name.starts_with("p-") || (may_lack_id && entry.name.ends_with(".damaged"))) continue;
        CAPTURE(entry.name);
        REQUIRE((topic_exists && entry.name == "p-0"));
      }
    }
  }

  const TopicPartition test_partition{"p", 0};
  ClusterFixture fixture;
  NodeId failing_node{1};
  bool is_compacted = false;

 private:
  template <class Request, class Reply = Result<typename Request::Response>>
  Reply send_request(NodeId node, const Request& request) {
    const auto pending_response = std::make_shared<std::optional<Reply>>();
    spawn(client_->exchange_request(node, request),
          [pending_response](Reply response) { *pending_response = std::move(response); });
    // A response from a failing broker also counts as an acknowledgement.
    wait_until([&] { return pending_response->has_value(); });
    fixture.cluster.scheduler.run_until([&] { return pending_response->has_value(); }, 10ms);
    return pending_response->value_or(make_error(ErrorCode::request_timed_out));
  }

  void check_replica(NodeId node) {
    const Entries stored_entries = read_entries(node);
    const Offset log_start_offset = fixture.cluster.find_replica(node, test_partition)->get_offsets().log_start;
    REQUIRE((log_start_offset >= min_start_offset_ && log_start_offset <= max_start_offset_));
    for (const auto& [offset, entry] : stored_entries) REQUIRE(sent_values_.contains(*entry.value));
    for (const auto& [offset, entry] : acknowledged_entries_) {
      const auto is_replacement = [&](const auto& later_entry) {
        return later_entry.first > offset && later_entry.second.key == entry.key;
      };
      if (offset < log_start_offset ||
          (is_compacted && !stored_entries.contains(offset) && std::ranges::any_of(stored_entries, is_replacement)))
        continue;
      REQUIRE((stored_entries.contains(offset) && stored_entries.at(offset).value == entry.value));
    }
  }

  Client* client_ = &fixture.client;
  std::optional<bool> is_topic_expected_ = false;  // Unknown while a request is pending.
  std::set<std::string> sent_values_;
  Entries acknowledged_entries_;
  Offset max_start_offset_{0}, min_start_offset_{0};
  int written_count_ = 0;
  bool has_broker_failed_ = false;
  bool has_restarted_ = false;
};

using ScenarioStep = std::function<void(PowerFailureScenario&)>;

// Repeats the scenario with a power failure at each disk mutation of the failing node during `action`.
void fail_power_at_each_mutation(int node_count, const ScenarioStep& prepare_scenario, const ScenarioStep& action) {
  constexpr DataLoss loss_modes[] = {DataLoss::all, DataLoss::tail, DataLoss::scattered, DataLoss::none};
  for (std::uint64_t iteration = 0;; ++iteration) {
    const std::uint64_t mutation_count = iteration / std::size(loss_modes);
    const DataLoss data_loss = loss_modes[iteration % std::size(loss_modes)];
    CAPTURE(mutation_count);
    CAPTURE(data_loss);
    PowerFailureScenario scenario(node_count);
    prepare_scenario(scenario);
    scenario.fixture.cluster.get_disk(scenario.failing_node).fail_power_after(mutation_count);
    action(scenario);
    const bool was_interrupted = scenario.is_interrupted();
    scenario.restart_and_check(data_loss);
    if (was_interrupted) continue;
    REQUIRE(mutation_count > 10);
    return;
  }
}

TEST_CASE("a broker may lose power at any step of creating a topic, appending and rolling") {
  fail_power_at_each_mutation(
      1, [](PowerFailureScenario&) {},
      [](PowerFailureScenario& scenario) {
        scenario.create_topic();
        scenario.write("abcde");
        scenario.run_for(1100ms);
      });
}

TEST_CASE("a broker may lose power at any step of deleting old records") {
  const auto prepare_scenario = [](PowerFailureScenario& scenario) {
    scenario.create_topic();
    scenario.write("abcdefg");
  };
  fail_power_at_each_mutation(1, prepare_scenario, [](PowerFailureScenario& scenario) {
    scenario.delete_records(Offset(5));
    scenario.wait_until([&] {
      return !scenario.fixture.cluster.get_disk(scenario.failing_node).read_file("/data/p-0/00000000000000000002.log");
    });
    scenario.write("h");
  });
}

TEST_CASE("a broker may lose power at any step of compacting") {
  const auto prepare_scenario = [](PowerFailureScenario& scenario) {
    scenario.is_compacted = true;
    // The lag delays the compaction until all records have been written.
    scenario.create_topic({{"cleanup.policy", "compact"}, {"min.compaction.lag.ms", "500"}});
    scenario.write("abacabd");
  };
  fail_power_at_each_mutation(1, prepare_scenario, [](PowerFailureScenario& scenario) {
    scenario.wait_until([&] { return scenario.read_entries(scenario.failing_node).size() < 7; });
    scenario.write("a");
    scenario.run_for(200ms);
  });
}

TEST_CASE("brokers may lose power at any step of deleting a topic and recreating it") {
  const auto prepare_scenario = [](PowerFailureScenario& scenario) {
    scenario.create_topic();
    scenario.write("abc");
    scenario.run_for(1100ms);
  };
  for (const int node_count : {1, 3}) {
    CAPTURE(node_count);
    fail_power_at_each_mutation(node_count, prepare_scenario, [](PowerFailureScenario& scenario) {
      scenario.delete_topic();
      scenario.create_topic();
      scenario.write("d");
    });
  }
}

TEST_CASE("a former leader may lose power at any step of truncating its log and replicating") {
  const auto prepare_scenario = [](PowerFailureScenario& scenario) {
    Cluster& cluster = scenario.fixture.cluster;
    scenario.create_topic();
    scenario.write("abc");
    scenario.failing_node = scenario.get_leader();
    for (const NodeId other_node : cluster.get_node_ids()) {
      if (other_node != scenario.failing_node) cluster.partition_nodes(scenario.failing_node, other_node);
    }
    scenario.write("uvwx", 1);
    scenario.wait_until([&] {
      return scenario.get_leader() != scenario.failing_node &&
             cluster.find_replica(scenario.get_leader(), scenario.test_partition);
    });
    scenario.run_for(100ms);
    scenario.write("de");
  };
  fail_power_at_each_mutation(3, prepare_scenario, [](PowerFailureScenario& scenario) {
    scenario.fixture.cluster.network.clear_partitions();
    scenario.wait_until(
        [&] { return scenario.fixture.cluster.find_partition(scenario.test_partition)->isr.size() == 3; });
    scenario.write("f");
  });
}

}  // namespace
}  // namespace mq::sim
