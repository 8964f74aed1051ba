#include "sim/scenarios/cluster_fixture.h"

using namespace mq;
using namespace mq::sim;

TEST_CASE("Produce and DeleteRecords with timeout_ms=0 do not time out on the leader's local sync") {
  ClusterFixture fixture(1);
  // Uses enough iterations that some syncs are slow.
  for (int offset = 0; offset < 300; ++offset) {
    const std::string batch = ClusterFixture::make_batch(1);
    protocol::ProduceRequest produce_request =
        make_produce_request(fixture.test_partition, batch, offset % 2 == 0 ? 1 : -1);
    produce_request.timeout_ms = 0;
    REQUIRE(fixture.call_node(NodeId(1), produce_request).topics.at(0).partitions.at(0).error == ErrorCode::none);

    protocol::DeleteRecordsRequest delete_request{.timeout_ms = 0};
    protocol::get_or_add_partitions(delete_request.topics, "t").push_back({0, Offset(offset)});
    REQUIRE(fixture.call_node(NodeId(1), delete_request).topics.at(0).partitions.at(0).low_watermark == Offset(offset));
  }
}

TEST_CASE("a rejection lists the invalid records, up to a per-request limit") {
  ClusterFixture fixture(1, {{"log.cleanup.policy", "compact"}});
  record::BatchBuilder builder;
  builder.append_record("key", "v", 1);
  builder.append_record(std::nullopt, "v", 1);
  const auto rejection = fixture.produce_batch(builder.finish_batch().view());
  CHECK(rejection.error == ErrorCode::invalid_record);
  REQUIRE(rejection.record_errors.size() == 1);
  CHECK(rejection.record_errors[0].index == 1);
  CHECK(rejection.record_errors[0].message == "a compacted topic cannot accept a record without a key");

  protocol::ProduceRequest request = make_produce_request(fixture.test_partition, ClusterFixture::make_batch(6'000), 1);
  auto& partitions = request.topics[0].partitions;
  partitions.resize(3, partitions[0]);
  std::vector<std::size_t> error_counts;
  const protocol::ProduceResponse response = fixture.call_node(NodeId(1), request);
  for (const auto& partition_response : response.topics.at(0).partitions)
    error_counts.push_back(partition_response.record_errors.size());
  CHECK(error_counts == std::vector<std::size_t>{6'000, 4'000, 0});
}
