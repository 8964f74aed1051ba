#include "launcher/plan.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "broker/meta_properties.h"
#include "launcher/listener_config.h"
#include "metadata/internal_topics.h"

namespace mq::launcher {
namespace {

using BindScope = env::Listener::BindScope;

env::Address get_default_address() { return {"127.0.0.1", 9092}; }

Result<env::Listener> open_listener(const env::Address& address, bool requires_authentication, const Options& options) {
  if (!requires_authentication && !options.allows_insecure &&
      MQ_TRY(env::Listener::get_bind_scope(address)) != BindScope::loopback) {
    return make_error(
        ErrorCode::bad_input,
        "on {} anyone who can reach this host could connect without authenticating; enable authentication with --set "
        "security.protocol=SASL_SSL --set ssl.certificate.location=FILE --set ssl.key.location=FILE --set "
        "admin.password.file=FILE, or accept the risk with --insecure",
        address.to_string());
  }
  return env::Listener::open(address);
}

// The nodes of a local cluster have consecutive ports.
env::Address add_port_offset(env::Address address, std::int32_t port_offset) {
  if (address.port != 0) address.port += port_offset;
  return address;
}

// A wildcard address cannot be advertised.
Result<env::Address> get_advertised_address(const env::Address& bound_address,
                                            std::optional<env::Address> configured_address) {
  if (configured_address && (configured_address->host == "0.0.0.0" || configured_address->host == "::")) {
    return make_error(ErrorCode::bad_input, "clients cannot connect to {}: advertise a name of this host",
                      configured_address->host);
  }
  if (configured_address)
    return env::Address{configured_address->host,
                        configured_address->port == 0 ? bound_address.port : configured_address->port};
  if (MQ_TRY(env::Listener::get_bind_scope(bound_address)) != BindScope::all_interfaces) return bound_address;
  return env::Address{env::get_host_name(), bound_address.port};
}

void apply_schema_registry_default(Options& options, const env::Address& broker_address) {
  if (!options.serves_schema_registry || metadata::is_schema_registry_enabled({.static_broker = &options.configs}))
    return;
  options.configs["schema.registry.listen"] = broker_address.port == 0 ? "127.0.0.1:0" : "127.0.0.1:8081";
}

Result<> open_schema_registry(NodePlan& node, const Options& options, std::int32_t port_offset) {
  const std::string_view text = LayeredConfig{.static_broker = &options.configs}.get<"schema.registry.listen">();
  if (text.empty()) return {};
  if (!text.contains(':') || text.ends_with(']'))
    return make_error(ErrorCode::bad_input, "schema.registry.listen={} needs a port, such as 8081", quote(text));
  auto listener = env::Address::parse(text).and_then([&](const env::Address& address) {
    return open_listener(add_port_offset(address, port_offset), node.config.security.is_enabled, options);
  });
  if (!listener) return make_error(listener.error().code, "schema.registry.listen: {}", listener.error().message);
  env::Address address = listener->address;
  if (MQ_TRY(env::Listener::get_bind_scope(address)) == BindScope::all_interfaces)
    address.host = node.config.advertised.host;
  const bool has_tls =
      std::ranges::any_of(node.config.listeners, [](const auto& entry) { return entry.tls != nullptr; });
  node.schema_registry_url = fmt::format("{}://{}", has_tls ? "https" : "http", address.to_string());
  node.schema_registry = std::move(*listener);
  return {};
}

// `specs[0]` already has its final addresses. The ports of the remaining listeners and of the HTTP listeners are
// increased by `port_offset`.
Result<> open_ports(NodePlan& node, std::vector<ListenerSpec> specs, const Options& options, std::int32_t port_offset) {
  for (ListenerSpec& entry : std::span(specs).subspan(1)) {
    entry.listen = add_port_offset(*entry.listen, port_offset);
    if (entry.advertised_address) entry.advertised_address = add_port_offset(*entry.advertised_address, port_offset);
  }
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const env::Address& bound_address =
        node.listeners
            .emplace_back(MQ_TRY(open_listener(*specs[i].listen, specs[i].requires_authentication(), options)))
            .address;
    node.config.listeners[i].advertised = MQ_TRY(get_advertised_address(bound_address, specs[i].advertised_address));
  }
  node.config.security.may_be_disabled = options.allows_insecure;
  node.config.advertised = node.config.listeners.front().advertised;
  const std::string_view metrics_address = LayeredConfig{.static_broker = &options.configs}.get<"metrics.listen">();
  if (!metrics_address.empty())
    node.monitor =
        MQ_TRY(env::Listener::open(add_port_offset(MQ_TRY(env::Address::parse(metrics_address)), port_offset)));
  return open_schema_registry(node, options, port_offset);
}

// Applies the startup state of the node's data directory to `node`, whose security is already configured.
Result<> apply_startup_state(NodePlan& node, const Options& options) {
  broker::Config& config = node.config;
  StartupState& state = node.startup_state = MQ_TRY(read_startup_state(config.directory));
  if (state.requires_authentication && !config.security.is_enabled && !options.allows_insecure) {
    return make_error(ErrorCode::bad_input,
                      "{} was served with authentication, and no listener authenticates now; set security.protocol (or "
                      "ssl.client.auth) again, or allow unauthenticated access with --insecure",
                      quote(config.directory));
  }
  state.requires_authentication |= config.security.is_enabled;
  node.restored_configs = restore_retention_configs(state, options);
  for (const auto& [name, value] : node.restored_configs) config.static_configs[name] = value;
  config.static_configs.insert(options.run_defaults.begin(), options.run_defaults.end());
  return {};
}

// Adds `configs` from cluster.yaml to `options`, with lower precedence than the config file. Returns the configs that
// take effect.
ConfigValues inherit_cluster_configs(Options& options, ConfigValues configs) {
  std::erase_if(configs, [&](const auto& entry) { return options.unset_names.contains(entry.first); });
  if (!options.file_configs) options.file_configs.emplace();
  options.file_configs->insert(configs.begin(), configs.end());
  std::erase_if(configs, [&](const auto& entry) { return !options.configs.insert(entry).second; });
  return configs;
}

// A node of a local cluster that is started alone takes its peers and configs from cluster.yaml. Returns its port
// offset.
Result<std::int32_t> load_cluster_file(Options& options) {
  std::error_code ignored_error;
  const std::filesystem::path path = std::filesystem::absolute(*options.data_dir, ignored_error).lexically_normal();
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  const auto node_number = name.starts_with("node-") ? parse_integer<std::int32_t>(name.substr(5)) : std::nullopt;
  if (!node_number || !options.peers.empty()) return {};
  auto cluster_file = MQ_TRY(read_cluster_file((path / "..").lexically_normal()));
  if (!cluster_file) return {};

  options.node_id = options.node_id.value_or(NodeId(*node_number));
  options.peers = cluster_file->peers;
  options.allows_insecure |= cluster_file->allows_insecure;
  options.accepts_faults |= cluster_file->accepts_faults;
  inherit_cluster_configs(options, cluster_file->configs);
  if (!options.listen && cluster_file->listen && options.peers.contains(*options.node_id)) {
    options.listen = {cluster_file->listen->host, options.peers.at(*options.node_id).port};
  }
  return *node_number - 1;
}

Result<LaunchPlan> plan_single_broker(Options options) {
  const std::int32_t port_offset = MQ_TRY(load_cluster_file(options));
  const auto properties = MQ_TRY(broker::MetaProperties::read(env::get_system_disk(), *options.data_dir));
  if (!options.node_id && !properties && options.peers.size() > 1) {
    return make_error(ErrorCode::bad_input, "--peers needs --node-id, which selects this node's entry");
  }
  const NodeId default_node_id = options.peers.empty() ? NodeId(1) : options.peers.begin()->first;
  const NodeId local_node_id = options.node_id.value_or(properties ? properties->node : default_node_id);
  if (!options.peers.empty() && !options.peers.contains(local_node_id)) {
    return make_error(ErrorCode::bad_input, "--peers has to name this node, {}, as well", local_node_id);
  }

  const auto peer_address = options.peers.empty() ? std::nullopt : std::optional(options.peers.at(local_node_id));
  std::vector<ListenerSpec> specs = MQ_TRY(parse_listener_specs(options));
  ListenerSpec& first_listener = specs.front();
  if (!first_listener.name.empty()) first_listener.listen = add_port_offset(*first_listener.listen, port_offset);
  if (!first_listener.listen) first_listener.listen = peer_address.value_or(get_default_address());
  if (!first_listener.advertised_address && peer_address && peer_address->port == first_listener.listen->port)
    first_listener.advertised_address = peer_address;
  apply_schema_registry_default(options, *first_listener.listen);
  NodePlan node{.config = {.self = local_node_id,
                           .directory = *options.data_dir,
                           .peers = options.peers,
                           .static_configs = options.configs,
                           .topics = options.topics,
                           .accepts_faults = options.accepts_faults},
                .declared_topics = options.declared_topics};
  node.certificate_reloader = MQ_TRY(configure_security(node.config, specs, options));
  // A broker applies a manifest as a client that authenticates with the cluster secret.
  if (node.config.security.is_enabled && !node.config.security.broker && !node.declared_topics.empty())
    set_cluster_secret(node.config.security, security::generate_random_token());
  MQ_TRY(apply_startup_state(node, options));
  MQ_TRY(open_ports(node, specs, options, port_offset));
  if (!peer_address) node.config.peers[local_node_id] = node.config.advertised;

  LaunchPlan plan{.directory = *options.data_dir};
  plan.nodes.push_back(std::move(node));
  return plan;
}

// Returns an absolute path, so that a node that is started alone finds it from any working directory.
Result<env::Path> make_cluster_secret(const env::Path& directory) {
  env::Disk& disk = env::get_system_disk();
  std::error_code ignored_error;
  env::Path path = std::filesystem::absolute(directory + "/cluster.secret", ignored_error);
  MQ_TRY(disk.make_directory(directory));
  if (get_error_code(disk.read_file(path)) == ErrorCode::not_found) {
    MQ_TRY(disk.replace_file(path, security::generate_random_token() + '\n'));
  }
  return path;
}

Result<LaunchPlan> plan_cluster(Options options, const std::optional<Options>& stored_options) {
  if (options.node_id || !options.peers.empty()) {
    return make_error(ErrorCode::bad_input, "--cluster chooses ids and peers itself, so omit --node-id and --peers");
  }
  if (stored_options && std::ssize(stored_options->peers) != options.cluster_size) {
    return make_error(ErrorCode::bad_input, "{} holds a cluster of {}, not of {}", quote(*options.data_dir),
                      stored_options->peers.size(), options.cluster_size);
  }
  if (!stored_options && MQ_TRY(broker::MetaProperties::read(env::get_system_disk(), *options.data_dir))) {
    return make_error(ErrorCode::bad_input, "{} holds a single broker's data; choose another --data-dir for a cluster",
                      quote(*options.data_dir));
  }
  const bool reuses_ports = stored_options && !options.listen;
  const ConfigValues cluster_configs =
      inherit_cluster_configs(options, stored_options ? stored_options->configs : ConfigValues());
  if (reuses_ports) options.allows_insecure |= stored_options->allows_insecure;
  if (reuses_ports) options.listen = stored_options->listen;
  if (!options.listen && !options.configs.contains("listeners")) options.listen = get_default_address();
  const std::vector<ListenerSpec> specs = MQ_TRY(parse_listener_specs(options));
  if (std::ranges::any_of(
          specs, [&](const ListenerSpec& entry) { return entry.listen->port + options.cluster_size > 65536; })) {
    return make_error(ErrorCode::bad_input, "the consecutive ports of {} brokers would exceed 65535",
                      options.cluster_size);
  }
  apply_schema_registry_default(options, *specs.front().listen);
  broker::Config shared_config{
      .static_configs = options.configs, .topics = options.topics, .accepts_faults = options.accepts_faults};
  CertificateReloader certificate_reloader = MQ_TRY(configure_security(shared_config, specs, options));
  if (shared_config.security.is_enabled && !shared_config.security.broker) {
    options.configs["cluster.secret.file"] = MQ_TRY(make_cluster_secret(*options.data_dir));
    shared_config.static_configs = options.configs;
    certificate_reloader = MQ_TRY(configure_security(shared_config, specs, options));
  }

  LaunchPlan plan{.directory = *options.data_dir};
  for (NodeId id(1); id.value <= options.cluster_size; id = id + 1) {
    NodePlan node{.config = shared_config, .cluster_configs = cluster_configs, .shares_terminal = true};
    node.certificate_reloader = certificate_reloader;
    node.config.self = id;
    node.config.directory = get_node_directory(plan.directory, id);
    MQ_TRY(apply_startup_state(node, options));
    std::vector<ListenerSpec> node_specs = specs;
    ListenerSpec& first_listener = node_specs.front();
    first_listener.listen = add_port_offset(*first_listener.listen, id.value - 1);
    if (first_listener.advertised_address)
      first_listener.advertised_address = add_port_offset(*first_listener.advertised_address, id.value - 1);
    if (reuses_ports && stored_options->peers.contains(id))
      first_listener.listen->port = stored_options->peers.at(id).port;
    MQ_TRY(open_ports(node, node_specs, options, id.value - 1));
    options.peers[id] = MQ_TRY(get_advertised_address(node.listeners.front().address, std::nullopt));
    plan.nodes.push_back(std::move(node));
  }
  for (NodePlan& node : plan.nodes) node.config.peers = options.peers;
  plan.nodes.front().declared_topics = options.declared_topics;
  plan.cluster_file = options.encode_cluster_file();
  return plan;
}

// The size is known for a local cluster, and for a new broker without peers. Otherwise the result is 0.
Result<std::int32_t> get_known_node_count(const Options& options) {
  if (options.cluster_size > 0) return options.cluster_size;
  const bool is_alone = options.peers.empty() && !MQ_TRY(read_cluster_file(*options.data_dir + "/..")) &&
                        !MQ_TRY(broker::MetaProperties::read(env::get_system_disk(), *options.data_dir));
  return is_alone ? 1 : 0;
}

// The registry does not accept the cluster secret, which is the broker's only credential.
Result<> check_fixture_registry(const NodePlan& node) {
  for (const tools::DeclaredTopic& topic : node.declared_topics) {
    if (!topic.fixture || !topic.fixture->needs_registry()) continue;
    if (!node.schema_registry)
      return make_error(ErrorCode::bad_input, "{}: a fixture with a schema needs --schema-registry", topic.location);
    if (node.config.security.is_enabled) {
      return make_error(ErrorCode::bad_input,
                        "{}: with authentication, load a fixture with a schema by 'mq topic apply'", topic.location);
    }
  }
  return {};
}

Result<> check_declared_topics(const Options& options) {
  std::set<std::string_view> names;
  for (const broker::TopicToCreate& topic : options.topics) names.insert(topic.name);
  for (const tools::DeclaredTopic& topic : options.declared_topics) {
    const client::TopicSpec& spec = topic.spec;
    const std::string& location = topic.location;
    if (!names.insert(spec.name).second)
      return make_error(ErrorCode::bad_input, "{}: topic {} is given twice", location, quote(spec.name));
    const std::int32_t node_count = MQ_TRY(get_known_node_count(options));
    if (node_count > 0 && spec.replicas > node_count) {
      return make_error(ErrorCode::bad_input, "{0}: replication-factor {1} needs at least --cluster {1}", location,
                        *spec.replicas);
    }
  }
  return {};
}

}  // namespace

std::string LaunchPlan::get_bootstrap_servers() const {
  std::string addresses;
  for (const NodePlan& node : nodes) addresses += (addresses.empty() ? "" : ",") + node.config.advertised.to_string();
  return addresses;
}

std::string LaunchPlan::get_schema_registry_urls() const {
  std::string urls;
  for (const NodePlan& node : nodes) urls += (urls.empty() ? "" : ",") + node.schema_registry_url;
  return urls;
}

env::Path get_cluster_file_path(const env::Path& directory) { return directory + "/cluster.yaml"; }

env::Path get_node_directory(const env::Path& directory, NodeId node) {
  return fmt::format("{}/node-{}", directory, node);
}

Result<std::optional<Options>> read_cluster_file(const env::Path& directory) {
  const auto file = env::get_system_disk().open(get_cluster_file_path(directory), env::OpenMode::read);
  if (get_error_code(file) == ErrorCode::not_found) return std::nullopt;
  MQ_TRY(file);
  Options options;
  MQ_TRY(options.read_file(get_cluster_file_path(directory)));
  return options;
}

Result<env::Path> resolve_data_directory(const Options& options) {
  env::Path directory = options.data_dir.value_or(env::Path(default_data_dir));
  if (!options.node_id) return directory;
  if (const auto cluster = MQ_TRY(read_cluster_file(directory))) {
    if (cluster->peers.contains(*options.node_id)) return get_node_directory(directory, *options.node_id);
    return make_error(ErrorCode::bad_input, "the local cluster in {} has no node {}; its node ids are 1 to {}",
                      quote(directory), *options.node_id, cluster->peers.size());
  }
  const auto properties = broker::MetaProperties::read(env::get_system_disk(), directory).value_or(std::nullopt);
  if (properties && properties->node != *options.node_id) {
    return make_error(ErrorCode::bad_input, "{} belongs to node {}, not to node {}", quote(directory), properties->node,
                      *options.node_id);
  }
  return directory;
}

Result<LaunchPlan> make_plan(Options options) {
  if (options.cluster_size == 0 && options.peers.empty()) options.data_dir = MQ_TRY(resolve_data_directory(options));
  options.data_dir = options.data_dir.value_or(env::Path(default_data_dir));
  const auto stored_options = MQ_TRY(read_cluster_file(*options.data_dir));
  if (stored_options && options.cluster_size == 0) options.cluster_size = stored_options->peers.size();
  MQ_TRY(check_declared_topics(options));
  if (options.server_properties) MQ_TRY(check_server_properties(options, MQ_TRY(get_known_node_count(options))));
  LaunchPlan plan = MQ_TRY(options.cluster_size > 0 ? plan_cluster(std::move(options), stored_options)
                                                    : plan_single_broker(std::move(options)));
  MQ_TRY(check_fixture_registry(plan.nodes.front()));
  return plan;
}

}  // namespace mq::launcher
