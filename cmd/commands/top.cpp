#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/live_view_flags.h"
#include "tools/top_view.h"

namespace mq::cmd {
namespace {

Result<int> run_top(const Arguments& arguments) {
  const tools::LiveViewOptions options = MQ_TRY(parse_live_view_options(arguments));
  const auto sort_order = static_cast<tools::TopSortOrder>(arguments.get_string("--sort").value_or("lag").front());
  tools::TopView view(sort_order, arguments.has_argument("--all"));
  return tools::run_live_view(view, options, MQ_TRY(parse_cluster_options(arguments)));
}

constexpr std::string_view top_description = R"(
On a terminal it fills the screen. The keys l, r, s and n sort by lag, rate, size and name, and q quits. A narrow
terminal omits some columns. In a pipe it prints one JSON object for each sample, starting after one interval.

A topic's rates are the growth of its high watermarks and of its leaders' logs since the previous sample, and its size
excludes followers. A group's rate, the trend of its lag and its time to catch up are computed over the last 30 s.
Each sparkline is scaled from 0 to its own maximum. Sizes need the Describe operation on the cluster.

After the first sample, a failure is reported as a problem above the tables, and the view continues.
)";

}  // namespace

Command make_top_command() {
  return {.name = "top",
          .summary = "Show a live view of brokers, topics and consumer lag",
          .description = top_description,
          .flags =
              std::vector<Flag>{{"--sort", "lag|rate|size|name", "The order of topics and groups. The default is lag."},
                                sample_interval_flag,
                                sample_count_flag,
                                {"-a,--all", "", "Include internal topics."},
                                {"--json", "", "Print JSON on a terminal too."}} +
              make_broker_flags(),
          .examples = {{"Show the busiest topics first", "mq top --sort rate"},
                       {"List the groups that are falling behind",
                        "mq top -n 1 --interval 30s | jq '.groups[] | select(.lag_per_second > 0)'"}},
          .run = run_top};
}

}  // namespace mq::cmd
