#include "tools/oauth_properties.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "oauth/token_command.h"
#include "oauth/token_endpoint.h"
#include "tools/jaas_config.h"
#include "tools/tls_properties.h"

namespace mq::tools {
namespace {

constexpr std::string_view supported_oauth_names[] = {
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.client.secret.file",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.token.command",
    "sasl.oauthbearer.token.endpoint.url",
};

constexpr std::string_view only_client_credentials =
    "mq has only the client credentials grant with a secret; see sasl.oauthbearer.token.command";

constexpr PropertyRule oauth_rules[] = {
    {"sasl.oauthbearer.grant.type", "client_credentials", only_client_credentials},
    {"sasl.oauthbearer.assertion.*file sasl.oauthbearer.assertion.private.key.*", "", only_client_credentials},
    {"sasl.oauthbearer.metadata.authentication.type", "none", only_client_credentials},
    {"sasl.oauthbearer.jwt.retriever.class", "*.defaultjwtretriever *.clientcredentialsjwtretriever *.filejwtretriever",
     only_client_credentials},
    {"enable.sasl.oauthbearer.unsecure.jwt", "false", "mq creates no unsigned tokens"},
    // These apply to a broker, or to what the rules above reject.
    {"sasl.oauthbearer.method sasl.oauthbearer.config sasl.oauthbearer.assertion.* sasl.oauthbearer.*.claim.name "
     "sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.expected.* sasl.oauthbearer.jwks.* "
     "sasl.oauthbearer.jwt.validator.class"},
};

// Maps Java's properties and JAAS options to librdkafka's names.
constexpr std::pair<std::string_view, std::string_view> oauth_aliases[] = {
    {"sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"},
    {"sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"},
};
constexpr std::pair<std::string_view, std::string_view> oauth_jaas_options[] = {
    {"clientId", "sasl.oauthbearer.client.id"},
    {"clientSecret", "sasl.oauthbearer.client.secret"},
    {"scope", "sasl.oauthbearer.scope"},
};

class OAuthPropertyReader {
 public:
  OAuthPropertyReader(Properties properties, security::Protocol protocol, std::string_view location)
      : properties_(std::move(properties)), protocol_(protocol), location_(location) {}

  Result<security::ClientSecurityConfig> read_config() {
    for (const auto& [alias, name] : oauth_aliases) {
      if (const Property* property = properties_.find_property(alias))
        properties_.set_property({std::string(name), property->value, property->location});
    }
    if (const Property* jaas = properties_.find_property("sasl.jaas.config")) MQ_TRY(read_jaas_options(*jaas));
    if (const Property* property = properties_.find_property("sasl.oauthbearer.extensions")) {
      for (const std::string_view pair : split_text(property->value, ',')) {
        const std::string_view name = pair.substr(0, pair.find('='));
        MQ_TRY(add_extension(*property, name, pair.substr(std::min(name.size() + 1, pair.size()))));
      }
    }
    oauth::TokenRetriever retrieve_token = MQ_TRY(make_retriever());
    return security::ClientSecurityConfig{
        .mechanism = std::string(security::oauth_mechanism),
        .token_source = std::make_shared<oauth::TokenCache>(env::get_system_clock(), std::move(retrieve_token)),
        .extensions = extensions_};
  }

 private:
  // As in Kafka, a property overrides the JAAS option with the same meaning.
  Result<> read_jaas_options(const Property& property) {
    const JaasConfig jaas = MQ_TRY(JaasConfig::parse_property(property));
    if (jaas.login_module != JaasConfig::LoginModule::oauth)
      return property.make_located_error("OAUTHBEARER needs OAuthBearerLoginModule in sasl.jaas.config");
    constexpr std::string_view extension_prefix = "extension_";
    for (const auto& [option, value] : jaas.options) {
      if (option.starts_with("ssl.")) issuer_tls_properties_.set_property({option, value, property.location});
      if (option.starts_with(extension_prefix))
        MQ_TRY(add_extension(property, std::string_view(option).substr(extension_prefix.size()), value));
      for (const auto& [known_option, name] : oauth_jaas_options) {
        if (option == known_option && !properties_.find_property(name))
          properties_.set_property({std::string(name), value, property.location});
      }
    }
    return {};
  }

  Result<> add_extension(const Property& source, std::string_view name, std::string_view value) {
    if (value.empty() || !security::is_valid_sasl_extension(name, value)) {
      return source.make_located_error(fmt::format(
          "{}: an extension needs a name of letters, other than 'auth', and a printable ASCII value", source.name));
    }
    extensions_[std::string(name)] = value;
    return {};
  }

  Result<oauth::TokenRetriever> make_retriever() {
    const Property* command = properties_.find_property("sasl.oauthbearer.token.command");
    const Property* url = properties_.find_property("sasl.oauthbearer.token.endpoint.url");
    if (!command == !url) {
      return make_error(ErrorCode::bad_input,
                        "{}: OAUTHBEARER needs either sasl.oauthbearer.token.endpoint.url or "
                        "sasl.oauthbearer.token.command",
                        location_);
    }
    if (url) return make_endpoint_retriever(*url);
    const auto arguments = oauth::parse_command_line(command->value);
    if (!arguments) return command->make_located_error(command->name + ": " + arguments.error().message);
    return [arguments = *arguments] { return oauth::run_token_command(arguments); };
  }

  Result<oauth::TokenRetriever> make_endpoint_retriever(const Property& url) {
    for (const std::string name : {"ca.location", "ca.pem"}) {
      if (const Property* property = properties_.find_property("https." + name))
        issuer_tls_properties_.set_property({"ssl." + name, property->value, property->location});
    }
    const security::TlsFiles files = MQ_TRY(read_tls_properties(issuer_tls_properties_)).files;
    if (!files.certificate.empty())
      return url.make_located_error("mq presents no client certificate to an OAuth issuer");
    // Over SASL_PLAINTEXT the token is not encrypted either.
    using enum oauth::Endpoint::PlainHttp;
    const auto endpoint = oauth::Endpoint::parse(url.value, files.authorities, protocol_.tls ? loopback_only : allowed);
    if (!endpoint) return url.make_located_error(url.name + ": " + endpoint.error().message);
    oauth::ClientCredentials credentials;
    if (endpoint->path.empty()) credentials = MQ_TRY(read_credentials());
    return [endpoint = *endpoint, credentials] { return oauth::request_token(endpoint, credentials); };
  }

  Result<oauth::ClientCredentials> read_credentials() const {
    std::string id = properties_.find_value("sasl.oauthbearer.client.id").value_or("");
    std::string secret =
        MQ_TRY(read_password_property(properties_, "sasl.oauthbearer.client.secret", "MQ_OAUTH_CLIENT_SECRET"));
    if (id.empty() || secret.empty()) {
      return make_error(
          ErrorCode::bad_input,
          "{}: the token endpoint needs sasl.oauthbearer.client.id, and sasl.oauthbearer.client.secret.file "
          "or $MQ_OAUTH_CLIENT_SECRET; properties can also have sasl.oauthbearer.client.secret, or "
          "clientId and clientSecret in sasl.jaas.config",
          location_);
    }
    if (to_lower_case(properties_.find_value("sasl.oauthbearer.header.urlencode").value_or("")) == "true") {
      id = http::encode_url_component(id);
      secret = http::encode_url_component(secret);
    }
    return oauth::ClientCredentials{id, secret, properties_.find_value("sasl.oauthbearer.scope").value_or("")};
  }

  Properties properties_;
  security::Protocol protocol_;
  std::string_view location_;
  Properties issuer_tls_properties_;
  security::SaslExtensions extensions_;
};

}  // namespace

Result<security::ClientSecurityConfig> read_oauth_properties(const Properties& properties, security::Protocol protocol,
                                                             std::string_view location) {
  for (const auto& [name, property] : properties.entries) {
    if (matches_any_pattern(name, "sasl.oauthbearer.* enable.sasl.oauthbearer.*"))
      MQ_TRY(check_security_property(property, supported_oauth_names, oauth_rules));
  }
  return OAuthPropertyReader(properties, protocol, location).read_config();
}

}  // namespace mq::tools
