#include "sim/cluster/cluster.h"

namespace mq::sim {

Cluster::Cluster(std::uint64_t seed, int node_count, ConfigValues configs)
    : scheduler(seed), configs_(std::move(configs)) {
  for (int id = 1; id <= node_count; ++id)
    hosts_[NodeId(id)] = std::make_unique<SimulatedHost>(scheduler, scheduler.random.next_value());
  for (const NodeId id : get_node_ids()) set_peers(id, get_node_ids());
  scheduler.after_step = [this](const Process& process) {
    for (const auto& [id, simulated_host] : hosts_) {
      if (simulated_host->process.get() == &process && after_step) after_step(id);
    }
  };
}

Cluster::~Cluster() {
  clients_.clear();
  for (const NodeId id : get_node_ids()) kill_node(id);
}

std::vector<NodeId> Cluster::get_node_ids() const {
  std::vector<NodeId> node_ids;
  node_ids.reserve(hosts_.size());
  for (const auto& [id, simulated_host] : hosts_) node_ids.push_back(id);
  return node_ids;
}

replication::ReplicaPtr Cluster::find_replica(NodeId id, const TopicPartition& name) {
  if (!get_node(id)) return nullptr;
  const metadata::ImagePtr image = get_node(id)->get_image();
  const metadata::Topic* topic = image->find_topic(name.topic);
  return topic ? get_node(id)->get_replicas().find({topic->id, name.partition}) : nullptr;
}

std::optional<metadata::Partition> Cluster::find_partition(const TopicPartition& name) {
  std::optional<metadata::Partition> latest_state;
  for (const NodeId id : get_node_ids()) {
    const metadata::ImagePtr image = get_node(id) ? get_node(id)->get_image() : nullptr;
    const metadata::Topic* topic = image ? image->find_topic(name.topic) : nullptr;
    const metadata::Partition* partition_state = topic ? topic->find_partition(name.partition) : nullptr;
    if (partition_state && (!latest_state || partition_state->partition_epoch > latest_state->partition_epoch))
      latest_state = *partition_state;
  }
  return latest_state;
}

Client& Cluster::add_client() {
  const std::string host = fmt::format("client{}", clients_.size());
  return *clients_.emplace_back(std::make_unique<Client>(scheduler, network, host, hosts_.size()));
}

void Cluster::start_node(NodeId id) {
  SimulatedHost& simulated_host = *hosts_.at(id);
  if (simulated_host.node) return;
  const env::Address address = get_node_address(id);
  network.set_powered(address.host, true);
  simulated_host.process = std::make_shared<Process>(scheduler, address.host);
  simulated_host.process->clock = &simulated_host.clock;
  simulated_host.pool = std::make_unique<WorkerPool>(simulated_host.process);
  simulated_host.loops.clear();
  for (int i = 0; i < 3; ++i) simulated_host.loops.push_back(std::make_unique<Loop>(simulated_host.process, network));

  broker::Config config{.self = id, .directory = "/data", .advertised = address, .static_configs = configs_};
  config.descriptor_limit = 256;
  // With files of four blocks, the write-ahead log is often recycled, and sometimes full.
  config.static_configs.emplace("log.write.ahead.bytes", "262144");
  for (const NodeId peer : simulated_host.peers) config.peers[peer] = get_node_address(peer);
  simulated_host.node = std::make_unique<broker::BrokerServer>(
      std::move(config),
      broker::BrokerEnvironment{simulated_host.disk,
                                *simulated_host.loops[2],
                                {simulated_host.loops[0].get(), simulated_host.loops[1].get()},
                                *simulated_host.pool},
      broker::BrokerServer::Events{[&simulated_host] { simulated_host.is_ready = true; },
                                   [this, id](Error error) { schedule_kill(id, error); }});
  if (on_start) on_start(id);
  if (const auto start_result = simulated_host.node->start_broker(); !start_result) {
    kill_node(id);
    return on_failure(id, start_result.error());
  }
  network.add_listener(address.host, [this, &simulated_host] {
    const std::size_t loop_index = scheduler.random.next_below(2);
    Callback<std::unique_ptr<env::Socket>> serve_connection =
        [&simulated_host, loop_index, connection_number = simulated_host.node->assign_connection_number()](
            auto socket) { simulated_host.node->serve_connection(loop_index, std::move(socket), connection_number); };
    return std::pair{simulated_host.loops[loop_index].get(), std::move(serve_connection)};
  });
}

void Cluster::kill_node(NodeId id) {
  SimulatedHost& simulated_host = *hosts_.at(id);
  if (!simulated_host.node) return;
  network.stop_listening(simulated_host.process->host);
  simulated_host.disk.kill_process();
  simulated_host.process->kill_process();
  simulated_host.node.reset();
  simulated_host.is_ready = false;
}

void Cluster::schedule_kill(NodeId id, std::optional<Error> failure) {
  const std::shared_ptr<Process> process = hosts_.at(id)->process;
  process->pause_process();
  scheduler.schedule_after({}, [this, id, process, failure] {
    if (hosts_.at(id)->process != process || !get_node(id)) return;
    kill_node(id);
    if (failure) on_failure(id, *failure);
  });
}

void Cluster::simulate_power_failure(NodeId id, DataLoss loss) {
  network.set_powered(get_node_address(id).host, false);
  kill_node(id);
  get_disk(id).simulate_power_failure(loss);
}

void Cluster::erase_node_disk(NodeId id) {
  kill_node(id);
  get_disk(id).erase_all_files();
}

void Cluster::stop_gracefully(NodeId id) {
  SimulatedHost& simulated_host = *hosts_.at(id);
  if (!simulated_host.node) return;
  simulated_host.loops[2]->post(
      [this, id] { get_node(id)->stop([this, id](const Result<>&) { schedule_kill(id, std::nullopt); }); });
}

void Cluster::pause_node(NodeId id) {
  if (get_node(id)) hosts_.at(id)->process->pause_process();
}

void Cluster::resume_node(NodeId id) {
  if (get_node(id)) hosts_.at(id)->process->resume_process();
}

}  // namespace mq::sim
