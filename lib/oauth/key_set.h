#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oauth/jwt.h"
#include "security/public_key.h"

namespace mq::oauth {

// The signature keys of a JSON Web Key Set (RFC 7517).
class KeySet {
 public:
  enum class Verification { valid, invalid, unknown_key };

  // Skips the keys that cannot verify a signature, and fails if none remains.
  [[nodiscard]] static Result<KeySet> parse(std::string_view text);

  // A key verifies only the algorithms of its type, and only its own `alg` if it has one. A token without a key id is
  // tried with each key, and is never `invalid`, because a newer key may have signed it.
  [[nodiscard]] Verification verify_signature(const Jwt& token) const;
  [[nodiscard]] std::size_t get_key_count() const { return keys_.size(); }

 private:
  struct Key {
    std::optional<std::string> id;
    std::optional<std::string> algorithm;
    std::string type;  // "RSA", or the curve.
    security::PublicKey public_key;

    [[nodiscard]] bool supports_algorithm(const Algorithm& token_algorithm) const;
  };

  std::vector<Key> keys_;
};

}  // namespace mq::oauth
