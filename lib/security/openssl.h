#pragma once
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <memory>
#include <string_view>

#include "base/dynamic_loader.h"

// Loads the system's OpenSSL, so that its security updates apply to mq. libssl also loads libcrypto.
#define MQ_SSL(function) MQ_LATE(MQ_LATE_ssl, function)

namespace mq::security {

[[nodiscard]] inline const unsigned char* as_unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

[[nodiscard]] inline unsigned char* as_mutable_bytes(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

struct OpenSslDeleter {
  void operator()(BIO* stream) const { MQ_SSL(BIO_free)(stream); }
  void operator()(EVP_PKEY* key) const { MQ_SSL(EVP_PKEY_free)(key); }
  void operator()(X509* certificate) const { MQ_SSL(X509_free)(certificate); }
};
template <class T>
using OpenSslPointer = std::unique_ptr<T, OpenSslDeleter>;

}  // namespace mq::security
