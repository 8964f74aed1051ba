#pragma once
#include "cli/command.h"
#include "tools/live_view.h"

namespace mq::cmd {

inline constexpr Flag sample_interval_flag{"--interval", "DURATION", "The time between samples. The default is 2s."};
inline constexpr Flag sample_count_flag{"-n,--count", "N", "Exit after N samples."};

// Parses --interval, --count and --json.
[[nodiscard]] Result<tools::LiveViewOptions> parse_live_view_options(const Arguments& arguments);

}  // namespace mq::cmd
