#pragma once
#include "client/cluster.h"
#include "launcher/local_cluster.h"

// Queries the available nodes of a local cluster for the roles of a node. Each is queried directly, because a paused or
// isolated node has stale metadata.
namespace mq::launcher {

// The NODE operand of `mq node`.
struct NodeSelector {
  enum class Role { id, controller, leader, coordinator };

  Role role = Role::id;
  NodeId id;
  std::string name;  // The topic or the group.
  std::int32_t partition = 0;

  [[nodiscard]] static Result<NodeSelector> parse_selector(std::string_view text);
};

// Waits until the available nodes agree on the node that has the role.
Task<Result<LocalNode>> resolve_node(client::Cluster& client, const LocalCluster& cluster, NodeSelector selector);

// If `node` is available, waits until it is in the ISR of each of its partitions. Otherwise waits until it has been
// fenced and its leaderships have moved. Neither can happen without a quorum, so then it returns at once.
Task<Result<>> wait_for_convergence(client::Cluster& client, const LocalCluster& cluster, NodeId node);

}  // namespace mq::launcher
