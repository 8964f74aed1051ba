// Fuzzes OAUTHBEARER messages, tokens, key sets, token responses and token commands. A message must survive encoding
// and parsing again, and the sample keys must verify no claims other than those that they have signed.
#include "fuzz/target.h"
#include "oauth/key_set.h"
#include "oauth/token_command.h"
#include "oauth/token_endpoint.h"
#include "support/oauth_samples.h"

namespace mq::fuzz {
namespace {

constexpr std::string_view sample_tokens[] = {oauth::sample_rsa_token, oauth::sample_ec_token, oauth::sample_ed_token};

void check_token(std::string_view token) {
  static const oauth::KeySet keys = require_value(oauth::KeySet::parse(oauth::sample_key_set));
  std::ignore = oauth::find_expiry_time(token);
  const auto jwt = oauth::Jwt::parse(token);
  if (jwt && keys.verify_signature(*jwt) == oauth::KeySet::Verification::valid)
    MQ_CHECK(jwt->payload == require_value(oauth::Jwt::parse(oauth::sample_ec_token)).payload);
}

}  // namespace

std::vector<std::string> get_seeds() {
  std::vector<std::string> seeds = {
      std::string(oauth::sample_key_set), R"({"iss":"issuer","aud":["a","kafka"],"sub":"shop","nbf":0,"exp":1.5e9})",
      R"({"access_token":"a","expires_in":60,"error":"invalid_client"})", R"(program "an \"argument" b)"};
  for (const std::string_view token : sample_tokens)
    seeds.push_back(security::BearerMessage{std::string(token), {{"name", "value"}}, "a,b"}.serialize());
  return seeds;
}

void run_target(std::string_view input) {
  if (const auto message = security::BearerMessage::parse(input)) {
    MQ_CHECK(require_value(security::BearerMessage::parse(message->serialize())) == *message);
    check_token(message->token);
  }
  check_token(input);
  if (const auto identity = oauth::Jwt{.payload = std::string(input)}.check_claims({"issuer", {"kafka"}}, 0))
    MQ_CHECK(!identity->subject.empty() && identity->remaining_lifetime > 0ms);
  if (const auto keys = oauth::KeySet::parse(input)) {
    for (const std::string_view token : sample_tokens)
      std::ignore = keys->verify_signature(require_value(oauth::Jwt::parse(token)));
  }
  for (const unsigned status : {200, 400}) std::ignore = oauth::parse_token_response({status, std::string(input)});
  std::ignore = oauth::parse_command_line(input);
}

}  // namespace mq::fuzz
