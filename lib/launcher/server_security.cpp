#include "launcher/server_security.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "launcher/server_listeners.h"
#include "launcher/server_property_rules.h"
#include "tools/jaas_config.h"
#include "tools/tls_properties.h"

namespace mq::launcher {
namespace {

using tools::Property;

class ServerSecurityReader {
 public:
  ServerSecurityReader(Options& options, const std::vector<ServerListener>& listeners)
      : options_(options), file_(*options.server_properties), listeners_(listeners) {}

  Result<> read_properties() {
    // A property with a listener prefix overrides the one without, so it is read later.
    for (const auto& [name, property] : file_.properties.entries) {
      if (tools::matches_any_pattern(name, "ssl.* sasl.enabled.mechanisms sasl.jaas.config sasl.oauthbearer.*"))
        MQ_TRY(read_property(property, name, nullptr));
    }
    for (const auto& [name, property] : file_.properties.entries) {
      if (name.starts_with(listener_prefix)) MQ_TRY(read_prefixed_property(property));
    }
    MQ_TRY(set_mechanisms());
    for (const std::string_view name : mechanism_config_names_) MQ_TRY(set_mechanism_config(name));
    return {};
  }

 private:
  static constexpr std::string_view listener_prefix = "listener.name.";

  Result<> read_prefixed_property(const Property& property) {
    MQ_TRY(tools::check_property_name(property));
    const std::string_view suffix = std::string_view(property.name).substr(listener_prefix.size());
    const std::string listener_name = to_upper_case(suffix.substr(0, suffix.find('.')));
    const auto listener = std::ranges::find(listeners_, listener_name, &ServerListener::name);
    if (listener == listeners_.end() || !suffix.contains('.'))
      return property.make_located_error(fmt::format("{} is for a listener that is not in listeners", property.name));
    if (listener->is_controller) return ignore_property(property);
    return read_property(property, suffix.substr(listener_name.size() + 1), &*listener);
  }

  // `name` has no listener prefix, and `listener` is null for a property of all listeners.
  Result<> read_property(const Property& property, std::string_view name, const ServerListener* listener) {
    if (name == "sasl.enabled.mechanisms") {
      mechanisms_[listener] = &property;
      return {};
    }
    if (name.ends_with("sasl.jaas.config")) return read_jaas_config(property);
    for (const ConfigKey& config_key : get_config_keys()) {
      if (!tools::matches_any_pattern(config_key.name, "sasl.oauthbearer.* connections.max.reauth.ms") ||
          (name != config_key.name && name.substr(name.find('.') + 1) != config_key.name))
        continue;
      mechanism_config_names_.insert(config_key.name);
      return ignore_property(property);  // Until set_mechanism_config() applies it.
    }
    if (name.starts_with("ssl.") && !tools::matches_any_pattern(name, "ssl.principal.mapping.rules ssl.allow.*"))
      return read_tls_property(property, name, listener);
    file_.ignored_names.insert(MQ_TRY(classify_as_ignored(property, name)));
    return {};
  }

  Result<> ignore_property(const Property& property) {
    file_.ignored_names.insert(property.name);
    return {};
  }

  Result<> read_tls_property(const Property& property, std::string_view name, const ServerListener* only_listener) {
    MQ_TRY(tools::check_property_name(property));
    const bool is_client_auth = name == "ssl.client.auth";
    const std::string value = is_client_auth ? property.get_lower_case_value() : property.value;
    if (is_client_auth) {
      if (const auto result = validate_config(ConfigScope::broker, name, value); !result)
        return property.make_located_error(result.error().message);
    }
    bool has_tls_listener = false;
    bool is_applied = false;
    for (const ServerListener& listener : listeners_) {
      if (!listener.protocol.tls || listener.is_controller || (only_listener && only_listener != &listener)) continue;
      has_tls_listener = true;
      // Kafka requests certificates on a SASL_SSL listener only if ssl.client.auth has that listener's prefix.
      const bool is_exempt = is_client_auth && !only_listener && listener.protocol.sasl;
      file_.tls_properties[listener.name].set_property(
          {std::string(name), is_exempt ? "none" : value, property.location});
      is_applied |= !is_exempt;
    }
    if (is_applied) return is_client_auth && !only_listener ? options_.set_option(name, value) : Result<>();
    const bool implies_tls = is_client_auth
                                 ? value != "none"
                                 : !value.empty() && tools::matches_any_pattern(name, tools::tls_material_patterns);
    if (!implies_tls) return ignore_property(property);
    if (has_tls_listener) {
      file_.notices.push_back(fmt::format(
          "{}: as in Kafka, a SASL_SSL listener requests certificates only with listener.name.NAME.ssl.client.auth",
          property.location));
      return {};
    }
    return property.make_located_error(fmt::format("{} would have no effect, as {} TLS", property.name,
                                                   only_listener ? "that listener does not use" : "no listener uses"));
  }

  // The options username and password are the broker's own credentials, which the cluster secret replaces.
  Result<> read_jaas_config(const Property& property) {
    if (property.value.empty()) return {};
    if (std::ranges::none_of(listeners_, [](const ServerListener& entry) { return entry.protocol.sasl; }))
      return property.make_located_error(
          fmt::format("{} would have no effect, as no listener uses SASL", property.name));
    const bool is_admin_super_user =
        !file_.properties.find_property("authorizer.class.name") ||
        std::ranges::contains(split_text(file_.properties.find_value("super.users").value_or(""), ';'), "User:admin");
    for (const auto& [option, password] : MQ_TRY(tools::JaasConfig::parse_property(property)).options) {
      if (option.starts_with("ssl.")) {
        return property.make_located_error(fmt::format(
            "cannot honour the ssl.* options of {}: name the issuer's CA in https.ca.location", property.name));
      }
      if (!option.starts_with("user_")) continue;
      if (option != "user_admin" || !is_admin_super_user || password.empty() ||
          (!file_.admin_password.empty() && file_.admin_password != password)) {
        return property.make_located_error(fmt::format(
            "cannot honour {}: the only user of a config file is user_admin, a super user with one password; remove "
            "the other user_ options, and create those users with 'mq user set'",
            property.name));
      }
      file_.admin_password = password;
    }
    return {};
  }

  Result<> set_mechanisms() {
    const Property* selected_property = nullptr;
    const auto get_mechanisms = [](const Property& property) {
      const std::vector<std::string_view> names = split_text(property.value, ',');
      return std::set<std::string_view>(names.begin(), names.end());
    };
    for (const ServerListener& listener : listeners_) {
      if (!listener.protocol.sasl || listener.is_controller) continue;
      const Property* property = mechanisms_.contains(&listener) ? mechanisms_[&listener] : mechanisms_[nullptr];
      if (!property) {
        return make_error(ErrorCode::bad_input,
                          "a SASL listener needs sasl.enabled.mechanisms, because mq lacks Kafka's default, GSSAPI");
      }
      if (selected_property && get_mechanisms(*selected_property) != get_mechanisms(*property)) {
        return property->make_located_error(
            fmt::format("cannot honour {}: all SASL listeners of mq have the same mechanisms", property->name));
      }
      selected_property = property;
    }
    if (!selected_property) {
      if (mechanisms_.empty()) return {};
      const Property& property = *mechanisms_.begin()->second;
      return property.make_located_error(property.name + " would have no effect, as no listener uses SASL");
    }
    return set_located_option(options_, *selected_property, "sasl.enabled.mechanisms",
                              to_upper_case(selected_property->value));
  }

  // Returns the property that sets the config `name` for `mechanism` on `listener`, or null.
  [[nodiscard]] const Property* find_mechanism_property(const ServerListener& listener, std::string_view mechanism,
                                                        std::string_view name) const {
    const std::string prefix = fmt::format("{}{}.", listener_prefix, to_lower_case(listener.name));
    for (const std::string& candidate : {fmt::format("{}{}.{}", prefix, to_lower_case(mechanism), name),
                                         prefix + std::string(name), std::string(name)}) {
      for (const auto& [entry_name, property] : file_.properties.entries) {
        if (to_lower_case(entry_name) == candidate && !property.value.empty()) return &property;
      }
    }
    return nullptr;
  }

  // Kafka sets the config `name` for each listener and mechanism, and mq once.
  Result<> set_mechanism_config(std::string_view name) {
    const LayeredConfig configs{.static_broker = &options_.configs};
    std::set<std::string_view> values;
    const Property* source = nullptr;
    for (const ServerListener& listener : listeners_) {
      if (!listener.protocol.sasl || listener.is_controller) continue;
      for (const std::string_view mechanism : split_text(configs.get<"sasl.enabled.mechanisms">(), ',')) {
        if (name.starts_with("sasl.oauthbearer.") && mechanism != security::oauth_mechanism) continue;
        const Property* property = find_mechanism_property(listener, mechanism, name);
        values.insert(property ? std::string_view(property->value) : LayeredConfig().get_string(name));
        if (!property) continue;
        source = property;
        file_.ignored_names.erase(property->name);
      }
    }
    if (!source) return {};
    if (values.size() == 1) return set_located_option(options_, *source, name, source->value);
    return source->make_located_error(
        fmt::format("cannot honour {}: mq has one {} for all listeners and mechanisms", source->name, name));
  }

  Options& options_;
  ServerProperties& file_;
  const std::vector<ServerListener>& listeners_;
  std::map<const ServerListener*, const Property*> mechanisms_;  // The key null is for all listeners.
  std::set<std::string_view> mechanism_config_names_;
};

}  // namespace

Result<> read_server_security(Options& options, const std::vector<ServerListener>& listeners) {
  MQ_TRY(ServerSecurityReader(options, listeners).read_properties());
  ServerProperties& file = *options.server_properties;
  const bool authenticates = std::ranges::any_of(listeners, [&](const ServerListener& listener) {
    const auto tls = file.tls_properties.find(listener.name);
    return !listener.is_controller &&
           (listener.protocol.sasl ||
            (tls != file.tls_properties.end() && tls->second.find_value("ssl.client.auth").value_or("none") != "none"));
  });
  // Without authentication, no cluster secret protects the metadata quorum.
  for (const ServerListener& listener : listeners) {
    if (authenticates || !listener.is_controller || !listener.protocol.tls) continue;
    const Property* client_auth =
        file.properties.find_property(fmt::format("listener.name.{}.ssl.client.auth", to_lower_case(listener.name)));
    if (!client_auth) client_auth = file.properties.find_property("ssl.client.auth");
    if (!client_auth || client_auth->get_lower_case_value() == "none") continue;
    return client_auth->make_located_error(
        fmt::format("cannot honour {}: mq replicates metadata through the inter-broker listener, and no other listener "
                    "authenticates",
                    client_auth->name));
  }
  if (authenticates && !file.properties.find_property("authorizer.class.name")) {
    file.notices.emplace_back(
        "unlike Kafka without authorizer.class.name, mq denies what no ACL allows, except to super users; see 'mq "
        "acl'");
  }
  return {};
}

}  // namespace mq::launcher
