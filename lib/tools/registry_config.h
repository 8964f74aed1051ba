#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cluster.h"
#include "http/url.h"
#include "tools/properties.h"

namespace mq::tools {

struct RegistryEndpoint {
  http::Url url;
  std::shared_ptr<const security::Tls> tls;
  std::shared_ptr<security::TokenSource> token_source;  // Inherited from the brokers, like their user.
};

// The servers of one schema registry, in the order in which they are tried.
using RegistryEndpoints = std::vector<RegistryEndpoint>;

// Where a command may find its registry. Nothing is validated until the registry is needed.
struct RegistryConfig {
  std::optional<std::string> url_flag;
  Properties client_properties;
  Properties profile_properties;
  bool is_profile_named = false;

  // Takes the URLs from the first available source: `url_flag`, schema.registry.url in `client_properties`,
  // $MQ_SCHEMA_REGISTRY_URL, the profile, or 127.0.0.1:8081 if `cluster` has the default address. A profile's
  // credentials are sent only to its own URLs, unless it is named and either has no URL or `url_flag` is set. A server
  // on the host of a bootstrap broker inherits the TLS config and the user of `cluster`, unless the password would
  // cross a network in plain text.
  [[nodiscard]] Result<RegistryEndpoints> resolve_endpoints(const client::ClusterOptions& cluster) const;
};

}  // namespace mq::tools
