#pragma once
#include <string_view>

#include "security/client_security_config.h"
#include "tools/properties.h"

namespace mq::tools {

// Reads the OAUTHBEARER properties of a profile, a Java client or librdkafka, and fails for one that mq cannot honour.
// No token is retrieved yet. `location` prefixes the errors that no single property causes.
[[nodiscard]] Result<security::ClientSecurityConfig> read_oauth_properties(const Properties& properties,
                                                                           security::Protocol protocol,
                                                                           std::string_view location);

}  // namespace mq::tools
