#pragma once
#include <functional>

#include "launcher/options.h"

// The modes of `mq broker`. Each function returns the exit status.
namespace mq::launcher {

// Called with the bootstrap addresses once the brokers are ready.
using OnReady = std::function<void(const std::string&)>;

[[nodiscard]] Result<int> run_in_foreground(Options options, const OnReady& on_ready);
// The state at which run_detached() returns. With --peers it is always `listening`, because the peers may start later.
enum class Readiness { ready, listening };
[[nodiscard]] Result<int> run_detached(Options options, const OnReady& on_ready,
                                       Readiness readiness = Readiness::ready);
// Runs the brokers until `command` exits, and returns its exit status. `fault_seed` selects a fault schedule.
[[nodiscard]] Result<int> run_with_command(Options options, const std::vector<std::string>& command,
                                           std::optional<std::uint64_t> fault_seed);
// Stops the processes that have locked the data directory or its node directories, and waits for them to exit. With
// `options.node_id`, it stops only that node.
[[nodiscard]] Result<int> stop_brokers(const Options& options);
// Runs broker::recover_quorum while holding the directory lock, and returns its summary.
[[nodiscard]] Result<std::string> recover_quorum(const Options& options);

}  // namespace mq::launcher
