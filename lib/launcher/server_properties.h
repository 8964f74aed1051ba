#pragma once
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/properties.h"

// Kafka's server.properties as the config file of a broker.
namespace mq::launcher {

struct Options;

// The contents of the file that are not configs of mq. They include secrets, so they are neither stored nor described.
struct ServerProperties {
  tools::Properties properties;
  std::map<std::string, tools::Properties> tls_properties;  // The effective ssl.* properties of each TLS listener.
  std::string admin_password;
  std::set<std::string> ignored_names;
  std::vector<std::string> notices;
};

// Decides by the extension of `path`, or else by the first entry of `text`.
[[nodiscard]] bool is_properties_file(std::string_view path, std::string_view text);

// Sets the options and configs that `text` specifies, and `options.server_properties`. The error lists each property
// that mq cannot honour.
[[nodiscard]] Result<> read_server_properties(Options& options, std::string_view text, std::string_view path);

// Checks those of `options.server_properties` that flags and environment variables can satisfy. `node_count` is 0 if it
// is unknown.
[[nodiscard]] Result<> check_server_properties(const Options& options, int node_count);

}  // namespace mq::launcher
