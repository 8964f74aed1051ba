#pragma once
#include "client/admin/brokers.h"
#include "common/client_flags.h"
#include "tools/session.h"

// Flags and helpers for the commands that reassign replicas.
namespace mq::cmd {

inline constexpr Flag throttle_flag{
    "--throttle", "SIZE",
    "Throttle replication to new replicas to SIZE per second per leader, until the wait ends. 0 removes a throttle."};
inline constexpr Flag no_wait_flag{"--no-wait", "", "Return once the reassignment has started."};
inline constexpr std::string_view reassignment_wait_subject =
    "the new replicas to copy their partitions; 'mq topic reassign' lists the reassignments, which continue after an "
    "interrupt";

// Calls `reassign`, which executes `reassignments`, with the --throttle rate applied, and then restores the previous
// throttle configs. The throttle stays set if `reassign` returns false, which means that the reassignments are still in
// progress.
[[nodiscard]] Result<> run_with_throttle(tools::Session& session, const Arguments& arguments,
                                         const client::ReassignmentPlan& reassignments,
                                         const std::function<Result<bool>()>& reassign);

// Prints and executes `reassignments`, subject to --dry-run and --no-wait. Returns false if the reassignments are still
// in progress.
[[nodiscard]] Result<bool> execute_reassignments(tools::Session& session, const client::ReassignmentPlan& reassignments,
                                                 const Arguments& arguments);

}  // namespace mq::cmd
