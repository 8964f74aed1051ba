#pragma once
#include <string_view>

#include "security/tls.h"
#include "security/tls_policy.h"
#include "tools/properties.h"

// The ssl.* properties of Java and librdkafka, for clients and brokers.
namespace mq::tools {

struct TlsConfig {
  security::TlsFiles files;
  security::HostNameVerification host_name_verification = security::HostNameVerification::checked;
  security::TlsPolicy policy;
};

// The properties that supply a key or a certificate. The others are often left in a file that does not use TLS.
inline constexpr std::string_view tls_material_patterns =
    "ssl.*.location ssl.*.pem ssl.keystore.key ssl.keystore.certificate.chain ssl.truststore.certificates";

// Reads the stores that `properties` names. Fails for any ssl.* property that mq cannot honour.
[[nodiscard]] Result<TlsConfig> read_tls_properties(const Properties& properties);

// Returns the property `name`, or else the contents of the file `name`.file, or else the environment `variable`.
[[nodiscard]] Result<std::string> read_password_property(const Properties& properties, const std::string& name,
                                                         const char* variable);

}  // namespace mq::tools
