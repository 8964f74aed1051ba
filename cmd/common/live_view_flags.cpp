#include "common/live_view_flags.h"

#include <algorithm>

#include "common/client_flags.h"

namespace mq::cmd {

Result<tools::LiveViewOptions> parse_live_view_options(const Arguments& arguments) {
  tools::LiveViewOptions options{.allows_full_screen = !arguments.has_argument("--json")};
  options.sample_count = MQ_TRY(arguments.get_integer("--count", 1));
  options.interval = std::min(MQ_TRY(arguments.get_duration("--interval")).value_or(options.interval), max_wait_time);
  if (options.interval < 100ms) return make_error(ErrorCode::bad_input, "--interval must be at least 100ms");
  return options;
}

}  // namespace mq::cmd
