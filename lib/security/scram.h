#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

// SCRAM authentication (RFC 5802). As in Kafka, passwords are not normalized.
namespace mq::security {

// The enum values match the wire protocol.
enum class Hash : std::int8_t { sha256 = 1, sha512 = 2 };
inline constexpr Hash all_hashes[] = {Hash::sha256, Hash::sha512};

inline constexpr std::int32_t min_iterations = 4096;
inline constexpr std::int32_t max_iterations = 16384;

[[nodiscard]] std::string_view get_mechanism_name(Hash hash);
[[nodiscard]] std::optional<Hash> parse_mechanism(std::string_view mechanism);
[[nodiscard]] std::size_t get_digest_size(Hash hash);

// Returns a printable, cryptographically random string.
[[nodiscard]] std::string generate_random_token();
// Computes PBKDF2, which is deliberately slow (a few milliseconds).
[[nodiscard]] std::string salt_password(Hash hash, std::string_view password, std::string_view salt,
                                        std::int32_t iterations);

// The credential that a server stores. It is not sufficient to authenticate as the user.
struct Credential {
  Hash hash = Hash::sha256;
  std::int32_t iterations = min_iterations;
  std::string salt;
  std::string stored_key;
  std::string server_key;

  [[nodiscard]] static Credential from_salted_password(Hash hash, std::string_view salted_password, std::string salt,
                                                       std::int32_t iterations);
  [[nodiscard]] static Credential from_password(Hash hash, std::string_view password);
  // Returns a credential for an unknown `user`, which prevents user enumeration. No password matches it.
  [[nodiscard]] static Credential make_placeholder(Hash hash, std::string_view user, std::string_view seed);
  [[nodiscard]] bool matches_password(std::string_view password) const;

  friend bool operator==(const Credential&, const Credential&) = default;
  void visit_fields(auto& f) { f(hash)(iterations)(salt)(stored_key)(server_key); }
};

// ScramClient and ScramServer implement the two sides of an exchange. Their errors have the code
// sasl_authentication_failed.

class ScramClient {
 public:
  ScramClient(Hash hash, std::string_view user, std::string password,
              const std::string& nonce = generate_random_token());

  [[nodiscard]] std::string create_client_first_message() const { return "n,," + auth_message_; }
  [[nodiscard]] Result<std::string> create_client_final_message(std::string_view server_first_message);
  // Verifies that the server has the user's credential.
  [[nodiscard]] Result<> verify_server_signature(std::string_view server_final_message) const;

 private:
  Hash hash_;
  std::string password_;
  std::string nonce_;
  std::string auth_message_;
  std::string expected_server_signature_;
};

class ScramServer {
 public:
  [[nodiscard]] static Result<ScramServer> open(std::string_view client_first_message);

  [[nodiscard]] const std::string& get_user() const { return user_; }
  [[nodiscard]] std::string create_server_first_message(Credential credential,
                                                        const std::string& nonce = generate_random_token());
  [[nodiscard]] Result<std::string> verify_client_proof(std::string_view proof) const;

 private:
  std::string gs2_header_;
  std::string user_;
  std::string nonce_;
  std::string auth_message_;
  Credential credential_;
};

}  // namespace mq::security
