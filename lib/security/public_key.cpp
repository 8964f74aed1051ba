#include "security/public_key.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <bit>
#include <string>

#include "base/text.h"
#include "security/openssl.h"
#include "security/tls_socket.h"

namespace mq::security {
namespace {

constexpr std::size_t min_rsa_bits = 2048;
constexpr std::size_t max_rsa_bits = 8192;

// Returns null on failure.
EVP_PKEY* import_public_key(const char* type, OSSL_PARAM* parameters) {
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> context(
      MQ_SSL(EVP_PKEY_CTX_new_from_name)(nullptr, type, nullptr), MQ_SSL(EVP_PKEY_CTX_free));
  EVP_PKEY* key = nullptr;
  if (context && MQ_SSL(EVP_PKEY_fromdata_init)(context.get()) == 1)
    MQ_SSL(EVP_PKEY_fromdata)(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters);
  return key;
}

std::string_view strip_leading_zeros(std::string_view integer) {
  return integer.substr(std::min(integer.find_first_not_of('\0'), integer.size()));
}

std::string to_native_byte_order(std::string_view integer) {
  std::string bytes(integer);
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
  return bytes;
}

// Returns the DER encoding, which OpenSSL expects.
std::string encode_ecdsa_signature(std::string_view signature) {
  const std::unique_ptr<ECDSA_SIG, void (*)(ECDSA_SIG*)> pair(MQ_SSL(ECDSA_SIG_new)(), MQ_SSL(ECDSA_SIG_free));
  const int size = static_cast<int>(signature.size() / 2);
  const unsigned char* const bytes = as_unsigned_bytes(signature);
  MQ_CHECK(pair && MQ_SSL(ECDSA_SIG_set0)(pair.get(), MQ_SSL(BN_bin2bn)(bytes, size, nullptr),
                                          MQ_SSL(BN_bin2bn)(bytes + size, size, nullptr)) == 1);
  std::string encoding(MQ_SSL(i2d_ECDSA_SIG)(pair.get(), nullptr), '\0');
  unsigned char* cursor = as_mutable_bytes(encoding);
  MQ_SSL(i2d_ECDSA_SIG)(pair.get(), &cursor);
  return encoding;
}

}  // namespace

Result<PublicKey> PublicKey::adopt_key(evp_pkey_st* key) {
  if (!key) return make_error(ErrorCode::bad_input, "invalid public key: {}", take_openssl_error());
  PublicKey public_key;
  public_key.key_ = OpenSslPointer<EVP_PKEY>(key);
  return public_key;
}

Result<PublicKey> PublicKey::from_rsa(std::string_view modulus, std::string_view exponent) {
  modulus = strip_leading_zeros(modulus);
  exponent = strip_leading_zeros(exponent);
  const std::size_t bit_count =
      modulus.empty() ? 0 : 8 * modulus.size() - std::countl_zero(static_cast<unsigned char>(modulus.front()));
  if (bit_count < min_rsa_bits || bit_count > max_rsa_bits) {
    return make_error(ErrorCode::bad_input, "the RSA modulus has {} bits, expected {} to {}", bit_count, min_rsa_bits,
                      max_rsa_bits);
  }
  // With the exponent 1, the padded digest would be its own signature.
  if (exponent.empty() || exponent == "\x01" || exponent.size() > 8)
    return make_error(ErrorCode::bad_input, "the RSA exponent must be above 1, with at most 64 bits");
  std::string n = to_native_byte_order(modulus);
  std::string e = to_native_byte_order(exponent);
  OSSL_PARAM parameters[] = {OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, n.data(), n.size()),
                             OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, e.data(), e.size()), OSSL_PARAM_END};
  return adopt_key(import_public_key("RSA", parameters));
}

Result<PublicKey> PublicKey::from_ec_point(std::string_view curve, std::string_view x, std::string_view y) {
  const std::size_t size = curve == "P-256" ? 32 : curve == "P-384" ? 48 : curve == "P-521" ? 66 : 0;
  if (size == 0) return make_error(ErrorCode::bad_input, "the curve {} is not supported", quote(curve));
  std::string point = "\x04";  // The uncompressed form of SEC 1.
  for (const std::string_view coordinate : {strip_leading_zeros(x), strip_leading_zeros(y)}) {
    if (coordinate.size() > size) return make_error(ErrorCode::bad_input, "a coordinate exceeds {} bytes", size);
    point.append(size - coordinate.size(), '\0').append(coordinate);
  }
  std::string group(curve);
  OSSL_PARAM parameters[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, group.data(), group.size()),
                             OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()),
                             OSSL_PARAM_END};
  return adopt_key(import_public_key("EC", parameters));
}

Result<PublicKey> PublicKey::from_edwards_point(std::string_view curve, std::string_view point) {
  if (curve != "Ed25519" && curve != "Ed448")
    return make_error(ErrorCode::bad_input, "the curve {} is not supported", quote(curve));
  return adopt_key(MQ_SSL(EVP_PKEY_new_raw_public_key)(curve == "Ed448" ? EVP_PKEY_ED448 : EVP_PKEY_ED25519, nullptr,
                                                       as_unsigned_bytes(point), point.size()));
}

bool PublicKey::verify_signature(Scheme scheme, const char* digest, std::string_view message,
                                 std::string_view signature) const {
  std::string der_signature;
  if (scheme == Scheme::ecdsa) {
    const std::size_t integer_size = (MQ_SSL(EVP_PKEY_get_bits)(key_.get()) + 7) / 8;
    if (signature.size() != 2 * integer_size) return false;
    der_signature = encode_ecdsa_signature(signature);
    signature = der_signature;
  }
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(MQ_SSL(EVP_MD_CTX_new)(), MQ_SSL(EVP_MD_CTX_free));
  EVP_PKEY_CTX* key_context = nullptr;  // Owned by `context`.
  const bool is_valid = context &&
                        MQ_SSL(EVP_DigestVerifyInit_ex)(context.get(), &key_context, digest, nullptr, nullptr,
                                                        key_.get(), nullptr) == 1 &&
                        (scheme != Scheme::rsa_pss ||
                         (MQ_SSL(EVP_PKEY_CTX_set_rsa_padding)(key_context, RSA_PKCS1_PSS_PADDING) == 1 &&
                          MQ_SSL(EVP_PKEY_CTX_set_rsa_pss_saltlen)(key_context, RSA_PSS_SALTLEN_DIGEST) == 1)) &&
                        MQ_SSL(EVP_DigestVerify)(context.get(), as_unsigned_bytes(signature), signature.size(),
                                                 as_unsigned_bytes(message), message.size()) == 1;
  // A TLS socket on this thread would take a leftover error for its own.
  MQ_SSL(ERR_clear_error)();
  return is_valid;
}

}  // namespace mq::security
