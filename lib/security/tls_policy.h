#pragma once
#include <string>
#include <vector>

namespace mq::security {

// Restricts the TLS versions and cipher suites that mq offers. It never adds one.
struct TlsPolicy {
  bool allows_tls_1_2 = true;
  bool allows_tls_1_3 = true;
  std::vector<std::string> cipher_suites;  // IANA's or OpenSSL's names. Empty allows all.

  friend bool operator==(const TlsPolicy&, const TlsPolicy&) = default;
};

}  // namespace mq::security
