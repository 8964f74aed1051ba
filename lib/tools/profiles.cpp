#include "tools/profiles.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "base/text.h"
#include "tools/client_security.h"
#include "tools/yaml.h"

namespace mq::tools {
namespace {

Result<std::vector<env::Address>> parse_brokers(std::string_view text, std::string_view source) {
  std::vector<env::Address> addresses;
  for (std::string_view address_text : split_text(text, ',')) {
    // As in Kafka's Java client, a listener name such as SASL_SSL:// is ignored: the profile selects the protocol.
    const std::size_t name_end = address_text.find("://");
    if (name_end != std::string_view::npos && !trim_whitespace(address_text).starts_with("http"))
      address_text.remove_prefix(name_end + 3);
    auto address = env::Address::parse(address_text);
    if (!address) return make_error(ErrorCode::bad_input, "{}: {}", source, address.error().message);
    addresses.push_back(std::move(*address));
  }
  if (addresses.empty()) return make_error(ErrorCode::bad_input, "{} names no broker: write HOST:PORT", source);
  return addresses;
}

// Resolves `text`, which may be absolute, start with ~/, or be relative to the directory of `file`.
std::string resolve_profile_path(const std::string& text, const std::string& file) {
  if (text.empty() || text.starts_with('/')) return text;
  return text.starts_with("~/") ? get_environment_variable("HOME").value_or("") + text.substr(1)
                                : env::get_parent_path(file) + '/' + text;
}

// Resolves the program of `command` like a path of the profile, unless it is a name to look up in $PATH.
std::string resolve_profile_command(const std::string& command, const std::string& file) {
  std::istringstream input(command);
  std::string program;
  if (!(input >> std::quoted(program)) || !program.contains('/')) return command;
  std::ostringstream output;
  output << std::quoted(resolve_profile_path(program, file)) << input.rdbuf();
  return output.str();
}

Result<Profiles::Profile> read_profile(const Yaml& entries, const std::string& file) {
  if (const Yaml* password = entries.find("sasl.password")) {
    return password->make_located_error("a password belongs in sasl.password.file or $MQ_SASL_PASSWORD");
  }
  if (const Yaml* secret = entries.find("sasl.oauthbearer.client.secret")) {
    return secret->make_located_error(
        "a secret belongs in sasl.oauthbearer.client.secret.file or $MQ_OAUTH_CLIENT_SECRET");
  }
  if (const Yaml* password = entries.find("schema.registry.password")) {
    return password->make_located_error(
        "a password belongs in schema.registry.password.file or $MQ_SCHEMA_REGISTRY_PASSWORD");
  }
  MQ_TRY(entries.expect_map({"brokers",
                             "bootstrap.servers",
                             "security.protocol",
                             "sasl.mechanism",
                             "sasl.username",
                             "sasl.password.file",
                             "ssl.ca.location",
                             "ssl.certificate.location",
                             "ssl.key.location",
                             "ssl.key.password.file",
                             "ssl.endpoint.identification.algorithm",
                             "schema.registry.url",
                             "schema.registry.username",
                             "schema.registry.password.file",
                             "schema.registry.ssl.ca.location",
                             "schema.registry.ssl.certificate.location",
                             "schema.registry.ssl.key.location",
                             "schema.registry.ssl.key.password.file",
                             "sasl.oauthbearer.token.endpoint.url",
                             "sasl.oauthbearer.token.command",
                             "sasl.oauthbearer.client.id",
                             "sasl.oauthbearer.client.secret.file",
                             "sasl.oauthbearer.scope",
                             "sasl.oauthbearer.extensions",
                             "https.ca.location"}));
  Profiles::Profile profile{entries.location};
  for (const Yaml& entry : entries.children) {
    std::string text = MQ_TRY(entry.get_joined_text());
    if (entry.name == "sasl.oauthbearer.token.command") {
      if (!entry.children.empty()) return entry.make_located_error("write the command as one string, not as a list");
      text = resolve_profile_command(text, file);
    }
    if (entry.name.contains('.') && entry.name != "bootstrap.servers") {
      const bool is_path = entry.name.ends_with(".file") || entry.name.ends_with(".location");
      if (text.empty() && entry.name == "ssl.endpoint.identification.algorithm")
        return entry.make_located_error("ssl.endpoint.identification.algorithm is https or none");
      (entry.name.starts_with("schema.registry.") ? profile.registry : profile.security)
          .set_property({entry.name, is_path ? resolve_profile_path(text, file) : text, entry.location});
    } else if (!std::exchange(profile.brokers, MQ_TRY(parse_brokers(text, entry.location))).empty()) {
      return entries.make_located_error("a profile needs exactly one 'brokers' entry");
    }
  }
  if (profile.brokers.empty()) return entries.make_located_error("a profile needs exactly one 'brokers' entry");
  return profile;
}

// Returns the security properties of `profile`, in which any sasl.* or ssl.* entry implies its protocol.
Result<Properties> get_profile_security(const Profiles::Profile& profile) {
  Properties properties = profile.security;
  const auto has_prefix = [&](std::string_view prefix) {
    return std::ranges::any_of(properties.entries, [&](const auto& entry) { return entry.first.starts_with(prefix); });
  };
  const bool has_sasl = has_prefix("sasl.");
  const bool has_tls = has_prefix("ssl.");
  if (const Property* property = properties.find_property("security.protocol")) {
    const auto protocol = security::Protocol::parse_protocol(to_upper_case(property->value));
    if (protocol && ((has_sasl && !protocol->sasl) || (has_tls && !protocol->tls))) {
      return property->make_located_error(
          "the profile has sasl or ssl configs that have no effect with its security.protocol");
    }
  } else if (has_sasl || has_tls) {
    properties.set_property({"security.protocol", has_sasl ? "SASL_SSL" : "SSL", profile.location});
  }
  return properties;
}

// Returns the profile `name`, or else the default profile if there is one.
Result<std::optional<Profiles::Profile>> find_profile(std::optional<std::string> name) {
  const Profiles profiles = MQ_TRY(Profiles::load_profiles());
  const std::string error_prefix = name ? "" : profiles.default_location + ": ";
  if (!name) name = profiles.default_name;
  const auto entry = profiles.profiles_by_name.find(name.value_or("default"));
  if (entry != profiles.profiles_by_name.end()) return entry->second;
  if (!name) return std::nullopt;
  std::vector<std::string_view> known_names;
  known_names.reserve(profiles.profiles_by_name.size());
  for (const auto& [known_name, profile] : profiles.profiles_by_name) known_names.push_back(known_name);
  return make_error(ErrorCode::bad_input, "{}there is no profile {} in {}{}", error_prefix, quote(*name), profiles.path,
                    format_suggestion(*name, known_names));
}

}  // namespace

std::optional<std::string> get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

Result<Profiles> Profiles::load_profiles() {
  Profiles profiles{
      get_environment_variable("XDG_CONFIG_HOME").value_or(get_environment_variable("HOME").value_or("") + "/.config") +
      "/mq/config.yaml"};
  if (access(profiles.path.c_str(), F_OK) != 0) return profiles;
  const Yaml file = MQ_TRY(Yaml::load_file(profiles.path));
  MQ_TRY(file.expect_map({"default", "profiles"}));
  if (const Yaml* default_node = file.find("default")) {
    profiles.default_name = MQ_TRY(default_node->get_joined_text());
    profiles.default_location = default_node->location;
  }
  const Yaml* profiles_node = file.find("profiles");
  if (!profiles_node) return profiles;
  MQ_TRY(profiles_node->expect_map());
  for (const Yaml& profile_node : profiles_node->children)
    profiles.profiles_by_name[profile_node.name] = MQ_TRY(read_profile(profile_node, profiles.path));
  return profiles;
}

Result<ClientConfig> resolve_client_config(const std::optional<std::string>& bootstrap_flag,
                                           const std::optional<std::string>& profile, const Properties& properties) {
  ClientConfig config{.properties = properties};
  config.registry = {.client_properties = properties, .is_profile_named = profile.has_value()};
  client::ClusterOptions& options = config.cluster;
  if (bootstrap_flag) {
    options.bootstrap = MQ_TRY(parse_brokers(*bootstrap_flag, "-b"));
  } else if (const Property* servers = properties.find_property("bootstrap.servers")) {
    options.bootstrap = MQ_TRY(parse_brokers(servers->value, servers->location));
  } else if (const auto variable = get_environment_variable("MQ_BROKERS")) {
    options.bootstrap = MQ_TRY(parse_brokers(*variable, "MQ_BROKERS"));
  }

  Properties security_properties;
  std::string location;
  for (const auto& [name, property] : properties.entries) {
    if (!is_client_security_property(name)) continue;
    security_properties.set_property(property);
    location = property.location.substr(0, property.location.rfind(", line "));
  }
  if (profile || (options.bootstrap.empty() && security_properties.entries.empty())) {
    if (const auto selected_profile = MQ_TRY(find_profile(profile))) {
      if (options.bootstrap.empty()) options.bootstrap = selected_profile->brokers;
      if (location.empty()) location = selected_profile->location;
      config.registry.profile_properties = selected_profile->registry;
      security_properties.entries.merge(MQ_TRY(get_profile_security(*selected_profile)).entries);
    }
  }
  if (options.bootstrap.empty()) options.bootstrap = {get_default_broker_address()};
  options.security_config = MQ_TRY(read_client_security(security_properties, location));
  return config;
}

}  // namespace mq::tools
