#pragma once
#include "cli/command.h"

// The subcommands of `mq group` that change offsets. The caller adds the connection flags.
namespace mq::cmd {

[[nodiscard]] Command make_group_reset_command();
[[nodiscard]] Command make_group_delete_offsets_command();

}  // namespace mq::cmd
