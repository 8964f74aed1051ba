#pragma once
#include "launcher/certificate_reloader.h"
#include "launcher/options.h"
#include "security/client_security_config.h"

// Builds a broker's listeners and their security from its configs.
namespace mq::launcher {

struct ListenerSpec {
  std::string name;
  std::optional<env::Address> listen;  // For the first listener, the address may come from --peers or the default.
  std::optional<env::Address> advertised_address;
  security::Protocol protocol;
  tools::Properties tls_properties;  // The listener's ssl.* configs, with the secrets of server.properties.

  [[nodiscard]] security::ClientCertificates get_client_auth() const;
  [[nodiscard]] bool requires_authentication() const;
};

// The inter-broker listener comes first.
[[nodiscard]] Result<std::vector<ListenerSpec>> parse_listener_specs(const Options& options);

void set_cluster_secret(broker::Security& security_config, const std::string& secret);

// Reads the certificates and secrets, and sets the security and the listeners of `config`, except their addresses.
[[nodiscard]] Result<CertificateReloader> configure_security(broker::Config& config,
                                                             const std::vector<ListenerSpec>& listeners,
                                                             const Options& options);

}  // namespace mq::launcher
