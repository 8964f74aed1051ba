#include "tools/client_security.h"

#include "base/text.h"
#include "security/scram.h"
#include "tools/jaas_config.h"
#include "tools/oauth_properties.h"
#include "tools/tls_properties.h"

namespace mq::tools {
namespace {

constexpr std::string_view sasl_credential_patterns =
    "sasl.jaas.config sasl.username sasl.password* sasl.oauthbearer.token.*";
constexpr std::string_view supported_sasl_names[] = {"security.protocol", "sasl.mechanism", "sasl.jaas.config",
                                                     "sasl.username",     "sasl.password",  "sasl.password.file"};

constexpr PropertyRule client_security_rules[] = {
    {"sasl.login.callback.handler.class sasl.oauthbearer.jwt.*.class", "org.apache.kafka.common.security.oauthbearer.*",
     "mq loads no Java classes"},
    {"sasl.*.class", "", "mq loads no Java classes"},
    // These apply only to Kerberos, which sasl.mechanism rejects, or to OAUTHBEARER: see read_oauth_properties().
    {"sasl.kerberos.* sasl.oauthbearer.* sasl.login.* enable.sasl.oauthbearer.* https.ca.location https.ca.pem"},
    {"security.providers", "", "mq loads no Java classes"},
    {"enable.ssl.certificate.verification", "true",
     "mq always verifies the certificate chain; put the broker's CA or certificate in ssl.ca.location"},
};

const Property* find_matching_property(const Properties& properties, std::string_view patterns) {
  for (const auto& [name, property] : properties.entries) {
    if (!property.value.empty() && matches_any_pattern(name, patterns)) return &property;
  }
  return nullptr;
}

Result<security::Protocol> read_security_protocol(const Properties& properties) {
  const Property* credentials = find_matching_property(properties, sasl_credential_patterns);
  const Property* tls_material = find_matching_property(properties, tls_material_patterns);
  const Property* property = properties.find_property("security.protocol");
  if (!property) return security::Protocol{.tls = credentials || tls_material, .sasl = credentials != nullptr};
  const auto protocol = security::Protocol::parse_protocol(to_upper_case(property->value));
  if (!protocol) return property->make_located_error("security.protocol is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL");
  const Property* unused_property = !protocol->sasl && credentials ? credentials
                                    : !protocol->tls               ? tls_material
                                                                   : nullptr;
  if (!unused_property) return *protocol;
  return unused_property->make_located_error(
      fmt::format("{} would have no effect with security.protocol={}", unused_property->name, property->value));
}

bool uses_oauth(const Properties& properties) {
  if (const Property* mechanism = properties.find_property("sasl.mechanism"))
    return to_upper_case(mechanism->value) == security::oauth_mechanism;
  if (const Property* property = properties.find_property("sasl.jaas.config")) {
    const Result<JaasConfig> jaas = JaasConfig::parse_property(*property);
    return jaas && jaas->login_module == JaasConfig::LoginModule::oauth;
  }
  return !properties.find_property("sasl.username") && find_matching_property(properties, "sasl.oauthbearer.*");
}

Result<security::ClientSecurityConfig> read_sasl_config(const Properties& properties, std::string_view location) {
  security::ClientSecurityConfig config{.mechanism = "SCRAM-SHA-512"};
  const Property* mechanism = properties.find_property("sasl.mechanism");
  if (mechanism) config.mechanism = to_upper_case(mechanism->value);
  if (mechanism && config.mechanism != security::plain_mechanism && !security::parse_mechanism(config.mechanism))
    return mechanism->make_located_error(
        "sasl.mechanism is SCRAM-SHA-512, SCRAM-SHA-256, PLAIN or OAUTHBEARER: mq has no other");
  Properties credentials = properties;
  if (const Property* property = properties.find_property("sasl.jaas.config")) {
    JaasConfig jaas = MQ_TRY(JaasConfig::parse_property(*property));
    if (!mechanism && jaas.login_module == JaasConfig::LoginModule::plain) config.mechanism = security::plain_mechanism;
    for (const std::string option : {"username", "password"}) {
      // A profile's credentials give way to those of a file, and both to those of a flag.
      const Property* other_property = properties.find_property("sasl." + option);
      if (jaas.options.contains(option) && !(other_property && other_property->is_from_flag))
        credentials.entries["sasl." + option].value = jaas.options[option];
    }
  }
  config.user = credentials.find_value("sasl.username").value_or("");
  config.password = MQ_TRY(read_password_property(credentials, "sasl.password", "MQ_SASL_PASSWORD"));
  if (!config.user.empty() && !config.password.empty()) return config;
  return make_error(ErrorCode::bad_input,
                    "{}: SASL needs sasl.username, and sasl.password.file or $MQ_SASL_PASSWORD; properties can also "
                    "have sasl.password, or both in sasl.jaas.config",
                    location);
}

}  // namespace

bool is_client_security_property(std::string_view name) {
  return matches_any_pattern(name, "security.* ssl.* sasl.* enable.ssl.* enable.sasl.* https.ca.*");
}

Result<security::ClientSecurityConfig> read_client_security(const Properties& properties, std::string_view location) {
  for (const auto& [name, property] : properties.entries) {
    if (is_client_security_property(name) && !name.starts_with("ssl."))
      MQ_TRY(check_security_property(property, supported_sasl_names, client_security_rules));
  }
  const security::Protocol protocol = MQ_TRY(read_security_protocol(properties));
  security::ClientSecurityConfig config;
  if (protocol.sasl) {
    config = MQ_TRY(uses_oauth(properties) ? read_oauth_properties(properties, protocol, location)
                                           : read_sasl_config(properties, location));
  }
  if (!protocol.tls && !find_matching_property(properties, "ssl.*")) return config;
  const TlsConfig tls_config = MQ_TRY(read_tls_properties(properties));
  if (!protocol.tls) return config;
  auto tls = security::Tls::create_for_client(tls_config.files, tls_config.host_name_verification);
  if (!tls) return make_error(ErrorCode::bad_input, "{}: {}", location, tls.error().message);
  MQ_TRY((*tls)->apply_policy(tls_config.policy));
  config.tls = std::move(*tls);
  return config;
}

}  // namespace mq::tools
