#include "launcher/oauth_config.h"

#include <algorithm>

#include "base/text.h"
#include "oauth/endpoint.h"
#include "security/oauth_bearer.h"

namespace mq::launcher {
namespace {

constexpr std::string_view jwks_url_name = "sasl.oauthbearer.jwks.endpoint.url";

Result<oauth::KeySet> load_key_set(const oauth::Endpoint& endpoint) {
  Result<oauth::KeySet> keys = endpoint.read_document().and_then(oauth::KeySet::parse);
  if (keys) return keys;
  return make_error(ErrorCode::bad_input, "cannot load the OAuth issuer's keys from {}: {}", endpoint.to_string(),
                    keys.error().message);
}

}  // namespace

Result<std::shared_ptr<oauth::TokenValidator>> create_token_validator(const ConfigValues& static_configs) {
  const LayeredConfig configs{.static_broker = &static_configs};
  if (!std::ranges::contains(split_text(configs.get<"sasl.enabled.mechanisms">(), ','), security::oauth_mechanism)) {
    for (const auto& [name, value] : static_configs) {
      if (name.starts_with("sasl.oauthbearer.") || name == "https.ca.location") {
        return make_error(ErrorCode::bad_input, "{} would have no effect, as sasl.enabled.mechanisms lacks OAUTHBEARER",
                          name);
      }
    }
    return nullptr;
  }
  for (const std::string_view name : std::initializer_list<std::string_view>{
           jwks_url_name, "sasl.oauthbearer.expected.issuer", "sasl.oauthbearer.expected.audience",
           "sasl.oauthbearer.sub.claim.name"}) {
    if (split_text(configs.get_string(name), ',').empty())
      return make_error(ErrorCode::bad_input, "OAUTHBEARER needs {}", name);
  }
  const auto endpoint =
      oauth::Endpoint::parse(configs.get_string(jwks_url_name), std::string(configs.get<"https.ca.location">()),
                             oauth::Endpoint::PlainHttp::loopback_only);
  if (!endpoint) return make_error(ErrorCode::bad_input, "{}: {}", jwks_url_name, endpoint.error().message);
  if (!endpoint->path.empty()) MQ_TRY(load_key_set(*endpoint));

  oauth::ClaimRequirements requirements{
      .issuer = std::string(configs.get<"sasl.oauthbearer.expected.issuer">()),
      .subject_claim = std::string(configs.get<"sasl.oauthbearer.sub.claim.name">()),
      .clock_skew = std::chrono::seconds(configs.get<"sasl.oauthbearer.clock.skew.seconds">())};
  for (const std::string_view audience : split_text(configs.get<"sasl.oauthbearer.expected.audience">(), ','))
    requirements.audiences.emplace_back(audience);
  return std::make_shared<oauth::TokenValidator>(
      std::move(requirements), [endpoint = *endpoint] { return load_key_set(endpoint); },
      configs.get<"sasl.oauthbearer.jwks.endpoint.refresh.ms">());
}

}  // namespace mq::launcher
