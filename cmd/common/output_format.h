#pragma once
#include "cli/command.h"
#include "tools/report.h"

namespace mq::cmd {

using tools::OutputFormat;

[[nodiscard]] inline OutputFormat parse_output_format(const Arguments& arguments) {
  return arguments.has_argument("--json") ? OutputFormat::json : OutputFormat::table;
}

}  // namespace mq::cmd
