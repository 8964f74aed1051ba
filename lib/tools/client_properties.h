#pragma once
#include <optional>
#include <string>
#include <vector>

#include "tools/client_config.h"
#include "tools/properties.h"

// The properties of --command-config and --command-property.
namespace mq::tools {

// Returns the properties of `file`, overridden by the NAME=VALUE `assignments`. Where librdkafka has another name for
// one of Java's properties, the result has Java's.
[[nodiscard]] Result<Properties> load_client_properties(const std::optional<std::string>& file,
                                                        const std::vector<std::string>& assignments);

// Applies those of `config.properties` that have an equivalent for `role`, and fails for one that mq cannot honour.
// Unknown names of a file are listed on stderr. It leaves the brokers and the security properties to
// resolve_client_config(), and group.id, auto.offset.reset and enable.auto.commit to the command.
[[nodiscard]] Result<> apply_client_properties(ClientConfig& config, ClientConfig::ClientRole role);

}  // namespace mq::tools
