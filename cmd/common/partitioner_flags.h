#pragma once
#include <algorithm>
#include <string>

#include "cli/command.h"

namespace mq::cmd {

// Returns true if --partitioner, -X or --command-property selects a partitioner.
[[nodiscard]] inline bool has_partitioner_flag(const Arguments& arguments) {
  const auto is_partitioner = [](const std::string& config) { return config.starts_with("partitioner="); };
  return arguments.has_argument("--partitioner") || std::ranges::any_of(arguments.get_all("--set"), is_partitioner) ||
         std::ranges::any_of(arguments.get_all("--command-property"), is_partitioner);
}

}  // namespace mq::cmd
