#pragma once
#include <memory>
#include <string_view>

#include "base/result.h"

struct evp_pkey_st;

namespace mq::security {

// A public key that verifies signatures. Thread-safe. Integers are unsigned and big-endian.
class PublicKey {
 public:
  enum class Scheme { rsa_pkcs1, rsa_pss, ecdsa, eddsa };

  // Fails unless `modulus` has 2048 to 8192 bits.
  [[nodiscard]] static Result<PublicKey> from_rsa(std::string_view modulus, std::string_view exponent);
  // `curve` is P-256, P-384 or P-521.
  [[nodiscard]] static Result<PublicKey> from_ec_point(std::string_view curve, std::string_view x, std::string_view y);
  // `curve` is Ed25519 or Ed448.
  [[nodiscard]] static Result<PublicKey> from_edwards_point(std::string_view curve, std::string_view point);

  // `scheme` must suit the key's type. `digest` is an OpenSSL name such as SHA256, or null for EdDSA. An ECDSA
  // signature is the concatenation of r and s.
  [[nodiscard]] bool verify_signature(Scheme scheme, const char* digest, std::string_view message,
                                      std::string_view signature) const;

 private:
  [[nodiscard]] static Result<PublicKey> adopt_key(evp_pkey_st* key);

  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace mq::security
