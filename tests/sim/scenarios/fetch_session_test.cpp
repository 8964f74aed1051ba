#include "sim/scenarios/cluster_fixture.h"

namespace mq::sim {
namespace {

// Fetches the three partitions of the topic "wide" in one fetch session.
struct FetchSessionFixture : ClusterFixture {
  FetchSessionFixture() : ClusterFixture(1) {
    call_node(NodeId(1), protocol::CreateTopicsRequest{.topics = {{"wide", 3}}});
  }

  void produce_record(std::int32_t partition) {
    std::ignore = cluster.await_operation(
        writer.exchange_request(NodeId(1), make_produce_request({"wide", partition}, make_batch(1), -1), 9));
  }

  // Maps each partition in the response to whether it has records.
  using PartitionUpdates = std::map<std::int32_t, bool>;
  PartitionUpdates fetch_next_batch(const std::map<std::int32_t, std::int64_t>& changed_offsets = {}) {
    for (const auto& [index, offset] : changed_offsets) {
      protocol::get_or_add_partitions(request.topics, "wide").push_back({.index = index, .offset = Offset(offset)});
    }
    const auto response = call_node(NodeId(1), request, 12);
    error = response.error;
    request = {.max_wait_ms = 500,
               .max_bytes = request.max_bytes,
               .session_id = response.session_id,
               .session_epoch = request.session_epoch + 1};
    PartitionUpdates updates;
    for (const auto& topic : response.topics) {
      for (const auto& partition : topic.partitions) updates[partition.index] = partition.records.size() > 0;
    }
    return updates;
  }

  Client& writer = cluster.add_client();
  protocol::FetchRequest request{.session_epoch = 0};
  ErrorCode error = ErrorCode::none;
};

using PartitionUpdates = FetchSessionFixture::PartitionUpdates;

TEST_CASE("a fetch session returns only changed partitions, and an append completes its pending fetch") {
  FetchSessionFixture fixture;
  CHECK(fixture.fetch_next_batch({{0, 0}, {1, 0}, {2, 0}}) == PartitionUpdates{{0, false}, {1, false}, {2, false}});
  CHECK(fixture.fetch_next_batch().empty());
  fixture.cluster.scheduler.schedule_after(100ms, [&] {
    spawn(fixture.writer.exchange_request(NodeId(1),
                                          make_produce_request({"wide", 1}, ClusterFixture::make_batch(1), -1), 9),
          [](const auto&) {});
  });
  const Instant request_time = fixture.cluster.scheduler.clock.now();
  CHECK(fixture.fetch_next_batch() == PartitionUpdates{{1, true}});
  CHECK(fixture.cluster.scheduler.clock.now() - request_time < 400ms);
  CHECK(fixture.fetch_next_batch() == PartitionUpdates{{1, true}});
  CHECK(fixture.fetch_next_batch({{1, 1}}).empty());

  fixture.request.forgotten_topics = {{.name = "wide", .partitions = {2}}};
  fixture.produce_record(2);
  CHECK(fixture.fetch_next_batch().empty());
}

TEST_CASE("partitions that did not fit in a response are served by later fetches") {
  FetchSessionFixture fixture;
  fixture.request.max_bytes = 1;
  for (const std::int32_t partition : {0, 0, 1, 2}) fixture.produce_record(partition);
  CHECK(fixture.fetch_next_batch({{0, 0}, {1, 0}, {2, 0}}) == PartitionUpdates{{0, true}, {1, false}, {2, false}});
  CHECK(fixture.fetch_next_batch({{0, 1}}) == PartitionUpdates{{1, true}});
  CHECK(fixture.fetch_next_batch({{1, 1}}) == PartitionUpdates{{2, true}});
  CHECK(fixture.fetch_next_batch({{2, 1}}) == PartitionUpdates{{0, true}});
}

TEST_CASE("a fetch session rejects a wrong epoch or id, and reports a deleted topic") {
  FetchSessionFixture fixture;
  fixture.fetch_next_batch({{0, 0}});
  const protocol::FetchRequest valid_request = fixture.request;
  ++fixture.request.session_epoch;
  fixture.fetch_next_batch();
  CHECK(fixture.error == ErrorCode::invalid_fetch_session_epoch);
  fixture.fetch_next_batch();
  CHECK(fixture.error == ErrorCode::fetch_session_id_not_found);
  fixture.call_node(NodeId(1), protocol::DeleteTopicsRequest{.topics = {{"wide"}}});
  CHECK(fixture.call_node(NodeId(1), valid_request, 12).topics.at(0).partitions.at(0).error ==
        ErrorCode::unknown_topic_or_partition);
}

}  // namespace
}  // namespace mq::sim
