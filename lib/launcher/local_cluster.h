#pragma once
#include "launcher/supervisor_socket.h"

namespace mq::launcher {

enum class NodeAction { kill, stop, start, pause, resume, isolate, reconnect };

// Returns the name of the subcommand of `mq node`.
[[nodiscard]] std::string_view get_action_name(NodeAction action);

// The node processes of a local cluster, or the single broker of `mq broker -- COMMAND`. A node's process is the holder
// of its directory lock, which unlike a pid file cannot be stale.
class LocalCluster {
 public:
  [[nodiscard]] static Result<LocalCluster> open(const env::Path& directory);

  [[nodiscard]] const std::vector<LocalNode>& get_nodes() const { return nodes_; }
  [[nodiscard]] std::vector<env::Address> get_addresses() const;
  [[nodiscard]] Result<LocalNode> find_node(NodeId id) const;
  // Returns the nodes that are running, and neither paused nor isolated.
  [[nodiscard]] std::vector<LocalNode> list_available_nodes() const;

  // Returns once the node's process is in the new state, which the other nodes may not have noticed yet. Fails if the
  // process is in that state already.
  [[nodiscard]] Result<> apply_action(const LocalNode& node, NodeAction action) const;

 private:
  LocalCluster(env::Path directory, std::vector<LocalNode> nodes)
      : directory_(std::move(directory)), nodes_(std::move(nodes)) {}
  [[nodiscard]] Result<> start_node(const LocalNode& node) const;

  env::Path directory_;
  std::vector<LocalNode> nodes_;
};

}  // namespace mq::launcher
