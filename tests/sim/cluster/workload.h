#pragma once
#include "protocol/messages/fetch.h"
#include "protocol/messages/partitions.h"
#include "protocol/messages/produce.h"
#include "sim/cluster/checker.h"

namespace mq::sim {

// A set of clients that generate load, and the invariants that their results must satisfy.
class Workload {
 public:
  virtual ~Workload() = default;
  // Makes the clients finish their current operations and start no new ones.
  virtual void request_stop() = 0;
  // Returns true once every client has made progress after request_stop() and has exited.
  [[nodiscard]] virtual bool is_done() const = 0;
  virtual void check_invariants() const = 0;
};

// Creates the topic with three replicas, and registers it with `checker`.
void create_topic(Cluster& cluster, InvariantChecker& checker, const std::string& name, std::int32_t partition_count,
                  const ConfigValues& configs = {});

[[nodiscard]] protocol::ProduceRequest make_produce_request(const TopicPartition& partition, std::string_view batch,
                                                            std::int16_t acks = -1);

// Starts consumers, and idempotent producers with several batches in flight, on a plain, a compacted and an expiring
// topic.
[[nodiscard]] std::unique_ptr<Workload> start_record_workload(Cluster& cluster, InvariantChecker& checker);

// Starts members of a classic group and of a KIP-848 consumer group, which join, commit offsets and leave.
[[nodiscard]] std::unique_ptr<Workload> start_group_workload(Cluster& cluster, InvariantChecker& checker);
// Starts read_committed consumers, and one producer per transaction version that commits, aborts and restarts.
[[nodiscard]] std::unique_ptr<Workload> start_transaction_workload(Cluster& cluster, InvariantChecker& checker);
// Starts a producer and members of a share group, which accept, release and abandon records.
[[nodiscard]] std::unique_ptr<Workload> start_share_workload(Cluster& cluster, InvariantChecker& checker);
// Starts clients of the schema registry, which register, read and delete subjects through any broker.
[[nodiscard]] std::unique_ptr<Workload> start_schema_workload(Cluster& cluster, InvariantChecker& checker);

}  // namespace mq::sim
