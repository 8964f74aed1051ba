#include "oauth/key_set.h"

#include "base/base64.h"
#include "base/text.h"
#include "oauth/json_object.h"

namespace mq::oauth {
namespace {

using security::PublicKey;

// Bounds the work for a token without a key id.
constexpr std::size_t max_key_count = 100;

Result<PublicKey> parse_public_key(const boost::json::object& key) {
  if ((key.contains("use") && find_string(key, "use") != "sig") ||
      (key.contains("key_ops") && !contains_string(key, "key_ops", "verify")))
    return make_error(ErrorCode::bad_input, "the key is not for signatures");
  const auto decode_member = [&](std::string_view name) {
    return find_string(key, name).and_then(from_base64).value_or("");
  };
  const std::string_view type = find_string(key, "kty").value_or("");
  const std::string_view curve = find_string(key, "crv").value_or("");
  if (type == "RSA") return PublicKey::from_rsa(decode_member("n"), decode_member("e"));
  if (type == "EC") return PublicKey::from_ec_point(curve, decode_member("x"), decode_member("y"));
  if (type == "OKP") return PublicKey::from_edwards_point(curve, decode_member("x"));
  return make_error(ErrorCode::bad_input, "the key type {} is not RSA, EC or OKP", quote(type));
}

}  // namespace

Result<KeySet> KeySet::parse(std::string_view text) {
  const auto document = parse_json_object(text);
  const boost::json::value* entries = document ? document->if_contains("keys") : nullptr;
  if (!entries || !entries->is_array()) {
    return make_error(ErrorCode::bad_input, "expected a JWKS, which is a JSON object with the array 'keys'{}",
                      document ? "" : ": " + document.error().message);
  }
  if (entries->get_array().size() > max_key_count)
    return make_error(ErrorCode::bad_input, "the JWKS has more than {} keys", max_key_count);
  KeySet key_set;
  std::string last_cause = "'keys' has no object";
  for (const boost::json::value& entry : entries->get_array()) {
    if (!entry.is_object()) continue;
    const boost::json::object& key = entry.get_object();
    Result<PublicKey> public_key = parse_public_key(key);
    if (!public_key) {
      last_cause = public_key.error().message;
      continue;
    }
    key_set.keys_.push_back(
        {std::optional<std::string>(find_string(key, "kid")), std::optional<std::string>(find_string(key, "alg")),
         std::string(find_string(key, "kty") == "RSA" ? "RSA" : find_string(key, "crv").value_or("")),
         std::move(*public_key)});
  }
  if (key_set.keys_.empty()) return make_error(ErrorCode::bad_input, "the JWKS has no usable key: {}", last_cause);
  return key_set;
}

bool KeySet::Key::supports_algorithm(const Algorithm& token_algorithm) const {
  if (algorithm && *algorithm != token_algorithm.name) return false;
  return token_algorithm.key_type.empty() ? type.starts_with("Ed") : type == token_algorithm.key_type;
}

KeySet::Verification KeySet::verify_signature(const Jwt& token) const {
  const Algorithm& algorithm = *token.algorithm;
  Verification verification = Verification::unknown_key;
  for (const Key& key : keys_) {
    if (token.key_id && token.key_id != key.id) continue;
    if (key.supports_algorithm(algorithm) &&
        key.public_key.verify_signature(algorithm.scheme, algorithm.digest, token.signed_text, token.signature))
      return Verification::valid;
    if (token.key_id) verification = Verification::invalid;
  }
  return verification;
}

}  // namespace mq::oauth
