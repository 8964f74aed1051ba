#pragma once
#include <memory>
#include <optional>
#include <string>

#include "security/oauth_bearer.h"
#include "security/tls.h"

namespace mq::security {

// Kafka's four values of security.protocol.
struct Protocol {
  bool tls = false;
  bool sasl = false;

  [[nodiscard]] static std::optional<Protocol> parse_protocol(std::string_view name) {
    const bool uses_sasl = name.starts_with("SASL_");
    if (uses_sasl) name.remove_prefix(name.find('_') + 1);
    return name == "SSL" || name == "PLAINTEXT" ? std::optional(Protocol{name == "SSL", uses_sasl}) : std::nullopt;
  }
};

inline constexpr std::string_view plain_mechanism = "PLAIN";
// Inter-broker SCRAM-SHA-256 with the cluster secret as the password. Brokers do not advertise it.
inline constexpr std::string_view broker_mechanism = "MQ-BROKER";

// The TLS and SASL config of a client. The default is plaintext without authentication.
struct ClientSecurityConfig {
  std::shared_ptr<const Tls> tls;
  std::string mechanism;
  std::string user;
  std::string password;
  std::shared_ptr<TokenSource> token_source;  // Set if the mechanism is OAUTHBEARER.
  SaslExtensions extensions;
};

}  // namespace mq::security
