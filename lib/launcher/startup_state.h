#pragma once
#include "launcher/options.h"

namespace mq::launcher {

// The startup options that a data directory records, so that omitting a flag on the next start neither deletes records
// nor disables authentication.
struct StartupState {
  bool requires_authentication = false;
  // The retention and cleanup configs, by source.
  ConfigValues overrides;     // The configs from flags and environment variables.
  ConfigValues file_configs;  // The configs from --config, or from the cluster.yaml of a local cluster.

  friend bool operator==(const StartupState&, const StartupState&) = default;
};

[[nodiscard]] env::Path get_startup_state_path(const env::Path& directory);
// Returns the default state if the directory has no such file.
[[nodiscard]] Result<StartupState> read_startup_state(const env::Path& directory);
// Writes nothing if the stored state is equal to `state`.
[[nodiscard]] Result<> write_startup_state(env::Disk& disk, const env::Path& directory, const StartupState& state);

// Updates the configs in `state` for a start with `options`. Returns the stored configs that apply instead of the
// values in `options.configs`.
[[nodiscard]] ConfigValues restore_retention_configs(StartupState& state, const Options& options);

}  // namespace mq::launcher
