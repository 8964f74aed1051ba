#pragma once
#include "cli/command.h"

// `path` is the full name of `command`, such as "mq topic create".
namespace mq::cmd {

[[nodiscard]] std::string format_help(const Command& command, std::string_view path);
// Returns the scdoc source of the man page of `command`, which covers its subcommands too.
[[nodiscard]] std::string format_man_page(const Command& command, std::string_view path);
// These functions generate mq-config(5) and docs/settings.md from get_config_keys().
[[nodiscard]] std::string format_config_man_page();
[[nodiscard]] std::string format_config_reference();

}  // namespace mq::cmd
