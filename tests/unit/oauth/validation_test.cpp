#include <doctest/doctest.h>

#include <atomic>
#include <string>

#include "base/base64.h"
#include "base/log.h"
#include "env/system_loop.h"
#include "oauth/token_validator.h"
#include "support/oauth_samples.h"

namespace mq::oauth {
namespace {

using Verification = KeySet::Verification;

Result<TokenIdentity> check_payload(const std::string& payload, Timestamp now) {
  return Jwt{.payload = payload}.check_claims({"issuer", {"other", "kafka"}, "sub", 30s}, now);
}

std::string replace_text(std::string_view text, std::string_view old_text, std::string_view new_text) {
  return std::string(text).replace(text.find(old_text), old_text.size(), new_text);
}

TEST_CASE("a header needs an asymmetric algorithm and no critical extension") {
  const auto parse_header = [](std::string_view header) { return Jwt::parse(to_base64(header) + ".e30.AAAA"); };
  CHECK(parse_header(R"({"alg":"RS256"})"));
  for (const char* header : {R"({"alg":"none"})", R"({"alg":"nOnE"})", R"({"alg":"HS256"})", R"({"alg":"rs256"})", "{}",
                             "[]", R"({"alg":["RS256"]})", R"({"alg":"RS256","crit":["b64"]})"}) {
    CAPTURE(header);
    CHECK(get_error_code(parse_header(header)) == ErrorCode::sasl_authentication_failed);
  }
  CHECK(!Jwt::parse(std::string(sample_ec_token) + ".AAAA"));
  CHECK(!Jwt::parse(sample_ec_token.substr(0, sample_ec_token.rfind('.') + 1)));
}

TEST_CASE("the clock skew extends both ends of a token's validity") {
  const std::string payload = R"({"iss":"issuer","aud":["a","kafka"],"sub":"shop","nbf":100,"exp":200.5})";
  CHECK(!check_payload(payload, 69'999));
  CHECK(check_payload(payload, 70'000)->subject == "shop");
  CHECK(check_payload(payload, 230'499)->remaining_lifetime == 1ms);
  CHECK(!check_payload(payload, 230'500));
}

TEST_CASE("a claim that is missing or has another type is invalid") {
  const std::string payload = R"({"iss":"issuer","aud":"kafka","sub":"shop","nbf":0,"exp":1e300})";
  CHECK(check_payload(payload, 0));
  for (const std::string name : {"iss", "aud", "sub", "nbf", "exp"}) {
    CAPTURE(name);
    CHECK(!check_payload(replace_text(payload, name + "\":", name + R"(":null,"unused":)"), 0));
    CHECK(check_payload(replace_text(payload, name + "\":", "unused\":"), 0).has_value() == (name == "nbf"));
  }
  CHECK(!check_payload(replace_text(payload, "kafka", "kafka2"), 0));
  CHECK(!check_payload(replace_text(payload, "shop", ""), 0));
}

TEST_CASE("a key verifies only its own tokens") {
  const KeySet keys = *KeySet::parse(sample_key_set);
  for (const std::string_view token : {sample_rsa_token, sample_ec_token, sample_ed_token}) {
    Jwt jwt = *Jwt::parse(token);
    const std::string own_key_id = *jwt.key_id;
    for (const std::string key_id : {"rsa", "ec", "ed"}) {
      jwt.key_id = key_id;
      CHECK(keys.verify_signature(jwt) == (key_id == own_key_id ? Verification::valid : Verification::invalid));
    }
    jwt.key_id = "new";
    CHECK(keys.verify_signature(jwt) == Verification::unknown_key);
    jwt.key_id.reset();
    CHECK(keys.verify_signature(jwt) == Verification::valid);
    jwt.signature.assign(jwt.signature.size(), '\0');
    CHECK(keys.verify_signature(jwt) == Verification::unknown_key);
  }
}

TEST_CASE("a key's use, operations and algorithm restrict it") {
  const auto verify_with_member = [](const std::string& member) {
    return KeySet::parse(replace_text(sample_key_set, R"("kid":"rsa")", R"("kid":"rsa",)" + member))
        ->verify_signature(*Jwt::parse(sample_rsa_token));
  };
  CHECK(verify_with_member(R"("use":"sig","key_ops":["verify"],"alg":"PS256")") == Verification::valid);
  CHECK(verify_with_member(R"("alg":"RS256")") == Verification::invalid);
  CHECK(verify_with_member(R"("use":"enc")") == Verification::unknown_key);
  CHECK(verify_with_member(R"("key_ops":["encrypt"])") == Verification::unknown_key);
}

TEST_CASE("symmetric, weak and malformed keys are unusable") {
  const auto get_cause = [](const std::string& key) {
    return KeySet::parse(R"({"keys":[)" + key + "]}").error().message;
  };
  const auto make_rsa_key = [](std::size_t modulus_size, std::string_view exponent) {
    return fmt::format(R"({{"kty":"RSA","n":"{}","e":"{}"}})", to_base64(std::string(modulus_size, '\xff')), exponent);
  };
  CHECK(get_cause(R"({"kty":"oct","k":"AAAA"})").contains("'oct'"));
  CHECK(get_cause(make_rsa_key(128, "AQAB")).contains("1024 bits"));
  CHECK(get_cause(make_rsa_key(256, "AQ")).contains("exponent"));
  CHECK(get_cause(R"({"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"})").contains("invalid public key"));
  CHECK(get_cause(R"({"kty":"OKP","crv":"X25519","x":"AQ"})").contains("'X25519'"));
}

TEST_CASE("concurrent tokens with unknown keys share a refresh") {
  log::set_level(log::Level::off);
  std::atomic<int> refresh_count = 0;
  const auto load_keys = [&] {
    ++refresh_count;
    return KeySet::parse(sample_key_set);
  };
  TokenValidator validator({"issuer", {"kafka"}}, load_keys, 1h);
  const auto loop = env::SystemLoop::make();
  int pending_count = 100;
  for (int index = 0; index < 100; ++index) {
    const std::string token = to_base64(fmt::format(R"({{"alg":"ES256","kid":"{}"}})", index)) + ".e30.AAAA";
    spawn(validator.validate_token(*loop, token), [&](const Result<TokenIdentity>& identity) {
      CHECK(!identity);
      if (--pending_count == 0) loop->stop();
    });
  }
  validator.start_refreshing();
  loop->run();
  CHECK(refresh_count == 1);
}

}  // namespace
}  // namespace mq::oauth
