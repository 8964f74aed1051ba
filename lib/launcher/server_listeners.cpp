#include "launcher/server_listeners.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "env/listener.h"
#include "launcher/server_security.h"

namespace mq::launcher {
namespace {

using tools::Property;

// Splits the entries of `property`, which are NAME `separator` TEXT, into upper-case names and texts.
Result<std::vector<std::pair<std::string, std::string>>> split_listener_entries(const Property* property,
                                                                                std::string_view separator) {
  std::vector<std::pair<std::string, std::string>> entries;
  if (!property) return entries;
  for (const std::string_view entry : split_text(property->value, ',')) {
    const std::size_t index = entry.find(separator);
    if (index == std::string_view::npos) {
      return property->make_located_error(fmt::format("{}: write {} as NAME{}{}", property->name, quote(entry),
                                                      separator, separator == ":" ? "PROTOCOL" : "HOST:PORT"));
    }
    entries.emplace_back(to_upper_case(trim_whitespace(entry.substr(0, index))),
                         trim_whitespace(entry.substr(index + separator.size())));
  }
  return entries;
}

// Adds listeners and advertised.listeners, if they are missing and other properties imply them.
void add_implied_listeners(tools::Properties& properties) {
  const auto find_first = [&](std::initializer_list<std::string_view> names) -> const Property* {
    for (const std::string_view name : names) {
      if (const Property* property = properties.find_property(name)) return property;
    }
    return nullptr;
  };
  const std::string protocol = to_upper_case(properties.find_value("security.protocol").value_or("PLAINTEXT"));
  const std::string port = properties.find_value("port").value_or("9092");
  std::string host = properties.find_value("host.name").value_or("");
  if (const Property* source = find_first({"advertised.listeners", "advertised.host.name", "advertised.port"});
      source && source->name != "advertised.listeners") {
    properties.set_property(
        {"advertised.listeners",
         fmt::format("{}://{}:{}", protocol, properties.find_value("advertised.host.name").value_or(host),
                     properties.find_value("advertised.port").value_or(port)),
         source->location});
  }
  const Property* source = find_first({"listeners", "host.name", "port", "advertised.listeners"});
  if (!source || source->name == "listeners") return;
  // Kafka listens on all interfaces by default. mq does so only for a broker that advertises a remote address.
  const std::string advertised = properties.find_value("advertised.listeners").value_or("://localhost:");
  if (host.empty() && tools::matches_any_pattern(advertised, "*://localhost:* *://127.*")) host = "127.0.0.1";
  properties.set_property({"listeners", fmt::format("{}://{}:{}", protocol, host, port), source->location});
}

Result<std::vector<ServerListener>> parse_server_listeners(const tools::Properties& properties) {
  const Property* listeners_property = properties.find_property("listeners");
  const Property* map_property = properties.find_property("listener.security.protocol.map");
  const auto protocol_entries = MQ_TRY(split_listener_entries(map_property, ":"));
  const std::map<std::string, std::string> protocol_names(protocol_entries.begin(), protocol_entries.end());
  const std::string controller_names =
      to_upper_case(properties.find_value("controller.listener.names").value_or("") + ',' +
                    properties.find_value("control.plane.listener.name").value_or(""));
  const std::optional<std::string> default_protocol = properties.find_value("security.protocol");
  std::vector<ServerListener> listeners;
  for (auto& [name, address] : MQ_TRY(split_listener_entries(listeners_property, "://"))) {
    const bool is_controller = std::ranges::contains(split_text(controller_names, ','), name);
    const std::string protocol_name = to_upper_case(protocol_names.contains(name) ? protocol_names.at(name)
                                                    : security::Protocol::parse_protocol(name)
                                                        ? name
                                                        : default_protocol.value_or(is_controller ? "PLAINTEXT" : ""));
    const auto protocol = security::Protocol::parse_protocol(protocol_name);
    if (!protocol) {
      return (map_property ? map_property : listeners_property)
          ->make_located_error(fmt::format(
              "listener.security.protocol.map must map {} to PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", quote(name)));
    }
    listeners.push_back({name, address, protocol_name, *protocol, is_controller});
  }
  return listeners;
}

Result<> move_inter_broker_listener_first(std::vector<ServerListener>& listeners, const tools::Properties& properties) {
  const Property* property = properties.find_property("inter.broker.listener.name");
  if (!property) property = properties.find_property("security.inter.broker.protocol");
  const std::string name = to_upper_case(property ? property->value : "PLAINTEXT");
  std::ranges::stable_partition(listeners, [](const ServerListener& entry) { return !entry.is_controller; });
  const auto listener = std::ranges::find(listeners, name, &ServerListener::name);
  if (listener != listeners.end() && !listener->is_controller) {
    std::rotate(listeners.begin(), listener, listener + 1);
  } else if (property && (name != "PLAINTEXT" || !listeners.empty())) {
    return property->make_located_error(
        fmt::format("{} names {}, which is not in listeners", property->name, quote(name)));
  }
  return {};
}

// mq replicates its metadata through the inter-broker listener, so that must be as secure as the controller's.
Result<> check_controller_listeners(const std::vector<ServerListener>& listeners, const Property& source) {
  if (listeners.empty() || listeners.front().is_controller)
    return source.make_located_error("listeners has no listener for clients");
  const bool has_sasl = std::ranges::any_of(
      listeners, [](const ServerListener& entry) { return !entry.is_controller && entry.protocol.sasl; });
  for (const ServerListener& listener : listeners) {
    if (!listener.is_controller ||
        ((!listener.protocol.tls || listeners.front().protocol.tls) && (!listener.protocol.sasl || has_sasl)))
      continue;
    return source.make_located_error(
        fmt::format("cannot honour {} on the listener {}: mq replicates metadata through the inter-broker listener, "
                    "which is {}",
                    listener.protocol_name, quote(listener.name), listeners.front().protocol_name));
  }
  return {};
}

Result<> set_listener_configs(Options& options, const std::vector<ServerListener>& listeners,
                              const tools::Properties& properties) {
  std::vector<std::string> addresses;
  std::vector<std::string> protocols;
  std::vector<std::string> advertised_addresses;
  for (const ServerListener& listener : listeners) {
    if (listener.is_controller) {
      options.server_properties->ignored_names.insert("the listener " + quote(listener.name));
    } else {
      addresses.push_back(listener.name + "://" + listener.address);
      protocols.push_back(listener.name + ':' + listener.protocol_name);
    }
  }
  for (const auto& [name, address] :
       MQ_TRY(split_listener_entries(properties.find_property("advertised.listeners"), "://"))) {
    const auto listener = std::ranges::find(listeners, name, &ServerListener::name);
    if (listener != listeners.end() && listener->is_controller) continue;
    advertised_addresses.push_back(
        fmt::format("{}://{}{}", name, address.starts_with(':') ? env::get_host_name() : "", address));
  }
  MQ_TRY(options.set_option("listeners", fmt::format("{}", fmt::join(addresses, ","))));
  MQ_TRY(options.set_option("listener.security.protocol.map", fmt::format("{}", fmt::join(protocols, ","))));
  return options.set_option("advertised.listeners", fmt::format("{}", fmt::join(advertised_addresses, ",")));
}

}  // namespace

bool is_listener_property(std::string_view name) {
  return tools::matches_any_pattern(
      name,
      "listeners advertised.listeners listener.security.protocol.map inter.broker.listener.name security.protocol "
      "security.inter.broker.protocol port host.name advertised.port advertised.host.name listener.name.* ssl.* "
      "sasl.enabled.mechanisms sasl.jaas.config sasl.oauthbearer.*");
}

Result<> set_located_option(Options& options, const Property& source, std::string_view name, std::string_view value) {
  const Result<> result = options.set_option(name, value);
  return result ? result : source.make_located_error(result.error().message);
}

Result<> read_server_listeners(Options& options) {
  tools::Properties properties = options.server_properties->properties;
  add_implied_listeners(properties);
  std::vector<ServerListener> listeners = MQ_TRY(parse_server_listeners(properties));
  MQ_TRY(move_inter_broker_listener_first(listeners, properties));
  const Property* default_protocol = properties.find_property("security.protocol");
  if (default_protocol)
    MQ_TRY(set_located_option(options, *default_protocol, "security.protocol", to_upper_case(default_protocol->value)));
  const std::string protocol_name = to_upper_case(default_protocol ? default_protocol->value : "PLAINTEXT");
  if (const Property* source = properties.find_property("listeners")) {
    MQ_TRY(check_controller_listeners(listeners, *source));
    MQ_TRY(set_listener_configs(options, listeners, properties));
    if (protocol_name != "PLAINTEXT" &&
        !std::ranges::contains(listeners, protocol_name, &ServerListener::protocol_name))
      return default_protocol->make_located_error("security.protocol would have no effect, as no listener uses it");
  } else {
    // The listener of --listen has no name.
    listeners.push_back(
        {.protocol_name = protocol_name, .protocol = *security::Protocol::parse_protocol(protocol_name)});
  }
  return read_server_security(options, listeners);
}

}  // namespace mq::launcher
