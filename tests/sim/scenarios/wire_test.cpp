#include "protocol/messages/cluster.h"
#include "protocol/messages/configs.h"
#include "sim/scenarios/cluster_fixture.h"

using namespace mq;
using namespace mq::sim;

TEST_CASE("a timestamp lookup finds the first record at or after the target timestamp") {
  ClusterFixture fixture(1);
  fixture.produce_batch(ClusterFixture::make_batch(3));
  CHECK(fixture.list_offset(150).offset == Offset(1));
  CHECK(fixture.list_offset(300).offset == Offset(2));
  CHECK(fixture.list_offset(301).offset == Offset(-1));
  CHECK(fixture.list_offset(protocol::ListOffsetsRequest::max_timestamp).timestamp == 300);
  CHECK(fixture.list_offset(protocol::ListOffsetsRequest::latest_timestamp).offset == Offset(3));
}

TEST_CASE("the broker derives a batch's max timestamp and sets its epoch") {
  ClusterFixture fixture(1);
  fixture.cluster.kill_node(NodeId(1));
  fixture.cluster.start_node(NodeId(1));
  fixture.wait_until([&] { return fixture.cluster.is_ready(NodeId(1)); });
  std::string batch = ClusterFixture::make_batch(3);
  store_big_endian<Timestamp>(batch.data() + record::field::max_timestamp, -1);
  record::set_position(batch, Offset(0), LeaderEpoch(0));
  record::write_length_and_crc(batch);
  REQUIRE(fixture.produce_batch(batch).error == ErrorCode::none);
  const auto fetch_response = fixture.fetch_records(0);
  const auto stored_batch = *record::Batch::parse(fetch_response.records.get_memory().view());
  CHECK(stored_batch.get_max_timestamp() == 300);
  CHECK(stored_batch.get_leader_epoch() == LeaderEpoch(1));
  CHECK(stored_batch.is_crc_valid());
}

TEST_CASE("an invalid batch is rejected entirely") {
  ClusterFixture fixture(1);
  std::string batch_with_invalid_crc = ClusterFixture::make_batch(3);
  batch_with_invalid_crc.back() ^= 1;
  std::string batch_with_invalid_record = ClusterFixture::make_batch(3);
  batch_with_invalid_record[record::batch_header_size] += 2;
  record::write_length_and_crc(batch_with_invalid_record);
  CHECK(fixture.produce_batch(batch_with_invalid_crc).error == ErrorCode::corrupt_message);
  CHECK(fixture.produce_batch(batch_with_invalid_record).error == ErrorCode::invalid_record);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(1), 2).error == ErrorCode::invalid_required_acks);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(1)).base_offset == Offset(0));
}

TEST_CASE("the first batch is returned in full, and fetch.max.bytes limits the following batches") {
  ClusterFixture fixture(1, {{"fetch.max.bytes", "250000"}});
  const std::string large_batch = ClusterFixture::make_batch(1, {}, std::string(100'000, 'x'));
  for (int i = 0; i < 4; ++i) fixture.produce_batch(large_batch);
  CHECK(fixture.fetch_records(0, 1).records.size() == large_batch.size());
  CHECK(fixture.fetch_records(0, 10 << 20).records.size() == 2 * large_batch.size());
}

TEST_CASE("a fetch waits for new records, but returns an error immediately") {
  ClusterFixture fixture(1);
  protocol::FetchRequest request{.max_wait_ms = 1000};
  protocol::get_or_add_partitions(request.topics, "t").push_back({.offset = Offset(0)});
  std::size_t fetched_bytes = 0;
  spawn(fixture.cluster.add_client().exchange_request(NodeId(1), request, 12),
        [&](const auto& response) { fetched_bytes = response->topics[0].partitions[0].records.size(); });
  fixture.cluster.scheduler.run_for(200ms);
  fixture.produce_batch(ClusterFixture::make_batch(1));
  CHECK(fixture.cluster.scheduler.run_until([&] { return fetched_bytes > 0; }, 200ms));

  request.topics[0].partitions[0].offset = Offset(2);
  const Instant request_time = fixture.cluster.scheduler.clock.now();
  CHECK(fixture.call_node(NodeId(1), request, 12).topics[0].partitions[0].error == ErrorCode::offset_out_of_range);
  CHECK(fixture.cluster.scheduler.clock.now() - request_time < 200ms);
}

TEST_CASE("OffsetForLeaderEpoch returns the end offset of each epoch and validates the current epoch") {
  ClusterFixture fixture(3);
  fixture.produce_batch(ClusterFixture::make_batch(4));
  fixture.cluster.kill_node(fixture.replicas[0]);
  fixture.wait_until([&] { return fixture.get_log_offsets(fixture.replicas[1]).epoch == LeaderEpoch(1); });
  fixture.produce_batch(ClusterFixture::make_batch(2));
  const auto send_request = [&](int current_epoch, int epoch) {
    protocol::OffsetForLeaderEpochRequest request;
    protocol::get_or_add_partitions(request.topics, "t").push_back({0, LeaderEpoch(current_epoch), LeaderEpoch(epoch)});
    return fixture.call_node(fixture.replicas[1], request).topics[0].partitions[0];
  };
  CHECK(send_request(1, 0).end_offset == Offset(4));
  CHECK(send_request(1, 1).end_offset == Offset(6));
  CHECK(send_request(0, 0).error == ErrorCode::fenced_leader_epoch);
  CHECK(send_request(2, 0).error == ErrorCode::unknown_leader_epoch);
}

TEST_CASE("when an admin request returns, every broker has applied the change") {
  ClusterFixture fixture(3);
  protocol::IncrementalAlterConfigsRequest alter_request;
  alter_request.resources.push_back({protocol::ResourceType::topic, "t", {{"max.message.bytes", {}, "100"}}});
  CHECK(fixture.call_node(NodeId(3), alter_request).resources[0].error == ErrorCode::none);
  for (const NodeId id : fixture.cluster.get_node_ids())
    CHECK(fixture.cluster.find_replica(id, fixture.test_partition)->get_config()->max_batch_size == 100);
  CHECK(fixture.produce_batch(ClusterFixture::make_batch(20)).error == ErrorCode::message_too_large);

  CHECK(fixture.call_node(NodeId(2), protocol::CreatePartitionsRequest{.topics = {{"t", 4}}}).topics[0].error ==
        ErrorCode::none);
  for (const NodeId id : fixture.cluster.get_node_ids()) CHECK(fixture.cluster.find_replica(id, {"t", 3}));
  CHECK(fixture.call_node(NodeId(2), protocol::DeleteTopicsRequest{.topics = {{"t"}}}).topics[0].error ==
        ErrorCode::none);
  for (const NodeId id : fixture.cluster.get_node_ids())
    CHECK(!fixture.cluster.get_node(id)->get_image()->find_topic("t"));
}

TEST_CASE("metadata is served at every version, and creates a topic only with allow_auto_create") {
  ClusterFixture fixture(1);
  for (codec::Version version = 0; version <= protocol::MetadataRequest::api.versions.max_version; ++version) {
    CHECK(fixture.call_node(NodeId(1), protocol::MetadataRequest{}, version).topics.at(0).partitions.at(0).leader ==
          NodeId(1));
  }
  protocol::MetadataRequest request{.allow_auto_create = false};
  request.topics = {{"new"}, {"../up"}};
  CHECK(fixture.call_node(NodeId(1), request).topics[0].error == ErrorCode::unknown_topic_or_partition);
  request.allow_auto_create = true;
  const auto response = fixture.call_node(NodeId(1), request);
  CHECK(response.topics[0].partitions.size() == 1);
  CHECK(response.topics[1].error == ErrorCode::invalid_topic_exception);
}
