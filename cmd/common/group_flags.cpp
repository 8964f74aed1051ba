#include "common/group_flags.h"

#include <algorithm>

#include "base/diagnostics.h"
#include "client/admin/groups.h"
#include "common/client_flags.h"

namespace mq::cmd {

Result<client::ClusterOptions> parse_group_cluster_options(const Arguments& arguments) {
  client::ClusterOptions options = MQ_TRY(parse_cluster_options(arguments));
  if (const auto timeout_ms = MQ_TRY(arguments.get_integer("--timeout", 1, std::numeric_limits<std::int32_t>::max())))
    options.request_timeout = options.bootstrap_timeout = Millis(*timeout_ms);
  return options;
}

Result<> check_group_listing(tools::Session& session) {
  MQ_TRY(session.run_task([](client::Cluster& cluster) { return cluster.load_all_topics(); }));
  return client::check_group_coordinators(session.get_cluster());
}

Result<std::vector<std::string>> select_groups(tools::Session& session, const Arguments& arguments) {
  MQ_TRY(arguments.check_mutually_exclusive({"GROUP", "--all-groups"}));
  if (arguments.has_argument("--all-groups")) {
    std::vector<std::string> names = MQ_TRY(session.run_task(client::list_consumer_group_names));
    MQ_TRY(check_group_listing(session));
    return names;
  }
  std::vector<std::string> groups;
  for (const std::string& group : arguments.get_all("GROUP")) {
    if (!std::ranges::contains(groups, group)) groups.push_back(group);
  }
  if (groups.empty()) return make_error(ErrorCode::bad_input, "this command needs GROUP or --all-groups");
  return groups;
}

bool is_kafka_group_command(const Arguments& arguments, std::string_view action) {
  return arguments.has_spelling(action) && arguments.is_kafka_command_line();
}

Result<int> report_group_errors(std::span<const Error> errors) {
  if (errors.empty()) return success;
  for (const Error& error : errors.first(errors.size() - 1)) print_diagnostic(error.message);
  return make_error(errors.back());
}

}  // namespace mq::cmd
