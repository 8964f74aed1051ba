#include "unit/quorum/cluster.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"

namespace mq::quorum {
namespace {

void require_condition(bool condition, std::string_view message) {
  if (!condition) throw std::runtime_error(std::string(message));
}

}  // namespace

void Cluster::Node::send_frame(NodeId destination_node, std::string frame) {
  const Network& network = cluster.network;
  sim::Random& random = cluster.random;
  if (network.blocked_links.contains({id, destination_node.value}) || random.next_bool(network.loss)) return;
  for (int copy_count = random.next_bool(network.duplication_rate) ? 2 : 1; copy_count > 0; --copy_count) {
    const Duration jitter = random.next_bool(network.long_delay) ? Duration(random.next_below(1s / 1ns)) : 0ns;
    cluster.in_flight_frames_.emplace(cluster.clock.now() + network.latency + jitter,
                                      Frame{id, destination_node.value, frame});
  }
}

void Cluster::Node::apply_entry(Index index, std::string_view entry) {
  digest = digest * 31 + std::hash<std::string_view>{}(entry) + index;
  cluster.check_history(index, digest);
}

void Cluster::Node::restore_snapshot(Index index, std::string_view snapshot) {
  ++restore_count;
  digest = parse_integer<std::uint64_t>(snapshot).value();
  const auto next_history_entry = cluster.history_.upper_bound(index);
  require_condition(
      digest == (next_history_entry == cluster.history_.begin() ? 0 : std::prev(next_history_entry)->second),
      "a snapshot differs from the applied entries");
}

void Cluster::check_history(Index index, std::uint64_t digest) {
  require_condition(history_.contains(index) || history_.upper_bound(index) == history_.end(), "an entry was skipped");
  require_condition(history_.try_emplace(index, digest).first->second == digest, "nodes applied different entries");
}

Cluster::Cluster(int size, std::uint64_t seed, std::size_t snapshot_interval)
    : clock(seed), random(~seed), options_{.snapshot_interval_entries = snapshot_interval} {
  for (int id = 0; id < size; ++id) options_.peers.emplace_back(add_node().id);
}

Cluster::Node& Cluster::add_node() { return *nodes_.emplace_back(std::make_unique<Node>(*this, size())); }

void Cluster::start_node(int id) {
  Node& node = (*this)[id];
  Options options = options_;
  options.self = NodeId(id);
  if (id >= std::ssize(options.peers)) options.peers.push_back(options.self);
  node.digest = 0;
  auto open_result = Quorum::open(node.disk, clock, "/metadata", options, node);
  if (!open_result) return check_result(node, make_error(open_result.error()));
  node.quorum = std::move(*open_result);
}

void Cluster::start_all() {
  for (const auto& node : nodes_) {
    if (!node->quorum) start_node(node->id);
  }
}

void Cluster::stop_node(int id) {
  (*this)[id].quorum.reset();
  (*this)[id].disk.kill_process();
  for (const auto& node : nodes_) {
    if (node->quorum) node->quorum->on_peer_disconnected(NodeId(id));
  }
}

void Cluster::check_result(Node& node, const Result<>& result) {
  if (!result) {
    require_condition(node.disk.has_power_failed(), result.error().message);
    node.quorum.reset();
    node.disk.simulate_power_failure();
  } else if (const auto term = node.quorum->get_leading_term()) {
    require_condition(leaders_.try_emplace(*term, node.id).first->second == node.id, "a term has two leaders");
  }
}

void Cluster::run_step(Instant deadline) {
  Instant next_event_time = in_flight_frames_.empty() ? deadline : std::min(deadline, in_flight_frames_.begin()->first);
  Node* due_node = nullptr;
  for (const auto& node : nodes_) {
    const Instant tick_time = node->quorum ? node->quorum->get_next_tick_time() : deadline;
    if (tick_time < next_event_time) std::tie(next_event_time, due_node) = std::pair(tick_time, node.get());
  }
  clock.advance_time(std::max(next_event_time - clock.now(), Duration::zero()));
  if (due_node) {
    check_result(*due_node, due_node->quorum->handle_tick());
  } else if (!in_flight_frames_.empty() && in_flight_frames_.begin()->first <= clock.now()) {
    const Frame frame = std::move(in_flight_frames_.extract(in_flight_frames_.begin()).mapped());
    Node& node = (*this)[frame.destination_node];
    if (node.quorum) check_result(node, node.quorum->receive_frame(NodeId(frame.source_node), frame.bytes));
  }
}

void Cluster::run_for(Duration duration) {
  run_until([] { return false; }, duration);
}

std::optional<Duration> Cluster::run_until(const std::function<bool()>& condition, Duration timeout) {
  const Instant start_time = clock.now();
  for (int step_count = 0; !condition(); ++step_count) {
    if (clock.now() >= start_time + timeout) return std::nullopt;
    require_condition(step_count < 1'000'000, "a node spins");
    run_step(start_time + timeout);
  }
  return clock.now() - start_time;
}

Cluster::Node* Cluster::find_leader() {
  const auto get_term = [](const auto& node) { return node->quorum ? node->quorum->get_leading_term() : std::nullopt; };
  const auto& latest_node = *std::ranges::max_element(nodes_, {}, get_term);
  return get_term(latest_node) ? latest_node.get() : nullptr;
}

bool Cluster::has_converged() {
  const Node* leader_node = find_leader();
  return leader_node && std::ranges::all_of(nodes_, [&](const auto& node) {
           return !node->quorum || (node->quorum->is_bootstrapped() &&
                                    node->quorum->get_applied_index() == leader_node->quorum->get_applied_index());
         });
}

std::string Cluster::describe_nodes() const {
  std::string text;
  for (const auto& node : nodes_) {
    if (const Quorum* quorum = node->quorum.get()) {
      text += fmt::format("\nnode {}: leader {}, applied {}, voters {}, formed {}", node->id,
                          quorum->get_leader().value_or(NodeId()), quorum->get_applied_index(),
                          fmt::join(quorum->get_voters(), " "), quorum->is_bootstrapped());
    }
  }
  return text;
}

void Cluster::commit_command(const std::string& entry) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    require_condition(run_until([&] { return find_leader() != nullptr; }).has_value(),
                      "no leader is elected" + describe_nodes());
    Quorum& quorum = *find_leader()->quorum;
    const auto term = quorum.get_leading_term();
    const auto index = quorum.propose_command(entry);
    const auto is_applied = [&] {
      return index && quorum.get_leading_term() == term && quorum.get_applied_index() >= *index;
    };
    if (run_until(is_applied, 1s)) return;
  }
  require_condition(false, "nothing is committed");
}

}  // namespace mq::quorum
