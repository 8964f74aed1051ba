#include "oauth/jwt.h"

#include <algorithm>
#include <array>

#include "base/base64.h"
#include "base/text.h"
#include "oauth/json_object.h"

namespace mq::oauth {
namespace {

using enum security::PublicKey::Scheme;

constexpr Algorithm algorithms[] = {
    {"RS256", "RSA", rsa_pkcs1, "SHA256"},  {"RS384", "RSA", rsa_pkcs1, "SHA384"},
    {"RS512", "RSA", rsa_pkcs1, "SHA512"},  {"PS256", "RSA", rsa_pss, "SHA256"},
    {"PS384", "RSA", rsa_pss, "SHA384"},    {"PS512", "RSA", rsa_pss, "SHA512"},
    {"ES256", "P-256", ecdsa, "SHA256"},    {"ES384", "P-384", ecdsa, "SHA384"},
    {"ES512", "P-521", ecdsa, "SHA512"},    {"EdDSA", "", eddsa, nullptr},
    {"Ed25519", "Ed25519", eddsa, nullptr}, {"Ed448", "Ed448", eddsa, nullptr},
};

std::unexpected<Error> make_token_error(std::string_view cause) {
  return make_error(ErrorCode::sasl_authentication_failed, "invalid token: {}", cause);
}

// Returns the header, the payload and the signature.
std::optional<std::array<std::string, 3>> decode_token_parts(std::string_view token) {
  if (token.size() > max_token_size || std::ranges::count(token, '.') != 2) return std::nullopt;
  std::array<std::string, 3> parts;
  for (std::string& part : parts) {
    const std::string_view encoding = token.substr(0, token.find('.'));
    std::optional<std::string> bytes = from_base64(encoding);
    if (!bytes) return std::nullopt;
    part = std::move(*bytes);
    token.remove_prefix(std::min(encoding.size() + 1, token.size()));
  }
  return parts;
}

std::optional<Timestamp> find_time_claim(const boost::json::object& claims, std::string_view name) {
  return find_number(claims, name).transform(convert_seconds_to_millis);
}

}  // namespace

std::int64_t convert_seconds_to_millis(double seconds) {
  constexpr double max_seconds = 1e12;
  return static_cast<std::int64_t>(std::clamp(seconds, -max_seconds, max_seconds) * 1000);
}

Result<Jwt> Jwt::parse(std::string_view token) {
  auto parts = decode_token_parts(token);
  const auto header = parse_json_object(parts ? parts->front() : "");
  if (!header) return make_token_error("it is not a JWT with a header, a payload and a signature");
  const std::string_view name = find_string(*header, "alg").value_or("");
  if (to_lower_case(name) == "none" || parts->back().empty()) return make_token_error("it is unsigned");
  const Algorithm* const algorithm = std::ranges::find(algorithms, name, &Algorithm::name);
  if (algorithm == std::end(algorithms))
    return make_token_error("its algorithm is not one of RS256 to RS512, PS256 to PS512, ES256 to ES512 and EdDSA");
  if (header->contains("crit")) return make_token_error("its header has critical extensions (crit)");
  return Jwt{algorithm, std::optional<std::string>(find_string(*header, "kid")),
             std::string(token.substr(0, token.rfind('.'))), std::move((*parts)[1]), std::move(parts->back())};
}

Result<TokenIdentity> Jwt::check_claims(const ClaimRequirements& requirements, Timestamp now) const {
  const auto claims = parse_json_object(payload);
  if (!claims) return make_token_error("its payload is not a JSON object");
  if (const auto issuer = find_string(*claims, "iss"); issuer != requirements.issuer) {
    return make_token_error(fmt::format("its issuer is {}, but sasl.oauthbearer.expected.issuer is {}",
                                        issuer ? quote(*issuer) : "missing", quote(requirements.issuer)));
  }
  const auto is_audience = [&](const std::string& audience) { return contains_string(*claims, "aud", audience); };
  if (std::ranges::none_of(requirements.audiences, is_audience))
    return make_token_error("its audience is not in sasl.oauthbearer.expected.audience");
  const std::optional<Timestamp> expiry_time = find_time_claim(*claims, "exp");
  const std::optional<Timestamp> start_time = find_time_claim(*claims, "nbf");
  if (!expiry_time) return make_token_error("it has no numeric claim 'exp'");
  if (!start_time && claims->contains("nbf")) return make_token_error("its claim 'nbf' is not a number");
  const Millis remaining_lifetime = Millis(*expiry_time - now) + requirements.clock_skew;
  if (remaining_lifetime <= 0ms) return make_token_error("it has expired");
  if (start_time && Millis(*start_time - now) > requirements.clock_skew)
    return make_token_error("it is not valid yet (nbf)");
  const std::string_view subject = find_string(*claims, requirements.subject_claim).value_or("");
  if (subject.empty())
    return make_token_error(fmt::format("its claim {} is not a non-empty string", quote(requirements.subject_claim)));
  return TokenIdentity{std::string(subject), remaining_lifetime};
}

std::optional<Timestamp> find_expiry_time(std::string_view token) {
  const auto parts = decode_token_parts(token);
  const auto claims = parse_json_object(parts ? (*parts)[1] : "");
  return claims ? find_time_claim(*claims, "exp") : std::nullopt;
}

}  // namespace mq::oauth
