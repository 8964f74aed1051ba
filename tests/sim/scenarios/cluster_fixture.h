#pragma once
#include <doctest/doctest.h>

#include "base/log.h"
#include "protocol/messages/topics.h"
#include "record/builder.h"
#include "sim/cluster/workload.h"

namespace mq::sim {

// Scenario test fixture: a simulated cluster with invariant checks and the single-partition topic "t".
struct ClusterFixture {
  static ConfigValues add_default_configs(ConfigValues configs) {
    log::set_level(log::Level::off);
    configs.emplace("replica.lag.time.max.ms", "60000");
    configs.emplace("auto.leader.rebalance.enable", "false");
    return configs;
  }

  explicit ClusterFixture(int node_count, ConfigValues configs = {})
      : cluster(1, node_count, add_default_configs(std::move(configs))) {
    cluster.on_failure = [](NodeId, const Error& error) { FAIL(error.message); };
    for (const NodeId id : cluster.get_node_ids()) cluster.start_node(id);
    wait_until(
        [&] { return std::ranges::all_of(cluster.get_node_ids(), [&](NodeId id) { return cluster.is_ready(id); }); });
    REQUIRE(call_node(NodeId(1), protocol::CreateTopicsRequest{.topics = {{"t", 1}}}).topics[0].error ==
            ErrorCode::none);
    checker.watch_partition(test_partition, InvariantChecker::RetentionPolicy::everything);
    replicas = get_partition_state().replicas;
  }

  void wait_until(const std::function<bool()>& condition) { REQUIRE(cluster.scheduler.run_until(condition, 20s)); }
  void wait_until_converged() {
    std::string pending_reason;
    wait_until([&] { return checker.has_converged(pending_reason); });
  }
  metadata::Partition get_partition_state() { return *cluster.find_partition(test_partition); }
  replication::LogOffsetSnapshot get_log_offsets(NodeId node) {
    return cluster.find_replica(node, test_partition)->get_offsets();
  }

  template <class Request>
  typename Request::Response call_node(NodeId node, const Request& request,
                                       codec::Version version = Request::api.get_client_version()) {
    auto response = cluster.await_operation(client.exchange_request(node, request, version));
    REQUIRE(response);
    return std::move(*response);
  }

  static std::string make_batch(int record_count, record::BatchProducerState producer = {},
                                std::string_view value = "v") {
    record::BatchBuilder builder;
    for (int i = 1; i <= record_count; ++i) builder.append_record(std::nullopt, value, 100 * i);
    return std::string(builder.finish_batch(record::Compression::none, producer).view());
  }

  protocol::ProduceResponse::Partition produce_batch(std::string_view bytes, std::int16_t acks = -1) {
    return call_node(get_partition_state().leader, make_produce_request(test_partition, bytes, acks))
        .topics.at(0)
        .partitions.at(0);
  }

  protocol::FetchResponse::Partition fetch_records(std::int64_t offset, std::int32_t max_bytes = 1 << 20) {
    protocol::FetchRequest request{.max_wait_ms = 0, .max_bytes = max_bytes};
    protocol::get_or_add_partitions(request.topics, "t").push_back({.offset = Offset(offset), .max_bytes = max_bytes});
    return call_node(get_partition_state().leader, request, 12).topics.at(0).partitions.at(0);
  }
  std::size_t count_readable_records() { return parse_entries(fetch_records(0).records.get_memory().view()).size(); }

  protocol::ListOffsetsResponse::Partition list_offset(Timestamp timestamp) {
    protocol::ListOffsetsRequest request;
    protocol::get_or_add_partitions(request.topics, "t").push_back({.timestamp = timestamp});
    return call_node(get_partition_state().leader, request).topics.at(0).partitions.at(0);
  }

  const TopicPartition test_partition{"t", 0};
  Cluster cluster;
  InvariantChecker checker{cluster};
  Client& client = cluster.add_client();
  std::vector<NodeId> replicas;
};

}  // namespace mq::sim
