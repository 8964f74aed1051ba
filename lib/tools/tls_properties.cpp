#include "tools/tls_properties.h"

#include <algorithm>

#include "base/text.h"
#include "security/key_store.h"
#include "security/secret.h"

namespace mq::tools {
namespace {

constexpr std::string_view supported_tls_names[] = {
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.cipher.suites",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.key.password.file",
    "ssl.key.pem",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
};

constexpr PropertyRule tls_rules[] = {
    {"ssl.keystore.type ssl.truststore.type", "jks jceks pkcs12 pem", "mq reads PKCS#12 and PEM stores"},
    {"ssl.protocol", "tls tlsv1.2 tlsv1.3 ssl", "mq has TLSv1.2 and TLSv1.3"},
    {"ssl.keymanager.algorithm ssl.trustmanager.algorithm", "sunx509 newsunx509 pkix",
     "mq validates certificates with OpenSSL"},
    {"ssl.secure.random.implementation", "sha1prng nativeprng* drbg", "mq uses OpenSSL's random number generator"},
    {"ssl.provider ssl.providers ssl.engine.*", "default sunjsse dynamic", "mq uses OpenSSL's default provider"},
    {"ssl.ca.certificate.stores", "root", "name a PEM file in ssl.ca.location"},
    {"ssl.crl.location", "", "mq does not check certificate revocation lists"},
    {"ssl.curves.list ssl.sigalgs.list", "", "mq uses the groups and signature algorithms of openssl.cnf"},
};

// Returns a path or PEM text from whichever of `names` is set, or an empty string.
Result<std::string> read_tls_material(const Properties& properties, std::initializer_list<std::string_view> names) {
  const Property* source = nullptr;
  for (const std::string_view name : names) {
    const Property* property = properties.find_property(name);
    if (property && source)
      return property->make_located_error(fmt::format("{} and {} cannot be used together", source->name, name));
    if (property) source = property;
  }
  if (!source) return "";
  const bool is_key_store = source->name == "ssl.keystore.location";
  Result<std::string> material = source->value;
  if (!source->name.ends_with(".location") || source->value.contains(security::pem_prefix)) {
    material = security::normalize_pem(source->value);
  } else if (is_key_store || source->name == "ssl.truststore.location") {
    material = security::read_store(
        source->value,
        properties.find_value(is_key_store ? "ssl.keystore.password" : "ssl.truststore.password").value_or(""),
        is_key_store ? security::StoreType::key_store : security::StoreType::trust_store);
  }
  if (material) return material;
  return source->make_located_error(fmt::format("{}: {}", source->name, material.error().message));
}

Result<security::TlsPolicy> read_tls_policy(const Properties& properties) {
  security::TlsPolicy policy;
  if (const Property* protocols = properties.find_property("ssl.enabled.protocols")) {
    const std::string text = protocols->get_lower_case_value();
    policy.allows_tls_1_2 = std::ranges::contains(split_text(text, ','), "tlsv1.2");
    policy.allows_tls_1_3 = std::ranges::contains(split_text(text, ','), "tlsv1.3");
    if (!policy.allows_tls_1_2 && !policy.allows_tls_1_3)
      return protocols->make_located_error("cannot honour ssl.enabled.protocols: mq has TLSv1.2 and TLSv1.3");
  }
  std::string suites = properties.find_value("ssl.cipher.suites").value_or("");
  std::ranges::replace(suites, ':', ',');
  for (const std::string_view suite : split_text(suites, ',')) policy.cipher_suites.emplace_back(suite);
  return policy;
}

}  // namespace

Result<std::string> read_password_property(const Properties& properties, const std::string& name,
                                           const char* variable) {
  if (auto password = properties.find_value(name)) return std::move(*password);
  const Property* file = properties.find_property(name + ".file");
  const auto password = security::find_secret(variable, file ? file->value : "");
  if (!password) return file ? file->make_located_error(password.error().message) : make_error(password.error());
  return password->value_or("");
}

Result<TlsConfig> read_tls_properties(const Properties& properties) {
  for (const auto& [name, property] : properties.entries) {
    if (name.starts_with("ssl.")) MQ_TRY(check_security_property(property, supported_tls_names, tls_rules));
  }
  TlsConfig config{.policy = MQ_TRY(read_tls_policy(properties))};
  if (const auto entry = properties.entries.find("ssl.endpoint.identification.algorithm");
      entry != properties.entries.end()) {
    const std::string algorithm = entry->second.get_lower_case_value();
    if (!algorithm.empty() && algorithm != "none" && algorithm != "https")
      return entry->second.make_located_error("ssl.endpoint.identification.algorithm is https or none");
    if (algorithm != "https") config.host_name_verification = security::HostNameVerification::unchecked;
  }
  security::TlsFiles& files = config.files;
  files.authorities = MQ_TRY(read_tls_material(
      properties, {"ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"}));
  if (files.authorities == "probe") files.authorities.clear();  // librdkafka's name for the system's CAs.
  files.certificate = MQ_TRY(read_tls_material(properties, {"ssl.keystore.location", "ssl.keystore.certificate.chain",
                                                            "ssl.certificate.location", "ssl.certificate.pem"}));
  files.key = MQ_TRY(read_tls_material(properties, {"ssl.keystore.key", "ssl.key.location", "ssl.key.pem"}));
  files.key_password = MQ_TRY(read_password_property(properties, "ssl.key.password", "MQ_SSL_KEY_PASSWORD"));
  if (!files.key.empty() && files.certificate.empty()) {
    return make_error(ErrorCode::bad_input,
                      "a private key needs its certificate, in ssl.keystore.certificate.chain or "
                      "ssl.certificate.location");
  }
  return config;
}

}  // namespace mq::tools
