#pragma once
#include <map>
#include <optional>

#include "tools/client_config.h"
#include "tools/properties.h"

namespace mq::tools {

// The user's named clusters, from $XDG_CONFIG_HOME/mq/config.yaml or ~/.config/mq/config.yaml.
struct Profiles {
  struct Profile {
    std::string location;
    std::vector<env::Address> brokers;
    Properties security;
    Properties registry;
  };

  std::string path;
  std::optional<std::string> default_name;
  std::string default_location;
  std::map<std::string, Profile> profiles_by_name;

  // A missing file has no profiles.
  [[nodiscard]] static Result<Profiles> load_profiles();
};

// Returns nothing if the variable is unset or empty.
[[nodiscard]] std::optional<std::string> get_environment_variable(const char* name);
[[nodiscard]] inline env::Address get_default_broker_address() { return {"127.0.0.1", 9092}; }

// Returns a config with `properties`, the brokers, their security and the sources of the schema registry. It takes the
// brokers from the first available source: `bootstrap_flag`, bootstrap.servers in `properties`, $MQ_BROKERS, the
// profile, or the default address. The default profile's credentials are sent only to that profile's brokers. The
// security properties of `properties` override those of a named profile, and exclude the default profile.
[[nodiscard]] Result<ClientConfig> resolve_client_config(const std::optional<std::string>& bootstrap_flag,
                                                         const std::optional<std::string>& profile,
                                                         const Properties& properties);

}  // namespace mq::tools
