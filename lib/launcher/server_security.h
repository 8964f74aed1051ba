#pragma once
#include <string>
#include <vector>

#include "launcher/options.h"
#include "security/client_security_config.h"

namespace mq::launcher {

// A listener of server.properties.
struct ServerListener {
  std::string name;
  std::string address;
  std::string protocol_name;
  security::Protocol protocol;
  bool is_controller = false;
};

// Reads the ssl.*, SASL and listener.name.* properties of `options.server_properties`.
[[nodiscard]] Result<> read_server_security(Options& options, const std::vector<ServerListener>& listeners);

}  // namespace mq::launcher
