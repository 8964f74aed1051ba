#include "broker/monitoring/metrics.h"

#include "async/await.h"
#include "broker/coordination/coordinators.h"
#include "broker/dispatch.h"
#include "broker/monitoring/exposition.h"

namespace mq::broker {
namespace {

using metadata::PartitionId;

constexpr Duration watermarks_timeout = 1s;

struct WatermarksQuery {
  // The high watermarks of `partitions`, followed by their log start offsets. Older brokers omit the latter.
  using Response = std::vector<Offset>;
  std::vector<PartitionId> partitions;
  void visit_fields(auto& f) { f(partitions); }
};

struct GroupPosition {
  std::string group;
  TopicPartition partition;
  Offset committed_offset;
  Offset end_offset;
  Offset start_offset;
};

// Returns the committed offsets of the groups that this broker coordinates.
Task<std::vector<GroupPosition>> list_group_positions(BrokerServer& server, env::Loop& loop) {
  std::vector<GroupPosition> positions;
  const auto runtimes = server.get_coordinators().groups.get_all();
  for (const auto& runtime : runtimes) {
    std::vector<GroupPosition> runtime_positions;
    const ErrorCode error = co_await runtime->run_operation(loop, [&](auto& groups) {
      for (const auto& listed_group : groups.list_groups({})) {
        for (const auto& topic : groups.get_offset_manager().fetch_offsets({listed_group.group}, false).topics) {
          for (const auto& entry : topic.partitions)
            runtime_positions.push_back({listed_group.group, {topic.name, entry.index}, entry.offset});
        }
      }
    });
    if (error == ErrorCode::none) std::ranges::move(runtime_positions, std::back_inserter(positions));
  }
  co_return positions;
}

// A high watermark stays invalid if its leader does not respond.
Task<> fetch_high_watermarks(BrokerServer& server, env::Loop& loop, std::vector<GroupPosition>& positions) {
  const metadata::ImagePtr image = server.get_image();
  std::map<NodeId, std::pair<WatermarksQuery, std::vector<GroupPosition*>>> queries_by_leader;
  for (GroupPosition& position : positions) {
    const metadata::Topic* topic = image->find_topic(position.partition.topic);
    const metadata::Partition* partition = topic ? topic->find_partition(position.partition.partition) : nullptr;
    if (!partition || !partition->leader.is_valid()) continue;
    queries_by_leader[partition->leader].first.partitions.push_back({topic->id, position.partition.partition});
    queries_by_leader[partition->leader].second.push_back(&position);
  }
  using HighWatermarks = Result<WatermarksQuery::Response>;
  for (const auto& leader_query : queries_by_leader) {
    const HighWatermarks high_watermarks = co_await async::call_on_executor<HighWatermarks>(
        loop, server.get_environment().control_loop, [&](Callback<HighWatermarks> on_complete) {
          server.get_peers().send_request(leader_query.first, PeerMessageType::watermarks, leader_query.second.first,
                                          watermarks_timeout, std::move(on_complete));
        });
    const auto& leader_positions = leader_query.second.second;
    for (std::size_t i = 0; high_watermarks && i < std::min(high_watermarks->size(), leader_positions.size()); ++i)
      leader_positions[i]->end_offset = (*high_watermarks)[i];
    for (std::size_t i = leader_positions.size();
         high_watermarks && i < std::min(high_watermarks->size(), 2 * leader_positions.size()); ++i)
      leader_positions[i - leader_positions.size()]->start_offset = (*high_watermarks)[i];
  }
}

void add_traffic_metrics(Exposition& exposition, BrokerServer& server) {
  const Counters& counters = server.get_counters();
  exposition.declare_metric("request_duration_seconds",
                            "Time from reading a request to its response, including any requested wait.");
  for (const Handler& handler : get_all_handlers()) {
    if (std::cmp_greater_equal(handler.api.key, counters.requests.size())) continue;
    const Histogram& durations = counters.requests.at(handler.api.key);
    if (durations.total > 0) exposition.add_sample(durations, {{"api", handler.api.name}});
  }
  exposition.declare_metric("records_in_total", "Records that producers have written.")
      .add_sample(counters.produced_records);
  exposition.declare_metric("in_bytes_total", "Bytes of produced records, as stored.")
      .add_sample(counters.produced_bytes);
  exposition.declare_metric("out_bytes_total", "Record bytes sent to consumers.").add_sample(counters.fetched_bytes);
  exposition.declare_metric("refused_writes_total", "Produced batches that were rejected.")
      .add_sample(counters.rejected_writes);
  exposition.declare_metric("refused_logins_total", "Failed authentications.")
      .add_sample(counters.failed_authentications);
  exposition.declare_metric("schema_registry_requests_total", "Schema registry requests that this broker has received.")
      .add_sample(counters.schema_registry_requests);
  exposition.declare_metric("schema_registry_failures_total", "Schema registry requests that failed with status 500.")
      .add_sample(counters.schema_registry_failures);
  exposition.declare_metric("denials_total", "Operations that no ACL allows.").add_sample(counters.denials);
  exposition.declare_metric("connections", "Open connections, of clients and of brokers.")
      .add_sample(server.get_connection_count());
}

void add_health_metrics(Exposition& exposition, BrokerServer& server, const metadata::Image& image) {
  int leader_count = 0;
  int under_replicated_count = 0;
  int under_min_isr_count = 0;
  int offline_count = 0;
  int reassigning_count = 0;
  for (const metadata::Topic* topic : image.get_topics()) {
    for (const auto& partition : topic->partitions) {
      offline_count += !partition->leader.is_valid();
      if (partition->leader != server.get_self()) continue;
      ++leader_count;
      reassigning_count += !partition->target_replicas.empty();
      under_replicated_count +=
          partition->isr.size() <
          (partition->target_replicas.empty() ? partition->replicas : partition->original_replicas).size();
      under_min_isr_count += partition->is_below_min_isr();
    }
  }
  const auto alive_count =
      std::ranges::count_if(image.get_brokers(), [](const auto& entry) { return entry.second.is_alive(); });
  const replication::ReplicaManager& replicas = server.get_replicas();
  exposition.declare_metric("ready", "1 if /readyz answers 200.").add_sample(server.is_ready());
  exposition.declare_metric("has_controller", "1 if this broker knows of a controller.")
      .add_sample(server.get_controller_id().is_valid());
  exposition.declare_metric("is_controller", "1 if this broker is the controller.")
      .add_sample(server.get_controller_id() == server.get_self());
  exposition.declare_metric("brokers", "The cluster's brokers.").add_sample(alive_count, {{"state", "alive"}});
  exposition.add_sample(std::ssize(image.get_brokers()) - alive_count, {{"state", "dead"}});
  exposition.declare_metric("led_partitions", "Partitions that this broker leads.").add_sample(leader_count);
  exposition.declare_metric("under_replicated_partitions", "Leader partitions with a replica outside the ISR.")
      .add_sample(under_replicated_count);
  exposition.declare_metric("under_min_isr_partitions", "Leader partitions whose ISR is below min.insync.replicas.")
      .add_sample(under_min_isr_count);
  exposition.declare_metric("moving_partitions", "Leader partitions with a reassignment in progress.")
      .add_sample(reassigning_count);
  exposition.declare_metric("offline_partitions", "The cluster's partitions without a leader.")
      .add_sample(offline_count);
  exposition.declare_metric("offline_replicas", "This broker's replicas that it cannot read or write.")
      .add_sample(std::ssize(replicas.get_offline_replicas()));
  exposition.declare_metric("isr_shrinks_total", "Replicas that have left the ISR of a leader partition.")
      .add_sample(replicas.isr_shrinks);
  exposition.declare_metric("isr_expands_total", "Replicas that have joined the ISR of a leader partition.")
      .add_sample(replicas.isr_expands);
  exposition.declare_metric("sync_duration_seconds", "Duration of group commits.")
      .add_sample(replicas.get_sync_times());
}

void add_alert_metrics(Exposition& exposition, const BrokerServer& server, const metadata::Image& image) {
  std::map<std::string_view, std::int64_t> alert_counts;
  const metadata::Broker* broker = image.find_broker(server.get_self());
  if (broker) {
    for (const metadata::Alert& alert : broker->alerts) ++alert_counts[alert.kind];
  }
  exposition.declare_metric("alerts", "Conditions on this broker that need an operator; 'mq cluster' prints them.");
  for (const auto& [kind, count] : alert_counts) exposition.add_sample(count, {{"kind", kind}});
  exposition.declare_metric("unwritable_replicas", "This broker's replicas whose appends fail.")
      .add_sample(broker ? std::ssize(broker->unwritable_replicas) : 0);
  exposition.add_duration_gauge(
      "clock_skew_seconds",
      "Offset of this broker's clock from the majority's, positive if ahead. Absent while unknown.",
      server.get_clock_skew().get_offset());
}

void add_storage_metrics(Exposition& exposition, BrokerServer& server) {
  if (const auto disk_space = server.get_environment().disk.get_disk_space(server.get_config().directory)) {
    exposition.declare_metric("disk_size_bytes", "Size of the data directory's file system.")
        .add_sample(disk_space->total);
    exposition.declare_metric("disk_available_bytes", "Available space in the data directory's file system.")
        .add_sample(disk_space->available_bytes);
  }
  const std::vector<replication::ReplicaPtr> replicas = server.get_replicas().get_replicas();
  const auto add_replica_samples = [&](auto get_value) {
    for (const replication::ReplicaPtr& replica : replicas) {
      const Result<std::int64_t> value = replica->inspect_log(replication::Replica::Role::any, {}, get_value);
      const auto& [topic, index] = replica->get_name();
      if (value) exposition.add_sample(*value, {{"topic", topic}, {"partition", std::to_string(index)}});
    }
  };
  exposition.declare_metric("log_size_bytes", "A replica's records on disk.");
  add_replica_samples([](storage::Log& log, const auto&) -> Result<std::int64_t> { return log.get_size_bytes(); });
  exposition.declare_metric("high_watermark", "A replica's high watermark; its rate is records per second.");
  add_replica_samples(
      [](storage::Log&, const auto& offsets) -> Result<std::int64_t> { return offsets.high_watermark.value; });
}

}  // namespace

Task<std::string> collect_metrics(BrokerServer& server, env::Loop& loop) {
  std::vector<GroupPosition> positions = co_await list_group_positions(server, loop);
  co_await fetch_high_watermarks(server, loop, positions);
  co_return co_await async::run_on_executor(loop, server.get_environment().pool, [&] {
    Exposition exposition;
    add_traffic_metrics(exposition, server);
    add_health_metrics(exposition, server, *server.get_image());
    add_alert_metrics(exposition, server, *server.get_image());
    add_storage_metrics(exposition, server);
    exposition.declare_metric("group_lag",
                              "Retained records after the committed offset of a group that this broker coordinates.");
    for (const auto& [group, topic_partition, committed_offset, end_offset, start_offset] : positions) {
      if (!end_offset.is_valid() || !committed_offset.is_valid()) continue;
      exposition.add_sample(std::max<std::int64_t>(end_offset - std::max(committed_offset, start_offset), 0),
                            {{"group", group},
                             {"topic", topic_partition.topic},
                             {"partition", std::to_string(topic_partition.partition)}});
    }
    return std::move(exposition).take_text();
  });
}

void register_watermarks_handler(BrokerServer& server) {
  using HighWatermarks = WatermarksQuery::Response;
  server.get_peers().register_request_handler<WatermarksQuery>(
      PeerMessageType::watermarks, [&server](WatermarksQuery query, Callback<HighWatermarks> respond) {
        // A replica's lock may be held for a long time, and the control loop must not wait for that lock.
        server.get_environment().pool.post(
            [&server, query = std::move(query),
             respond =
                 server.get_environment().control_loop.bind_callback<HighWatermarks>(std::move(respond))]() mutable {
              const std::size_t partition_count = query.partitions.size();
              HighWatermarks response(2 * partition_count);
              for (std::size_t i = 0; i < partition_count; ++i) {
                const replication::ReplicaPtr replica = server.get_replicas().find(query.partitions[i]);
                if (!replica) continue;
                const auto offsets = replica->get_offsets();
                response[i] = offsets.high_watermark;
                response[partition_count + i] = offsets.log_start;
              }
              respond(std::move(response));
            });
      });
}

}  // namespace mq::broker
