#include "tools/registry_config.h"

#include <algorithm>

#include "base/text.h"
#include "tools/profiles.h"
#include "tools/tls_properties.h"

namespace mq::tools {
namespace {

constexpr std::string_view registry_prefix = "schema.registry.";
constexpr std::string_view registry_url_name = "schema.registry.url";

// Returns the properties that apply to the registry, without `registry_prefix`.
Properties extract_registry_properties(const Properties& properties) {
  Properties registry_properties;
  for (auto [name, property] : properties.entries) {
    if (name.starts_with(registry_prefix)) property.name.erase(0, registry_prefix.size());
    if (matches_any_pattern(name, "schema.registry.* basic.auth.* bearer.auth.*"))
      registry_properties.set_property(std::move(property));
  }
  return registry_properties;
}

// Returns USER:PASSWORD, or an empty string if `properties` name no user.
Result<std::string> read_user_info(const Properties& properties, const std::string& broker_user_info) {
  for (const auto& [name, property] : properties.entries) {
    if (name.starts_with("bearer.auth.") && !property.value.empty())
      return property.make_located_error("mq authenticates to a schema registry only with HTTP Basic or TLS");
  }
  const Property* source = properties.find_property("basic.auth.credentials.source");
  if (source && source->get_lower_case_value() == "sasl_inherit") return broker_user_info;
  const Property* user = properties.find_property("username");
  if (!user) return properties.find_value("basic.auth.user.info").value_or("");
  const std::string password = MQ_TRY(read_password_property(properties, "password", "MQ_SCHEMA_REGISTRY_PASSWORD"));
  if (!password.empty()) return user->value + ':' + password;
  return user->make_located_error(
      "schema.registry.username needs schema.registry.password.file or $MQ_SCHEMA_REGISTRY_PASSWORD");
}

Result<std::shared_ptr<const security::Tls>> create_registry_tls(const Properties& properties) {
  const TlsConfig config = MQ_TRY(read_tls_properties(properties));
  auto tls = security::Tls::create_for_client(config.files, config.host_name_verification);
  if (!tls) return make_error(ErrorCode::bad_input, "schema.registry.ssl: {}", tls.error().message);
  MQ_TRY((*tls)->apply_policy(config.policy));
  return tls;
}

Result<RegistryEndpoint> make_endpoint(http::Url url, const Properties& properties,
                                       const client::ClusterOptions& cluster) {
  const bool is_loopback = http::is_loopback_name(url.address.host);
  const bool is_broker_host = std::ranges::any_of(cluster.bootstrap, [&](const env::Address& broker) {
    return broker.host == url.address.host || (is_loopback && http::is_loopback_name(broker.host));
  });
  const security::ClientSecurityConfig& security = cluster.security_config;
  const std::string broker_user_info = security.user.empty() ? "" : security.user + ':' + security.password;
  if (url.user_info.empty()) url.user_info = MQ_TRY(read_user_info(properties, broker_user_info));
  const bool inherits_credentials = url.user_info.empty() && is_broker_host && (url.is_https || is_loopback);
  if (inherits_credentials) url.user_info = broker_user_info;
  const auto token_source = inherits_credentials ? security.token_source : nullptr;
  while (url.target.ends_with('/')) url.target.pop_back();
  if (!url.is_https) return RegistryEndpoint{std::move(url), nullptr, token_source};
  const bool has_own_tls =
      std::ranges::any_of(properties.entries, [](const auto& entry) { return entry.first.starts_with("ssl."); });
  if (!has_own_tls && is_broker_host && security.tls)
    return RegistryEndpoint{std::move(url), security.tls, token_source};
  return RegistryEndpoint{std::move(url), MQ_TRY(create_registry_tls(properties)), token_source};
}

}  // namespace

Result<RegistryEndpoints> RegistryConfig::resolve_endpoints(const client::ClusterOptions& cluster) const {
  std::optional<Property> urls;
  if (url_flag) {
    urls = Property{.value = *url_flag, .location = "--schema-registry-url"};
  } else if (const Property* property = client_properties.find_property(registry_url_name)) {
    urls = *property;
  } else if (const auto variable = get_environment_variable("MQ_SCHEMA_REGISTRY_URL")) {
    urls = Property{.value = *variable, .location = "MQ_SCHEMA_REGISTRY_URL"};
  }
  Properties properties = extract_registry_properties(client_properties);
  const Property* profile_urls = profile_properties.find_property(registry_url_name);
  const bool is_other_registry = urls && !url_flag && profile_urls && profile_urls->value != urls->value;
  if (!urls || (is_profile_named && !is_other_registry))
    properties.entries.merge(extract_registry_properties(profile_properties).entries);
  if (!urls && profile_urls) urls = *profile_urls;
  // The ids of another cluster's records would select the wrong schemas in the local registry.
  if (!urls && cluster.bootstrap != std::vector{get_default_broker_address()}) {
    return make_error(ErrorCode::bad_input,
                      "no schema registry is configured for these brokers: give --schema-registry-url, "
                      "$MQ_SCHEMA_REGISTRY_URL, or schema.registry.url in the profile");
  }
  if (!urls) urls = Property{.value = "http://127.0.0.1:8081"};

  RegistryEndpoints endpoints;
  for (const std::string_view text : split_text(urls->value, ',')) {
    Result<http::Url> url = http::Url::parse(text);
    if (!url) return urls->make_located_error(url.error().message);
    endpoints.push_back(MQ_TRY(make_endpoint(std::move(*url), properties, cluster)));
  }
  if (endpoints.empty()) return urls->make_located_error("expected a URL like http://HOST:PORT");
  return endpoints;
}

}  // namespace mq::tools
