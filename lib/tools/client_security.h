#pragma once
#include <string_view>

#include "security/client_security_config.h"
#include "tools/properties.h"

namespace mq::tools {

// Returns whether read_client_security() reads or rejects the property `name`.
[[nodiscard]] bool is_client_security_property(std::string_view name);

// Reads the security properties of a profile, a Java client or librdkafka, and fails for one that mq cannot honour.
// `location` prefixes the errors that no single property causes.
[[nodiscard]] Result<security::ClientSecurityConfig> read_client_security(const Properties& properties,
                                                                          std::string_view location);

}  // namespace mq::tools
