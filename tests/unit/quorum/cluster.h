#pragma once
#include <functional>
#include <map>
#include <set>

#include "quorum/quorum.h"
#include "sim/disk.h"

namespace mq::quorum {

// Runs Quorum instances on simulated disks and a simulated network. Throws if two nodes apply different entries or a
// term has two leaders.
class Cluster {
 public:
  struct Network {
    double loss = 0;
    double duplication_rate = 0;
    double long_delay = 0;  // The probability that a frame is delayed by up to a second.
    Duration latency = 200us;
    std::set<std::pair<int, int>> blocked_links;  // Pairs of sender and receiver.
  };

  struct Node final : QuorumListener {
    Node(Cluster& owner, int index) : cluster(owner), id(index), disk(owner.clock, owner.random.next_value()) {}
    void send_frame(NodeId destination_node, std::string frame) override;
    void apply_entry(Index index, std::string_view entry) override;
    std::string make_snapshot() override { return std::to_string(digest); }
    void restore_snapshot(Index index, std::string_view snapshot) override;

    Cluster& cluster;
    int id;
    sim::Disk disk;
    std::unique_ptr<Quorum> quorum;
    std::uint64_t digest = 0;  // A hash of all applied entries.
    int restore_count = 0;
  };

  Cluster(int size, std::uint64_t seed, std::size_t snapshot_interval = 1000);

  Node& operator[](int id) { return *nodes_.at(id); }
  [[nodiscard]] int size() const { return nodes_.size(); }
  [[nodiscard]] int get_initial_node_count() const { return options_.peers.size(); }
  // Adds a node that is not in the configuration of the others.
  Node& add_node();
  void start_node(int id);
  void start_all();
  // Simulates kill -9: the connections to the other nodes close.
  void stop_node(int id);
  // If `result` is an error, crashes `node` if its power has failed, and throws otherwise.
  void check_result(Node& node, const Result<>& result);

  void run_for(Duration duration);
  // Returns the elapsed time, or nullopt if `condition` is not true within `timeout`.
  std::optional<Duration> run_until(const std::function<bool()>& condition, Duration timeout = 20s);
  [[nodiscard]] Node* find_leader();
  // Returns true if every running node has joined the cluster and has applied the same index as the leader.
  [[nodiscard]] bool has_converged();
  [[nodiscard]] std::string describe_nodes() const;
  // Proposes `entry` until it is committed.
  void commit_command(const std::string& entry);

  sim::ManualClock clock;
  sim::Random random;
  Network network;

 private:
  struct Frame {
    int source_node;
    int destination_node;
    std::string bytes;
  };

  void run_step(Instant deadline);
  void check_history(Index index, std::uint64_t digest);

  Options options_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::multimap<Instant, Frame> in_flight_frames_;
  std::map<Index, std::uint64_t> history_;
  std::map<std::uint64_t, int> leaders_;
};

}  // namespace mq::quorum
