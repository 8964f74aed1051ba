#include "launcher/listener_config.h"

#include <algorithm>

#include "base/text.h"
#include "launcher/oauth_config.h"
#include "security/secret.h"

namespace mq::launcher {
namespace {

constexpr std::size_t min_cluster_secret_length = 16;

// Parses Kafka's NAME://HOST:PORT,... An empty host means all interfaces.
Result<std::vector<std::pair<std::string, env::Address>>> parse_listeners(const LayeredConfig& configs,
                                                                          std::string_view config_name) {
  std::vector<std::pair<std::string, env::Address>> listeners;
  for (const std::string_view entry : split_text(configs.get_string(config_name), ',')) {
    const std::size_t separator_index = entry.find("://");
    const std::string name = to_upper_case(entry.substr(0, separator_index));
    if (separator_index == std::string_view::npos || name.empty() ||
        std::ranges::count(listeners, name, [](const auto& entry) { return entry.first; }) > 0) {
      return make_error(ErrorCode::bad_input, "{}: write {} as NAME://HOST:PORT, with a name of its own", config_name,
                        quote(entry));
    }
    const std::string_view host_and_port = entry.substr(separator_index + 3);
    const auto address =
        env::Address::parse(fmt::format("{}{}", host_and_port.starts_with(':') ? "0.0.0.0" : "", host_and_port));
    if (!address) return make_error(ErrorCode::bad_input, "{}: {}", config_name, address.error().message);
    listeners.emplace_back(name, *address);
  }
  return listeners;
}

Result<ListenerSpec*> find_listener(std::vector<ListenerSpec>& listeners, std::string_view name,
                                    std::string_view config_name) {
  const auto listener = std::ranges::find(listeners, to_upper_case(name), &ListenerSpec::name);
  if (listener != listeners.end()) return &*listener;
  return make_error(ErrorCode::bad_input, "{} names {}, which is not in the config listeners", config_name,
                    quote(name));
}

// Flags and variables override the listener's properties in server.properties, which override the remaining configs.
tools::Properties collect_tls_properties(const Options& options, const std::string& listener_name) {
  tools::Properties properties;
  if (options.server_properties && options.server_properties->tls_properties.contains(listener_name))
    properties = options.server_properties->tls_properties.at(listener_name);
  for (const auto& [name, value] : options.configs) {
    if (name.starts_with("ssl.") && (options.overrides.contains(name) || !properties.entries.contains(name)))
      properties.set_property({name, value, name});
  }
  return properties;
}

// --listen adds a listener, which brokers then use instead of the inter-broker listener of server.properties.
Result<> check_inter_broker_listener(const std::vector<ListenerSpec>& listeners) {
  if (listeners.size() < 2 || !listeners.front().name.empty()) return {};
  const ListenerSpec& added_listener = listeners[0];
  const ListenerSpec& file_listener = listeners[1];
  if ((added_listener.protocol.tls || !file_listener.protocol.tls) &&
      (added_listener.requires_authentication() || !file_listener.requires_authentication()))
    return {};
  return make_error(ErrorCode::bad_input,
                    "--listen would add an inter-broker listener with less security than {}; change the address in "
                    "listeners instead",
                    quote(file_listener.name));
}

Result<CertificateReloader> set_up_tls(broker::Config& config, const std::vector<ListenerSpec>& listeners) {
  CertificateReloader reloader;
  for (const ListenerSpec& listener : listeners) {
    broker::ListenerConfig& listener_config = config.listeners.emplace_back(listener.name);
    listener_config.sasl = listener.protocol.sasl;
    if (!listener.protocol.tls) continue;
    tools::Properties properties = listener.tls_properties;
    properties.entries.erase("ssl.client.auth");  // It is not among the properties that clients have too.
    const CertificateReloader::Contexts contexts = MQ_TRY(reloader.add_listener(
        {listener.name, properties, listener.get_client_auth(), &listener == &listeners.front()}));
    listener_config.tls = contexts.server;
    if (contexts.client) config.security.peer_security.tls = contexts.client;
  }
  return reloader;
}

// Rejects security configs that have no effect, since the operator would assume that the broker is secured.
Result<> check_security_configs_apply(const broker::Config& config) {
  const bool has_tls = std::ranges::any_of(config.listeners, [](const auto& entry) { return entry.tls != nullptr; });
  for (const auto& [name, value] : config.static_configs) {
    const bool is_user_config = name.starts_with("sasl.") || name.starts_with("admin.") || name == "super.users";
    if ((name.starts_with("ssl.") && !has_tls) || (is_user_config && !config.security.is_enabled)) {
      return make_error(ErrorCode::bad_input, "{} would have no effect, as no listener {}: check security.protocol",
                        name, is_user_config ? "authenticates" : "uses TLS");
    }
  }
  for (const std::string_view user :
       split_text(LayeredConfig{.static_broker = &config.static_configs}.get<"super.users">(), ';')) {
    if (!user.starts_with("User:"))
      return make_error(ErrorCode::bad_input, "super.users: write {} as User:NAME", quote(user));
  }
  return {};
}

}  // namespace

Result<std::vector<ListenerSpec>> parse_listener_specs(const Options& options) {
  const LayeredConfig configs{.static_broker = &options.configs};
  const security::Protocol default_protocol = *security::Protocol::parse_protocol(configs.get<"security.protocol">());
  const auto named_listeners = MQ_TRY(parse_listeners(configs, "listeners"));
  std::vector<ListenerSpec> listeners;
  if (options.listen || named_listeners.empty())
    listeners.push_back({.listen = options.listen, .protocol = default_protocol});
  for (const auto& [name, address] : named_listeners) {
    listeners.push_back(
        {name, address, std::nullopt, security::Protocol::parse_protocol(name).value_or(default_protocol)});
  }
  for (const auto& [name, address] : MQ_TRY(parse_listeners(configs, "advertised.listeners"))) {
    MQ_TRY(find_listener(listeners, name, "advertised.listeners"))->advertised_address = address;
  }
  for (const std::string_view entry : split_text(configs.get<"listener.security.protocol.map">(), ',')) {
    const std::vector<std::string_view> parts = split_text(entry, ':');
    const auto protocol = parts.size() == 2 ? security::Protocol::parse_protocol(parts[1]) : std::nullopt;
    if (!protocol) {
      return make_error(ErrorCode::bad_input,
                        "listener.security.protocol.map: write {} as NAME:PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
                        quote(entry));
    }
    MQ_TRY(find_listener(listeners, parts[0], "listener.security.protocol.map"))->protocol = *protocol;
  }
  if (options.advertised_address) listeners.front().advertised_address = options.advertised_address;
  for (ListenerSpec& listener : listeners) listener.tls_properties = collect_tls_properties(options, listener.name);
  return listeners;
}

security::ClientCertificates ListenerSpec::get_client_auth() const {
  using enum security::ClientCertificates;
  const std::optional<std::string> value = protocol.tls ? tls_properties.find_value("ssl.client.auth") : std::nullopt;
  return value == "required" ? required : value == "requested" ? requested : none;
}

bool ListenerSpec::requires_authentication() const {
  return protocol.sasl || get_client_auth() == security::ClientCertificates::required;
}

void set_cluster_secret(broker::Security& security_config, const std::string& secret) {
  security_config.broker = security::Credential::from_password(security::Hash::sha256, secret);
  security_config.peer_security = {security_config.peer_security.tls, std::string(security::broker_mechanism), "broker",
                                   secret};
}

Result<CertificateReloader> configure_security(broker::Config& config, const std::vector<ListenerSpec>& listeners,
                                               const Options& options) {
  const LayeredConfig configs{.static_broker = &config.static_configs};
  broker::Security& security_config = config.security;
  config.listeners.clear();
  if (options.server_properties) MQ_TRY(check_inter_broker_listener(listeners));
  CertificateReloader reloader = MQ_TRY(set_up_tls(config, listeners));
  security_config.is_enabled = std::ranges::any_of(listeners, [](const ListenerSpec& entry) {
    return entry.protocol.sasl || entry.get_client_auth() != security::ClientCertificates::none;
  });
  const std::optional<ServerProperties>& file = options.server_properties;
  if (const tools::Property* authorizer = file ? file->properties.find_property("authorizer.class.name") : nullptr;
      authorizer && !security_config.is_enabled) {
    return authorizer->make_located_error(
        "cannot honour authorizer.class.name: mq enforces ACLs only if a listener authenticates");
  }
  MQ_TRY(check_security_configs_apply(config));
  security_config.token_validator = MQ_TRY(create_token_validator(config.static_configs));

  const auto secret = MQ_TRY(security::find_secret("MQ_CLUSTER_SECRET", configs.get<"cluster.secret.file">()));
  if (secret ? secret->size() < min_cluster_secret_length : security_config.is_enabled && config.peers.size() > 1) {
    return make_error(ErrorCode::bad_input,
                      "brokers authenticate each other with a secret of at least {} characters: make one with 'openssl "
                      "rand -hex 32', and give it to each in cluster.secret.file or $MQ_CLUSTER_SECRET",
                      min_cluster_secret_length);
  }
  if (secret) set_cluster_secret(security_config, *secret);
  if (!security_config.is_enabled) return reloader;

  auto password = MQ_TRY(security::find_secret("MQ_ADMIN_PASSWORD", configs.get<"admin.password.file">()));
  if (!password && file && !file->admin_password.empty()) password = file->admin_password;
  if (!password && configs.get<"super.users">().empty()) {
    return make_error(ErrorCode::bad_input,
                      "no user could create ACLs: give the user admin a password in admin.password.file or "
                      "$MQ_ADMIN_PASSWORD, or add a principal to super.users");
  }
  for (const security::Hash hash : security::all_hashes) {
    if (password) security_config.admin_credentials.push_back(security::Credential::from_password(hash, *password));
  }
  return reloader;
}

}  // namespace mq::launcher
