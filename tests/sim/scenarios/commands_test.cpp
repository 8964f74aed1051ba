// Tests delayed and duplicated controller commands.
#include "protocol/messages/cluster.h"
#include "protocol/messages/security.h"
#include "sim/scenarios/cluster_fixture.h"

namespace mq::sim {
namespace {

using PendingResult = std::shared_ptr<std::optional<controller::CommandResult>>;

PendingResult start_command(ClusterFixture& fixture, NodeId submitter, const controller::Command& command) {
  auto pending_result = std::make_shared<PendingResult::element_type>();
  broker::BrokerServer& node = *fixture.cluster.get_node(submitter);
  spawn(node.get_controller().submit_commands(node.get_environment().control_loop, {{command}}, 15s),
        [pending_result](const auto& results) { *pending_result = results.front(); });
  return pending_result;
}

ErrorCode await_result(ClusterFixture& fixture, const PendingResult& pending_result) {
  fixture.wait_until([&] { return pending_result->has_value(); });
  return (*pending_result)->error;
}

TEST_CASE("a delayed duplicate of a topic creation does not recreate the topic, even after a restart") {
  for (const char* entries_between_snapshots : {"1000", "1"}) {
    ClusterFixture fixture(1, {{"metadata.log.max.entries.between.snapshots", entries_between_snapshots}});
    const NodeId node(1);
    const auto execute_command = [&](const controller::Command& single_command) {
      return await_result(fixture, start_command(fixture, node, single_command));
    };
    const controller::CreateTopic create_topic_command{{7, 7}, "brief"};
    REQUIRE(execute_command(create_topic_command) == ErrorCode::none);
    REQUIRE(execute_command(controller::DeleteTopic{create_topic_command.id}) == ErrorCode::none);
    for (int restart_count = 0; restart_count < 2; ++restart_count) {
      CHECK(execute_command(create_topic_command) == ErrorCode::none);
      CHECK(!fixture.cluster.find_partition({"brief", 0}));
      fixture.cluster.simulate_power_failure(node);
      fixture.cluster.start_node(node);
      fixture.wait_until([&] { return fixture.cluster.is_ready(node); });
    }
    CHECK(execute_command(controller::CreateTopic{{8, 8}, "brief"}) == ErrorCode::none);
    CHECK(fixture.cluster.find_partition({"brief", 0}));
  }
}

TEST_CASE("a command succeeds if the controller is killed after applying it and before responding") {
  for (const bool is_election : {true, false}) {
    CAPTURE(is_election);
    ClusterFixture fixture(5, {{"broker.session.timeout.ms", "5000"}});
    const metadata::PartitionId id{fixture.cluster.get_node(NodeId(1))->get_image()->find_topic("t")->id, 0};
    const NodeId controller_id = fixture.cluster.get_node(NodeId(1))->get_controller_id();
    std::vector<NodeId> other_nodes = fixture.cluster.get_node_ids();
    std::erase(other_nodes, controller_id);
    const NodeId submitter = other_nodes[0];
    const NodeId paused_node = other_nodes[3];
    const auto start_reassignment = [&](metadata::NodeIds replicas) {
      return start_command(fixture, submitter, controller::ReassignPartition{id, std::move(replicas)});
    };
    REQUIRE(await_result(fixture, start_reassignment({other_nodes[0]})) == ErrorCode::none);
    fixture.wait_until([&] { return fixture.get_partition_state().replicas.size() == 1; });
    REQUIRE(await_result(fixture, start_reassignment({other_nodes[1], other_nodes[0]})) == ErrorCode::none);
    fixture.wait_until([&] { return fixture.get_partition_state().isr.size() == 2; });

    // The response waits for every live broker, and a reassignment waits for its target replicas.
    fixture.cluster.pause_node(paused_node);
    if (!is_election) {
      start_reassignment({paused_node});
      fixture.wait_until([&] { return !fixture.get_partition_state().target_replicas.empty(); });
      fixture.cluster.scheduler.run_for(6s);
      fixture.cluster.pause_node(other_nodes[2]);
    }
    const PendingResult pending_result =
        is_election ? start_command(fixture, submitter, controller::ElectLeader{id}) : start_reassignment({});
    fixture.wait_until([&] {
      return is_election ? fixture.get_partition_state().leader == other_nodes[1]
                         : fixture.get_partition_state().target_replicas.empty();
    });
    REQUIRE(!pending_result->has_value());
    fixture.cluster.kill_node(controller_id);
    for (const NodeId node : other_nodes) fixture.cluster.resume_node(node);
    CHECK(await_result(fixture, pending_result) == ErrorCode::none);

    const PendingResult retry_result =
        is_election ? start_command(fixture, submitter, controller::ElectLeader{id}) : start_reassignment({});
    CHECK(await_result(fixture, retry_result) ==
          (is_election ? ErrorCode::election_not_needed : ErrorCode::no_reassignment_in_progress));
  }
}

// Sends admin requests with request ids, and can retry each of them later.
class RetriedRequests {
 public:
  explicit RetriedRequests(ClusterFixture& fixture) : fixture_(fixture) {}

  template <class Request>
  typename Request::Response send_request(Request request) {
    request.request_id = {7, retries_.size() + 1};
    const auto response = fixture_.call_node(NodeId(1), request);
    retries_.push_back([this, request, response](NodeId node) {
      constexpr codec::WireFormat wire_format = Request::api.get_wire_format(Request::api.versions.max_version);
      CAPTURE(std::string(Request::api.name));
      CHECK(codec::encode_message(fixture_.call_node(node, request), wire_format) ==
            codec::encode_message(response, wire_format));
    });
    return response;
  }

  void check_retries(NodeId node) const {
    for (const auto& retry : retries_) retry(node);
  }

 private:
  ClusterFixture& fixture_;
  std::vector<std::function<void(NodeId)>> retries_;
};

TEST_CASE("a retry with the same request id gets the first result from any broker, and changes nothing") {
  using namespace protocol;
  using Replicas = std::vector<NodeId>;
  for (const char* entries_between_snapshots : {"1000", "1"}) {
    CAPTURE(entries_between_snapshots);
    ClusterFixture fixture(5, {{"metadata.log.max.entries.between.snapshots", entries_between_snapshots}});
    RetriedRequests requests(fixture);
    const auto has_succeeded = [](const auto& item_results) { return item_results.at(0).error == ErrorCode::none; };
    const auto reassign_partition = [&](std::optional<Replicas> replicas) {
      const AlterPartitionReassignmentsRequest request{.topics = {{"t", {{0, std::move(replicas)}}}}};
      REQUIRE(has_succeeded(requests.send_request(request).topics.at(0).partitions));
    };
    const auto set_retention = [&](const char* value) {
      const IncrementalAlterConfigsRequest request{
          {{ResourceType::topic, "t", {{"retention.ms", ConfigOperation::set, value}}}}};
      REQUIRE(has_succeeded(requests.send_request(request).resources));
    };

    reassign_partition(Replicas{NodeId(1)});
    fixture.wait_until([&] { return fixture.get_partition_state().replicas.size() == 1; });
    reassign_partition(Replicas{NodeId(2), NodeId(1)});
    fixture.wait_until([&] { return fixture.get_partition_state().isr.size() == 2; });
    const ElectLeadersRequest election_request{.topics = {{{"t", {0}}}}};
    REQUIRE(has_succeeded(requests.send_request(election_request).topics.at(0).partitions));
    fixture.cluster.kill_node(NodeId(5));
    fixture.wait_until([&] { return !fixture.cluster.get_node(NodeId(1))->get_image()->is_alive(NodeId(5)); });
    reassign_partition(Replicas{NodeId(5)});
    reassign_partition(std::nullopt);
    REQUIRE(requests.send_request(UnregisterBrokerRequest{NodeId(5)}).error == ErrorCode::none);
    REQUIRE(has_succeeded(requests.send_request(CreateTopicsRequest{.topics = {{"u", 1}}}).topics));
    REQUIRE(has_succeeded(requests.send_request(CreatePartitionsRequest{.topics = {{"u", 2}}}).topics));
    // "v" does not exist yet, so the broker rejects only that topic of the request.
    REQUIRE(has_succeeded(requests.send_request(DeleteTopicsRequest{.topics = {{"u"}, {"v"}}}).topics));
    REQUIRE(has_succeeded(fixture.call_node(NodeId(1), CreateTopicsRequest{.topics = {{"v", 1}}}).topics));
    set_retention("1000000");
    set_retention("2000000");
    const security::Hash hash = security::Hash::sha256;
    const AlterUserScramCredentialsRequest upsert_request{.upsertions = {{"ann", hash, 4096, {"salt"}, {"password"}}}};
    REQUIRE(has_succeeded(requests.send_request(upsert_request).results));
    REQUIRE(has_succeeded(requests.send_request(AlterUserScramCredentialsRequest{{{"ann", hash}}}).results));

    const Replicas nodes{NodeId(1), NodeId(2), NodeId(3), NodeId(4)};
    for (const NodeId node : nodes) fixture.cluster.kill_node(node);
    for (const NodeId node : nodes) fixture.cluster.start_node(node);
    fixture.wait_until(
        [&] { return std::ranges::all_of(nodes, [&](NodeId node) { return fixture.cluster.is_ready(node); }); });
    fixture.cluster.scheduler.run_for(2s);
    const metadata::ImagePtr image_before = fixture.cluster.get_node(NodeId(3))->get_image();
    requests.check_retries(NodeId(3));
    const metadata::ImagePtr image_after = fixture.cluster.get_node(NodeId(3))->get_image();
    CHECK(image_after->get_topics_changed_since(*image_before).empty());
    CHECK(image_after->find_topic("v"));
    CHECK(!image_after->find_topic("u"));
  }
}

TEST_CASE("a different request with the same request id is executed") {
  ClusterFixture fixture(1);
  for (const char* name : {"u", "v"}) {
    fixture.call_node(NodeId(1), protocol::CreateTopicsRequest{.topics = {{name, 1}}, .request_id = {7, 7}});
    CHECK(fixture.cluster.find_partition({name, 0}));
  }
}

TEST_CASE("the command result cache evicts the oldest results above its count or size limit") {
  using broker::ResponseCache;
  ResponseCache cache;
  for (std::size_t i = 0; i <= ResponseCache::max_result_count; ++i) cache.add_result({std::to_string(i)});
  CHECK(!cache.find_response("0"));
  CHECK(cache.find_response("1"));
  const codec::Blob context{std::string(ResponseCache::max_total_bytes / 3, 'x')};
  for (const char* id : {"a", "b", "c"}) cache.add_result({id, {.context = context}});
  CHECK(cache.list_results().size() == 2);
  CHECK(!cache.find_response("a"));
}

TEST_CASE("a metadata entry with command results can be read as a plain record list") {
  const broker::MetadataEntry entry{{metadata::TopicRemoval{{7, 7}}}, {{"id"}}};
  CHECK(metadata::decode_records(entry.encode_entry()).value().size() == 1);
  CHECK(broker::MetadataEntry::decode_entry(entry.encode_entry()).value().results.size() == 1);
  CHECK(broker::MetadataEntry::decode_entry(metadata::encode_records(entry.records)).value().results.empty());
}

}  // namespace
}  // namespace mq::sim
