#pragma once
#include "broker/config.h"
#include "env/listener.h"
#include "launcher/certificate_reloader.h"
#include "launcher/process.h"
#include "launcher/startup_state.h"

namespace mq::launcher {

struct NodePlan {
  broker::Config config;
  std::vector<env::Listener> listeners;  // Has one listener for each ListenerConfig.
  std::optional<env::Listener> monitor;
  std::optional<env::Listener> schema_registry;
  std::string schema_registry_url;  // Empty without `schema_registry`.
  StartupState startup_state;       // Stored in the data directory before any connection is accepted.
  ConfigValues restored_configs;    // The configs in `config` that come from the startup state of a previous start.
  ConfigValues cluster_configs;     // The configs in `config` that come from cluster.yaml.
  bool is_ephemeral = false;  // If true, nothing is synced, and the directory is removed when the supervisor exits.
  // If true, the node reports readiness as soon as it listens, because its peers start later.
  bool reports_ready_early = false;
  bool shares_terminal = false;  // True if other nodes log to the same stream.
  pid_t supervisor_pid = 0;
  std::vector<tools::DeclaredTopic> declared_topics;  // Applied before the node is ready.
  CertificateReloader certificate_reloader;

  [[nodiscard]] std::vector<env::Listener*> list_listeners();
  // Retains the addresses of the listeners.
  void close_ports();
  // Returns the options of a client that authenticates as a broker, and that no fault matches.
  [[nodiscard]] client::ClusterOptions make_client_options() const;
};

// A node isolates itself from its peers on the first signal, until it gets the second. The marker file exists
// meanwhile.
[[nodiscard]] int get_isolate_signal();
[[nodiscard]] int get_reconnect_signal();
[[nodiscard]] env::Path get_isolation_marker_path(const env::Path& directory);

// Runs a broker on this process's threads until SIGINT, SIGTERM or SIGHUP.
[[nodiscard]] Result<> run_node(NodePlan plan, const ReadyCallback& report_ready);

}  // namespace mq::launcher
