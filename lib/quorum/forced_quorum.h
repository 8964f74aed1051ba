#pragma once
#include <functional>
#include <span>

#include "quorum/quorum.h"

namespace mq::quorum {

// Receives the stored snapshot and commands in log order, committed or not, and returns the state to continue from.
using StateRebuilder = std::function<Result<std::string>(std::span<const std::string_view> entries, Index last_index)>;

// Rewrites the log in `directory`, which may be missing, so that the stopped node `options.self` is the only voter.
// Empty nodes can then join it. A node that still has a log of the former quorum stops when it receives a message from
// the new quorum.
[[nodiscard]] Result<> force_new_quorum(env::Disk& disk, env::Clock& clock, const env::Path& directory,
                                        const Options& options, const StateRebuilder& rebuild_state);

}  // namespace mq::quorum
