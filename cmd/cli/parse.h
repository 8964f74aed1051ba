#pragma once
#include "cli/command.h"

namespace mq::cmd {

// The command that a command line selects.
struct CommandSelection {
  const Command* command = nullptr;
  std::string path;                 // The full command name, such as "mq topic create".
  std::vector<std::string> tokens;  // The arguments that remain after the command names.
  std::string action;               // The flag that selected the subcommand, such as "--describe", if one did.
};

// Selects the deepest subcommand that `tokens` name. Flags may precede the subcommand names.
[[nodiscard]] CommandSelection select_command(const Command& root, std::vector<std::string> tokens);

// Searches `command` and its subcommands for the flag `spelling`. Returns null if it is not found.
[[nodiscard]] const Flag* find_flag(const Command& command, std::string_view spelling);

// If help was requested, the result contains only "--help", and likewise for "--version".
[[nodiscard]] Result<Arguments> parse_arguments(const CommandSelection& selection);

}  // namespace mq::cmd
