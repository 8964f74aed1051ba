#include "launcher/node_roles.h"

#include "base/text.h"
#include "base/units.h"
#include "protocol/messages/cluster.h"

namespace mq::launcher {
namespace {

using protocol::MetadataResponse;
using Role = NodeSelector::Role;

constexpr Millis role_timeout = 30s;
constexpr Millis convergence_timeout = 60s;
constexpr Duration node_query_timeout = 5s;
constexpr std::size_t max_voter_count = 5;

bool has_quorum(const LocalCluster& cluster, const std::vector<LocalNode>& available_nodes) {
  const auto voters = std::span(cluster.get_nodes()).first(std::min(cluster.get_nodes().size(), max_voter_count));
  return 2 * std::ranges::count_if(voters,
                                   [&](const LocalNode& voter) {
                                     return std::ranges::contains(available_nodes, voter.id, &LocalNode::id);
                                   }) >
         std::ssize(voters);
}

template <class Request>
Task<client::ResponseResult<Request>> query_node(client::Cluster& client, const LocalNode& node, Request request) {
  return client.get_connection(node.address).send_request(std::move(request), {node_query_timeout});
}

Result<NodeId> find_leader(const MetadataResponse& metadata, const NodeSelector& selector) {
  const auto topic = std::ranges::find(metadata.topics, selector.name, &MetadataResponse::Topic::name);
  if (topic == metadata.topics.end())
    return make_error(ErrorCode::not_found, "there is no topic {}", quote(selector.name));
  const auto partition = std::ranges::find(topic->partitions, selector.partition, &MetadataResponse::Partition::index);
  if (partition == topic->partitions.end())
    return make_error(ErrorCode::not_found, "topic {} has no partition {}", quote(selector.name), selector.partition);
  if (partition->leader.is_valid()) return partition->leader;
  return make_error(ErrorCode::leader_not_available, "{}-{} has no leader", selector.name, selector.partition);
}

Task<Result<NodeId>> query_role(client::Cluster& client, const LocalNode& node, const NodeSelector& selector) {
  if (selector.role == Role::coordinator) {
    MQ_AWAIT(response, query_node(client, node, protocol::FindCoordinatorRequest{.keys = {selector.name}}));
    if (response->coordinators.empty()) co_return make_error(ErrorCode::coordinator_not_available);
    const auto& coordinator = response->coordinators.front();
    if (coordinator.error == ErrorCode::none) co_return coordinator.id;
    co_return make_error(client::make_broker_error(coordinator.error, coordinator.message));
  }
  MQ_AWAIT(metadata, query_node(client, node, protocol::MetadataRequest{.allow_auto_create = false}));
  co_return selector.role == Role::leader ? find_leader(*metadata, selector) : metadata->controller;
}

Task<Result<NodeId>> query_agreed_role(client::Cluster& client, const LocalCluster& cluster,
                                       const NodeSelector& selector) {
  const std::vector<LocalNode> available_nodes = cluster.list_available_nodes();
  if (available_nodes.empty()) co_return make_error(ErrorCode::not_found, "no node is available; give a node id");
  const bool can_elect = has_quorum(cluster, available_nodes);
  if (selector.role == Role::controller && !can_elect)
    co_return make_error(ErrorCode::not_found, "there is no controller, because most nodes are unavailable");
  std::set<NodeId> reported_ids;
  for (const LocalNode& node : available_nodes) {
    MQ_AWAIT(id, query_role(client, node, selector));
    reported_ids.insert(*id);
  }
  if (reported_ids.size() == 1 &&
      (!can_elect || std::ranges::contains(available_nodes, *reported_ids.begin(), &LocalNode::id)))
    co_return *reported_ids.begin();
  co_return make_error(ErrorCode::leader_not_available, "an election is in progress");
}

// Fails with a transient error that describes what `metadata` does not show yet.
Result<> check_convergence(const MetadataResponse& metadata, NodeId node,
                           const std::vector<LocalNode>& available_nodes) {
  const auto is_available = [&](NodeId id) { return std::ranges::contains(available_nodes, id, &LocalNode::id); };
  constexpr ErrorCode pending = ErrorCode::leader_not_available;
  if (std::ranges::contains(metadata.brokers, node, &protocol::BrokerEndpoint::id) != is_available(node))
    return make_error(pending, "node {} is {} fenced", node, is_available(node) ? "still" : "not");
  for (const MetadataResponse::Topic& topic : metadata.topics) {
    for (const MetadataResponse::Partition& partition : topic.partitions) {
      if (!std::ranges::contains(partition.replicas, node)) continue;
      const std::string name = TopicPartition{topic.name.value_or(""), partition.index}.to_string();
      if (!is_available(node)) {
        if (partition.leader == node) return make_error(pending, "node {} still leads {}", node, name);
      } else if (is_available(partition.leader)) {
        if (!std::ranges::contains(partition.isr, node))
          return make_error(pending, "node {} is not in the ISR of {}", node, name);
      } else if (std::ranges::all_of(partition.replicas, is_available)) {
        return make_error(pending, "{} has no leader", name);
      }
    }
  }
  return {};
}

Task<Result<>> query_convergence(client::Cluster& client, const LocalCluster& cluster, NodeId node) {
  const std::vector<LocalNode> available_nodes = cluster.list_available_nodes();
  if (!has_quorum(cluster, available_nodes)) co_return Result<>();
  for (const LocalNode& observer : available_nodes) {
    MQ_AWAIT(metadata, query_node(client, observer, protocol::MetadataRequest{.allow_auto_create = false}));
    if (Result<> result = check_convergence(*metadata, node, available_nodes); !result) co_return result;
  }
  co_return Result<>();
}

}  // namespace

Result<NodeSelector> NodeSelector::parse_selector(std::string_view text) {
  if (const auto id = parse_integer<std::int32_t>(text); id >= 0) return NodeSelector{.id = NodeId(*id)};
  if (text == "controller") return NodeSelector{.role = Role::controller};
  const std::size_t colon_index = text.find(':');
  const std::string_view role = text.substr(0, colon_index);
  const std::string_view name = colon_index == std::string_view::npos ? "" : text.substr(colon_index + 1);
  if (role == "coordinator" && !name.empty()) return NodeSelector{.role = Role::coordinator, .name = std::string(name)};
  if (role == "leader" && !name.empty()) {
    const std::string_view topic = name.substr(0, name.find(':'));
    MQ_TRY(client::check_topic_name(topic));
    const auto partition = topic == name ? 0 : parse_integer<std::int32_t>(name.substr(topic.size() + 1));
    if (partition >= 0) return NodeSelector{.role = Role::leader, .name = std::string(topic), .partition = *partition};
  }
  return make_error(ErrorCode::bad_input,
                    "{} is not a node id, controller, leader:TOPIC[:PARTITION] or coordinator:GROUP", quote(text));
}

Task<Result<LocalNode>> resolve_node(client::Cluster& client, const LocalCluster& cluster, NodeSelector selector) {
  if (selector.role == Role::id) co_return cluster.find_node(selector.id);
  for (client::RetryState retry(client, role_timeout);;) {
    const Result<NodeId> id = co_await query_agreed_role(client, cluster, selector);
    if (id) co_return cluster.find_node(*id);
    if (retry.should_stop(id.error().code)) co_return make_error(id.error());
    co_await retry.wait_for_backoff();
  }
}

Task<Result<>> wait_for_convergence(client::Cluster& client, const LocalCluster& cluster, NodeId node) {
  for (client::RetryState retry(client, convergence_timeout);;) {
    const Result<> result = co_await query_convergence(client, cluster, node);
    if (result || !client::is_transient(result.error().code)) co_return result;
    if (retry.should_stop()) {
      co_return make_error(ErrorCode::request_timed_out, "{} after {}", result.error().message,
                           format_duration(convergence_timeout));
    }
    co_await retry.wait_for_backoff();
  }
}

}  // namespace mq::launcher
