#include "launcher/server_properties.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>

#include "base/json.h"
#include "base/text.h"
#include "launcher/options.h"
#include "launcher/server_listeners.h"
#include "launcher/server_property_rules.h"

namespace mq::launcher {
namespace {

// The data directory of a file that names several, unless --data-dir replaces it. check_server_properties() rejects it.
constexpr std::string_view several_directories = "(several log.dirs)";

const tools::Property* find_log_directories(const tools::Properties& properties) {
  const tools::Property* directories = properties.find_property("log.dirs");
  return directories ? directories : properties.find_property("log.dir");
}

Result<> read_node_identity(Options& options, const tools::Properties& properties) {
  if (const tools::Property* roles = properties.find_property("process.roles");
      roles && !roles->value.contains("broker"))
    return roles->make_located_error("this file is for a dedicated controller; each node of mq is a broker too");
  if (const tools::Property* directories = find_log_directories(properties)) {
    const std::vector<std::string_view> paths = split_text(directories->value, ',');
    MQ_TRY(
        set_located_option(options, *directories, "data-dir", paths.size() == 1 ? paths.front() : several_directories));
  }
  for (const std::string_view name : {"broker.id", "node.id"}) {
    const tools::Property* id = properties.find_property(name);
    if (!id || id->value == "-1") continue;
    const std::optional<NodeId> previous_id = options.node_id;
    MQ_TRY(set_located_option(options, *id, "node-id", id->value));
    if (previous_id && previous_id != options.node_id) return id->make_located_error("node.id and broker.id differ");
  }
  return {};
}

Result<> read_server_property(Options& options, const tools::Property& property) {
  const std::string& name = property.name;
  if (tools::matches_any_pattern(name, "log.dir log.dirs broker.id node.id")) return {};
  if (name == "log.message.timestamp.difference.max.ms") {
    for (const char* config : {"log.message.timestamp.before.max.ms", "log.message.timestamp.after.max.ms"}) {
      if (!options.server_properties->properties.find_property(config))
        MQ_TRY(set_located_option(options, property, config, property.value));
    }
    return {};
  }
  if (name == "cordoned.log.dirs")
    return set_located_option(options, property, name, property.value.empty() ? "" : "*");
  if (is_broker_config(name) || Options::is_option_name(name)) {
    const ConfigKey* config_key = find_config_key(ConfigScope::broker, name);
    const std::string_view help = config_key ? config_key->help : "";
    if ((help == config_keys::no_effect || help == config_keys::no_tiered_storage) && name != "log.flush.interval.ms")
      options.server_properties->ignored_names.insert(name);
    return set_located_option(options, property, name, property.value);
  }
  const std::string entry = MQ_TRY(classify_as_ignored(property, name));
  if (name != "authorizer.class.name") options.server_properties->ignored_names.insert(entry);
  return {};
}

// Kafka does not start with a retention time of 0, with which mq would delete every record.
Result<> check_retention_time(const tools::Properties& properties) {
  for (const std::string_view name : {"log.retention.ms", "log.retention.minutes", "log.retention.hours"}) {
    const tools::Property* retention = properties.find_property(name);
    if (!retention) continue;
    if (parse_integer<std::int64_t>(retention->value) != 0) return {};
    return retention->make_located_error(fmt::format("{}=0 would delete every record; -1 is unlimited", name));
  }
  return {};
}

Result<> check_node_count(const Options& options, int node_count) {
  const tools::Properties& properties = options.server_properties->properties;
  for (const std::string_view name : {"controller.quorum.voters", "controller.quorum.bootstrap.servers"}) {
    const tools::Property* voters = properties.find_property(name);
    if (!voters || node_count > 1 || split_text(voters->value, ',').size() <= 1) continue;
    return voters->make_located_error(fmt::format(
        "{} names several nodes, and this broker would form a cluster of its own; list the inter-broker address of "
        "each broker in --peers ID=HOST:PORT,...",
        name));
  }
  for (const auto& [name, value] : options.configs) {
    const tools::Property* property = properties.find_property(name);
    if (!property || !tools::matches_any_pattern(name, "*.replication.factor *.min.isr min.insync.replicas") ||
        parse_integer<int>(value) <= node_count)
      continue;
    return property->make_located_error(
        fmt::format("cannot honour {}={} on {} of {} brokers; name the brokers in --peers, or use --set {}={}", name,
                    value, node_count, value, name, node_count));
  }
  return {};
}

}  // namespace

bool is_properties_file(std::string_view path, std::string_view text) {
  if (path.ends_with(".properties")) return true;
  if (path.ends_with(".yaml") || path.ends_with(".yml")) return false;
  for (const std::string_view line : split_text(text, '\n')) {
    const std::size_t index = line.find_first_of("=:#!");
    if (index != std::string_view::npos && line[index] != '#' && line[index] != '!') return line[index] == '=';
  }
  return false;
}

Result<> read_server_properties(Options& options, std::string_view text, std::string_view path) {
  const tools::Properties& properties = options.server_properties.emplace().properties =
      MQ_TRY(tools::Properties::parse_text(text, escape_unprintable(path)));
  std::vector<std::string> error_messages;
  const auto record_error = [&](const Result<>& result) {
    if (!result) error_messages.push_back(result.error().message);
  };
  record_error(read_node_identity(options, properties));
  // The entries are sorted by name, so log.retention.ms overrides .minutes, which overrides .hours, as in Kafka.
  for (const auto& [name, property] : properties.entries) {
    if (!is_listener_property(name)) record_error(read_server_property(options, property));
  }
  record_error(check_retention_time(properties));
  record_error(read_server_listeners(options));
  constexpr std::size_t max_error_count = 10;
  if (error_messages.empty()) return {};
  error_messages.resize(std::min(error_messages.size(), max_error_count));
  return make_error(ErrorCode::bad_input, "{}", fmt::join(error_messages, ". "));
}

Result<> check_server_properties(const Options& options, int node_count) {
  const tools::Properties& properties = options.server_properties->properties;
  if (const tools::Property* directories = find_log_directories(properties);
      directories && options.data_dir == several_directories) {
    return directories->make_located_error(
        fmt::format("cannot honour {}: mq has one data directory; choose it with --data-dir", directories->name));
  }
  const LayeredConfig configs{.static_broker = &options.configs};
  // run_with_command() disables syncs in a temporary directory, without setting either of these.
  const bool is_sync_configured = options.overrides.contains("log.sync") || properties.find_property("log.sync");
  if (is_sync_configured && !configs.get<"log.sync">() && configs.get<"log.flush.interval.messages">() != 1) {
    for (const std::string_view name : {"log.flush.interval.messages", "log.flush.interval.ms"}) {
      if (const tools::Property* interval = properties.find_property(name);
          interval && interval->value != config_keys::unlimited)
        return interval->make_located_error(fmt::format("cannot honour {} with log.sync=false", name));
    }
  }
  return node_count > 0 ? check_node_count(options, node_count) : Result<>();
}

}  // namespace mq::launcher
