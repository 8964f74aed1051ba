#include "security/scram.h"

#include <algorithm>
#include "base/base64.h"

#include "base/text.h"
#include "security/openssl.h"
#include "security/sasl_name.h"

namespace mq::security {
namespace {

const EVP_MD* get_algorithm(Hash hash) { return hash == Hash::sha256 ? MQ_SSL(EVP_sha256)() : MQ_SSL(EVP_sha512)(); }

std::string compute_digest(Hash hash, std::string_view text) {
  std::string digest(get_digest_size(hash), '\0');
  MQ_CHECK(MQ_SSL(EVP_Digest)(text.data(), text.size(), as_mutable_bytes(digest), nullptr, get_algorithm(hash),
                              nullptr) == 1);
  return digest;
}

std::string compute_hmac(Hash hash, std::string_view key, std::string_view text) {
  std::string hmac(get_digest_size(hash), '\0');
  MQ_CHECK(MQ_SSL(HMAC)(get_algorithm(hash), key.data(), key.size(), as_unsigned_bytes(text), text.size(),
                        as_mutable_bytes(hmac), nullptr) != nullptr);
  return hmac;
}

// Compares in constant time, to prevent timing attacks.
bool is_equal_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && MQ_SSL(CRYPTO_memcmp)(left.data(), right.data(), left.size()) == 0;
}

std::string apply_xor_mask(std::string bytes, std::string_view mask) {
  for (std::size_t i = 0; i < std::min(bytes.size(), mask.size()); ++i) bytes[i] ^= mask[i];
  return bytes;
}

// Consumes "NAME=VALUE," from `message`, and returns the value.
Result<std::string_view> take_attribute(std::string_view& message, char name) {
  if (message.size() < 2 || message[0] != name || message[1] != '=') {
    return make_error(ErrorCode::sasl_authentication_failed, "a SCRAM message lacks its attribute '{}'", name);
  }
  const std::string_view attribute = message.substr(0, message.find(','));
  message.remove_prefix(std::min(message.size(), attribute.size() + 1));
  return attribute.substr(2);
}

}  // namespace

std::string_view get_mechanism_name(Hash hash) { return hash == Hash::sha256 ? "SCRAM-SHA-256" : "SCRAM-SHA-512"; }

std::optional<Hash> parse_mechanism(std::string_view mechanism) {
  const auto* matching_hash = std::ranges::find(all_hashes, mechanism, get_mechanism_name);
  return matching_hash == std::end(all_hashes) ? std::nullopt : std::optional(*matching_hash);
}

std::size_t get_digest_size(Hash hash) { return hash == Hash::sha256 ? 32 : 64; }

std::string generate_random_token() {
  std::string bytes(24, '\0');
  MQ_CHECK(MQ_SSL(RAND_bytes)(as_mutable_bytes(bytes), bytes.size()) == 1);
  return to_base64(bytes);
}

std::string salt_password(Hash hash, std::string_view password, std::string_view salt, std::int32_t iterations) {
  std::string salted_password(get_digest_size(hash), '\0');
  MQ_CHECK(MQ_SSL(PKCS5_PBKDF2_HMAC)(password.data(), password.size(), as_unsigned_bytes(salt), salt.size(), iterations,
                                     get_algorithm(hash), salted_password.size(),
                                     as_mutable_bytes(salted_password)) == 1);
  return salted_password;
}

Credential Credential::from_salted_password(Hash hash, std::string_view salted_password, std::string salt,
                                            std::int32_t iterations) {
  return {hash, iterations, std::move(salt), compute_digest(hash, compute_hmac(hash, salted_password, "Client Key")),
          compute_hmac(hash, salted_password, "Server Key")};
}

Credential Credential::from_password(Hash hash, std::string_view password) {
  const std::string salt = generate_random_token();
  return from_salted_password(hash, salt_password(hash, password, salt, min_iterations), salt, min_iterations);
}

Credential Credential::make_placeholder(Hash hash, std::string_view user, std::string_view seed) {
  return {.hash = hash, .salt = to_base64(compute_hmac(hash, seed, user).substr(0, 24))};
}

bool Credential::matches_password(std::string_view password) const {
  return is_equal_constant_time(
      from_salted_password(hash, salt_password(hash, password, salt, iterations), salt, iterations).stored_key,
      stored_key);
}

ScramClient::ScramClient(Hash hash, std::string_view user, std::string password, const std::string& nonce)
    : hash_(hash),
      password_(std::move(password)),
      nonce_(nonce),
      auth_message_(fmt::format("n={},r={}", escape_name(user), nonce)) {}

Result<std::string> ScramClient::create_client_final_message(std::string_view server_first_message) {
  std::string_view remaining_attributes = server_first_message;
  const std::string_view nonce = MQ_TRY(take_attribute(remaining_attributes, 'r'));
  const auto salt = from_base64(MQ_TRY(take_attribute(remaining_attributes, 's')));
  const auto iterations = parse_integer<std::int32_t>(MQ_TRY(take_attribute(remaining_attributes, 'i')));
  // A low iteration count would make the password cheap to guess from the proof, and a very high count would hang this
  // process.
  if (!nonce.starts_with(nonce_) || !salt || iterations < min_iterations || iterations > 64 * max_iterations) {
    return make_error(
        ErrorCode::sasl_authentication_failed,
        "invalid SCRAM server-first message: expected the client's nonce, a base64 salt and {} to {} iterations",
        min_iterations, 64 * max_iterations);
  }
  const std::string message_without_proof = fmt::format("c=biws,r={}", nonce);
  const std::string auth_message = fmt::format("{},{},{}", auth_message_, server_first_message, message_without_proof);
  const std::string salted_password = salt_password(hash_, password_, *salt, *iterations);
  const Credential credential = Credential::from_salted_password(hash_, salted_password, *salt, *iterations);
  expected_server_signature_ = to_base64(compute_hmac(hash_, credential.server_key, auth_message));
  const std::string proof = apply_xor_mask(compute_hmac(hash_, salted_password, "Client Key"),
                                           compute_hmac(hash_, credential.stored_key, auth_message));
  return fmt::format("{},p={}", message_without_proof, to_base64(proof));
}

Result<> ScramClient::verify_server_signature(std::string_view server_final_message) const {
  if (is_equal_constant_time(MQ_TRY(take_attribute(server_final_message, 'v')), expected_server_signature_)) return {};
  return make_error(ErrorCode::sasl_authentication_failed,
                    "invalid SCRAM server signature: the server does not have this user's credential");
}

Result<ScramServer> ScramServer::open(std::string_view client_first_message) {
  const std::size_t header_end = client_first_message.find(',', 2);
  if ((!client_first_message.starts_with("n,") && !client_first_message.starts_with("y,")) ||
      header_end == std::string_view::npos) {
    return make_error(ErrorCode::sasl_authentication_failed,
                      "the SCRAM client-first message must start with 'n,': channel binding is not supported");
  }
  ScramServer server;
  server.gs2_header_ = client_first_message.substr(0, header_end + 1);
  std::string_view remaining_attributes = client_first_message.substr(header_end + 1);
  server.auth_message_ = remaining_attributes;
  const std::string_view name = MQ_TRY(take_attribute(remaining_attributes, 'n'));
  server.user_ = unescape_name(name);
  server.nonce_ = MQ_TRY(take_attribute(remaining_attributes, 'r'));
  if (const auto authorization_id = client_first_message.substr(2, header_end - 2);
      !authorization_id.empty() && authorization_id != fmt::format("a={}", name)) {
    return make_error(ErrorCode::sasl_authentication_failed, "the authorization id differs from the user name");
  }
  return server;
}

std::string ScramServer::create_server_first_message(Credential credential, const std::string& nonce) {
  credential_ = std::move(credential);
  nonce_ += nonce;
  std::string message = fmt::format("r={},s={},i={}", nonce_, to_base64(credential_.salt), credential_.iterations);
  auth_message_ += ',' + message;
  return message;
}

Result<std::string> ScramServer::verify_client_proof(std::string_view proof) const {
  const std::size_t proof_position = std::min(proof.rfind(",p="), proof.size());
  const std::string auth_message = fmt::format("{},{}", auth_message_, proof.substr(0, proof_position));
  std::string_view proof_attribute = proof.substr(std::min(proof_position + 1, proof.size()));
  const std::string client_proof = from_base64(MQ_TRY(take_attribute(proof_attribute, 'p'))).value_or("");
  const bool matches_header = from_base64(MQ_TRY(take_attribute(proof, 'c'))) == gs2_header_;
  // librdkafka before 2.6.1 prepends its own nonce a second time.
  const bool matches_nonce = MQ_TRY(take_attribute(proof, 'r')).ends_with(nonce_);

  const Hash hash = credential_.hash;
  const std::string client_key = apply_xor_mask(client_proof, compute_hmac(hash, credential_.stored_key, auth_message));
  if (!is_equal_constant_time(compute_digest(hash, client_key), credential_.stored_key) || !matches_header ||
      !matches_nonce) {
    return make_error(ErrorCode::sasl_authentication_failed);
  }
  return "v=" + to_base64(compute_hmac(hash, credential_.server_key, auth_message));
}

}  // namespace mq::security
