#include "common/reassignment.h"

#include "base/units.h"
#include "client/admin/throttle.h"

namespace mq::cmd {

Result<> run_with_throttle(tools::Session& session, const Arguments& arguments,
                           const client::ReassignmentPlan& reassignments,
                           const std::function<Result<bool>()>& reassign) {
  const auto rate = MQ_TRY(arguments.get_parsed("--throttle", parse_size));
  if (rate.value_or(0) < 0) return make_error(ErrorCode::bad_input, "--throttle must be at least 0, not {}", *rate);
  client::ThrottlePlan plan;
  if (rate && !arguments.has_argument("--dry-run")) {
    if (*rate == 0) {
      plan.apply = MQ_TRY(session.run_task(client::plan_throttle_removal));
    } else {
      plan = MQ_TRY(session.run_task(client::plan_throttle, reassignments, *rate));
    }
  }
  const Result<> apply_result = session.run_task(client::apply_config_changes, plan.apply);
  const Result<bool> reassign_result = apply_result ? reassign() : Result<bool>(make_error(apply_result.error()));
  session.set_wait_subject("the brokers to restore their throttle configs");
  const Result<> restore_result =
      reassign_result.value_or(true) ? session.run_task(client::apply_config_changes, plan.restore) : Result<>();
  if (!reassign_result && !restore_result) {
    return make_error(reassign_result.error().code,
                      "{}. The throttle is still set; 'mq topic reassign --throttle 0' removes it",
                      reassign_result.error().message);
  }
  MQ_TRY(reassign_result);
  return restore_result;
}

Result<bool> execute_reassignments(tools::Session& session, const client::ReassignmentPlan& reassignments,
                                   const Arguments& arguments) {
  std::vector<ReportRow> rows;
  rows.reserve(reassignments.size());
  for (const auto& [topic_partition, old_replicas, new_replicas] : reassignments)
    rows.push_back(make_partition_row(topic_partition).add_field("from", old_replicas).add_field("to", new_replicas));
  MQ_TRY(print_report(rows, arguments));
  if (arguments.has_argument("--dry-run") || reassignments.empty()) return true;
  MQ_TRY(session.run_task(client::start_reassignments, reassignments));
  if (arguments.has_argument("--no-wait")) return false;
  session.set_wait_subject(std::string(reassignment_wait_subject));
  MQ_TRY(session.run_task(client::finish_reassignments, reassignments));
  return true;
}

}  // namespace mq::cmd
