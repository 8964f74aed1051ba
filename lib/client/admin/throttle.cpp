#include "client/admin/throttle.h"

#include "base/text.h"
#include "client/admin/controller_requests.h"

namespace mq::client {
namespace {

using protocol::DescribeConfigsRequest;
using protocol::IncrementalAlterConfigsRequest;
using protocol::ResourceType;

constexpr const char* leader_rate_config = "leader.replication.throttled.rate";
constexpr const char* follower_rate_config = "follower.replication.throttled.rate";
constexpr const char* leader_replicas_config = "leader.replication.throttled.replicas";
constexpr const char* follower_replicas_config = "follower.replication.throttled.replicas";
// Only mq has this config. mq throttles every new replica, so it needs no replica lists and no ACLs on the topics.
constexpr const char* mq_only_config = "log.sync";

// Maps a resource name to the configs that are set on the resource itself.
using ConfigOverrides = std::map<std::string, Configs>;

struct BrokerRates {
  ConfigOverrides overrides;
  bool needs_replica_lists = true;
};

ConfigOverrides get_overrides(const protocol::DescribeConfigsResponse& response, protocol::ConfigSource source) {
  ConfigOverrides overrides;
  for (const auto& resource : response.resources) {
    Configs& configs = overrides[resource.name];
    for (const auto& config : resource.configs) {
      if (config.source == source && config.value) configs[config.name] = *config.value;
    }
  }
  return overrides;
}

// The result omits unreachable brokers.
Task<Result<BrokerRates>> fetch_broker_rates(Cluster& cluster) {
  MQ_AWAIT(load_result, cluster.load_brokers());
  const std::vector<std::string> keys{leader_rate_config, follower_rate_config, mq_only_config};
  const std::map<NodeId, env::Address> brokers = cluster.get_brokers();
  const Connection::RequestOptions request_options{5s};
  BrokerRates rates;
  Error last_error;
  for (const auto& broker : brokers) {
    const DescribeConfigsRequest request{{{ResourceType::broker, std::to_string(broker.first.value), keys}}};
    const auto response = co_await cluster.send_request(broker.first, request, request_options);
    const Result<> result = response ? check_response(*response) : make_error(response.error());
    if (!result) {
      last_error = result.error();
      if (!response && is_transient(last_error.code)) continue;
      co_return make_action_error(fmt::format("read the throttle of broker {}", broker.first), last_error);
    }
    rates.overrides.merge(get_overrides(*response, protocol::ConfigSource::dynamic_broker));
    for (const auto& resource : response->resources) {
      for (const auto& config : resource.configs) rates.needs_replica_lists &= config.name != mq_only_config;
    }
  }
  if (rates.overrides.empty()) co_return make_action_error("read the throttle of any broker", last_error);
  co_return rates;
}

Task<Result<ConfigOverrides>> fetch_replica_lists(Cluster& cluster, std::set<std::string> topics) {
  if (topics.empty()) co_return ConfigOverrides();
  const std::vector<std::string> keys{leader_replicas_config, follower_replicas_config};
  DescribeConfigsRequest request;
  for (const std::string& topic : topics) request.resources.push_back({ResourceType::topic, topic, keys});
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("read the throttled replica lists", response.error());
  co_return get_overrides(*response, protocol::ConfigSource::topic);
}

// Without a `value`, the config is deleted. Calls for one resource must be consecutive.
void add_change(ConfigChanges& changes, ResourceType type, const std::string& resource, const std::string& config,
                const protocol::OptionalString& value) {
  if (changes.empty() || changes.back().type != type || changes.back().name != resource) {
    changes.push_back({type, resource});
  }
  changes.back().configs.push_back(
      {config, value ? protocol::ConfigOperation::set : protocol::ConfigOperation::remove, value});
}

protocol::OptionalString find_override(const Configs& configs, const std::string& name) {
  const auto entry = configs.find(name);
  return entry == configs.end() ? std::nullopt : protocol::OptionalString(entry->second);
}

// Waits until `node` reports the rates of `change`, so that the next command does not restore an outdated rate.
Task<> wait_for_rates(Cluster& cluster, NodeId node, IncrementalAlterConfigsRequest::Resource change) {
  const std::vector<std::string> keys{leader_rate_config, follower_rate_config};
  const DescribeConfigsRequest request{{{ResourceType::broker, change.name, keys}}};
  for (RetryState retry(cluster, 5s); !retry.should_stop();) {
    const auto response = co_await cluster.send_request(node, request, short_request_options);
    if (!response) co_return;
    const Configs rates = get_overrides(*response, protocol::ConfigSource::dynamic_broker)[change.name];
    const auto is_applied = [&](const auto& config) { return find_override(rates, config.name) == config.value; };
    if (std::ranges::all_of(change.configs, is_applied)) co_return;
    co_await retry.wait_for_backoff();
  }
}

}  // namespace

Task<Result<ThrottlePlan>> plan_throttle(Cluster& cluster, ReassignmentPlan reassignments, std::int64_t rate) {
  // Maps a topic and a config name to entries of the form PARTITION:BROKER.
  std::map<std::string, std::map<std::string, std::set<std::string>>> entries;
  std::set<std::string> topics;
  for (const PartitionReassignment& reassignment : reassignments) {
    const auto add_entry = [&](const char* config, NodeId node) {
      entries[reassignment.name.topic][config].insert(fmt::format("{}:{}", reassignment.name.partition, node));
    };
    const Cluster::Partition* partition = cluster.find_partition(reassignment.name);
    for (const NodeId node : reassignment.original_replicas) add_entry(leader_replicas_config, node);
    for (const NodeId node : reassignment.target_replicas) {
      if (!partition || !std::ranges::contains(partition->isr, node)) add_entry(follower_replicas_config, node);
    }
    topics.insert(reassignment.name.topic);
  }
  MQ_AWAIT(rates, fetch_broker_rates(cluster));
  if (!rates->needs_replica_lists) topics.clear();
  MQ_AWAIT(replica_lists, fetch_replica_lists(cluster, topics));

  ThrottlePlan plan;
  for (const auto& [topic, overrides] : *replica_lists) {
    for (auto& [config, replicas] : entries[topic]) {
      const protocol::OptionalString previous_value = find_override(overrides, config);
      const std::string previous_list = previous_value.value_or("");
      if (trim_whitespace(previous_list) == "*") continue;
      for (const std::string_view entry : split_text(previous_list, ',')) replicas.emplace(trim_whitespace(entry));
      replicas.erase("");
      add_change(plan.apply, ResourceType::topic, topic, config, fmt::to_string(fmt::join(replicas, ",")));
      add_change(plan.restore, ResourceType::topic, topic, config, previous_value);
    }
  }
  for (const auto& [broker, overrides] : rates->overrides) {
    for (const char* config : {leader_rate_config, follower_rate_config}) {
      add_change(plan.apply, ResourceType::broker, broker, config, std::to_string(rate));
      add_change(plan.restore, ResourceType::broker, broker, config, find_override(overrides, config));
    }
  }
  co_return plan;
}

Task<Result<ConfigChanges>> plan_throttle_removal(Cluster& cluster) {
  MQ_AWAIT(rates, fetch_broker_rates(cluster));
  std::set<std::string> topics;
  if (rates->needs_replica_lists) {
    MQ_AWAIT(load_result, cluster.load_all_topics());
    for (const auto& topic : cluster.get_topics()) topics.insert(topic.first);
  }
  MQ_AWAIT(replica_lists, fetch_replica_lists(cluster, topics));

  ConfigChanges changes;
  for (const auto& [topic, overrides] : *replica_lists) {
    for (const auto& [config, value] : overrides) {
      if (trim_whitespace(value) != "*") add_change(changes, ResourceType::topic, topic, config, std::nullopt);
    }
  }
  const std::size_t topic_change_count = changes.size();
  for (const auto& [broker, overrides] : rates->overrides) {
    for (const auto& [config, value] : overrides)
      add_change(changes, ResourceType::broker, broker, config, std::nullopt);
  }
  if (changes.size() == topic_change_count)
    add_change(changes, ResourceType::broker, "", leader_rate_config, std::nullopt);
  co_return changes;
}

Task<Result<>> apply_config_changes(Cluster& cluster, ConfigChanges changes) {
  Result<> first_result;
  for (const auto& change : changes) {
    const bool is_topic = change.type == ResourceType::topic;
    const NodeId node(is_topic ? -1 : parse_integer<std::int32_t>(change.name).value_or(-1));
    IncrementalAlterConfigsRequest request;
    request.resources.push_back(change);
    const auto response = co_await call_controller(cluster, request, node);
    if (response && node.is_valid()) co_await wait_for_rates(cluster, node, change);
    if (response || response.error().code == ErrorCode::unknown_topic_or_partition) continue;
    if (first_result) {
      const std::string action =
          fmt::format("alter the throttle of {} {}", is_topic ? "topic" : "broker", quote(change.name));
      first_result = make_action_error(action, response.error());
    }
    // The retries have timed out, as they would for each remaining change.
    if (is_transient(response.error().code)) break;
  }
  co_return first_result;
}

}  // namespace mq::client
