#pragma once
#include "cli/command.h"

namespace mq::cmd {

// Prints completions for the scripts in completions/. `tokens` are the arguments after "mq", including the incomplete
// last argument. The first output line is "files", "directories" or "words". "words" is followed by one candidate per
// line, and the shell filters the candidates.
[[nodiscard]] Result<int> complete_command_line(const Command& root, std::vector<std::string> tokens);

}  // namespace mq::cmd
