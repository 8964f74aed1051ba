#pragma once
#include "launcher/options.h"

// The listeners of server.properties, with their TLS and SASL properties.
namespace mq::launcher {

// Returns whether read_server_listeners() reads or rejects the property `name`.
[[nodiscard]] bool is_listener_property(std::string_view name);

// Sets the listener configs from `options.server_properties`, without the controller's listeners and with the
// inter-broker listener first.
[[nodiscard]] Result<> read_server_listeners(Options& options);

// Like Options::set_option(), with the location of `source` in the error.
[[nodiscard]] Result<> set_located_option(Options& options, const tools::Property& source, std::string_view name,
                                          std::string_view value);

}  // namespace mq::launcher
