#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "client/admin/transactions.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

ReportValue make_time_value(Timestamp time) {
  return time < 0 ? ReportValue() : ReportValue(time).with_plain_text(format_time(time));
}

Result<int> list_transactions(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)), "every broker to list its transactions");
  std::vector<ReportRow> rows;
  for (const auto& transaction : MQ_TRY(session.run_task(client::list_transactions))) {
    rows.push_back(ReportRow()
                       .add_field("transactional_id", transaction.transactional_id)
                       .add_field("state", transaction.state)
                       .add_field("producer_id", transaction.producer));
  }
  return print_report(rows, arguments);
}

Result<int> describe_transaction_by_id(tools::Session& session, const Arguments& arguments) {
  const auto description = MQ_TRY(session.run_task(client::describe_transaction, *arguments.get_string("ID")));
  std::vector<std::string> partitions;
  for (const auto& topic : description.topics) {
    for (const std::int32_t index : topic.partitions)
      partitions.push_back(TopicPartition{topic.name, index}.to_string());
  }
  std::ranges::sort(partitions);
  ReportRow row =
      ReportRow().add_field("transactional_id", description.transactional_id).add_field("state", description.state);
  row.add_field("producer_id", description.producer)
      .add_field("producer_epoch", description.epoch)
      .add_field("started", make_time_value(description.start_time));
  ReportValue timeout(description.timeout_ms);
  if (tools::is_for_terminal(parse_output_format(arguments)))
    timeout.plain_text =
        fmt::format("{} ({})", description.timeout_ms, format_duration(Millis(description.timeout_ms)));
  return print_report({row.add_field("timeout_ms", timeout).add_field("partitions", partitions)}, arguments);
}

Result<int> describe_transactions(const Arguments& arguments) {
  MQ_TRY(arguments.check_excludes("ID", {"--topic", "--partition"}));
  const client::PartitionSelection selection = MQ_TRY(parse_partition_selection(arguments, "--topic"));
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)),
                         "the transaction coordinators and partition leaders");
  if (arguments.has_argument("ID")) return describe_transaction_by_id(session, arguments);
  std::vector<ReportRow> rows;
  for (const client::OpenTransaction& open_transaction :
       MQ_TRY(session.run_task(client::find_open_transactions, selection))) {
    rows.push_back(make_partition_row(open_transaction.name)
                       .add_field("transactional_id", open_transaction.id)
                       .add_field("producer_id", open_transaction.producer));
    rows.back()
        .add_field("first_offset", open_transaction.first_offset)
        .add_field("high_watermark", open_transaction.high_watermark);
    rows.back()
        .add_field("last_write", make_time_value(open_transaction.last_write))
        .add_field("holds_readers", open_transaction.is_first);
  }
  return print_report(rows, arguments);
}

Result<int> abort_transaction(const Arguments& arguments) {
  tools::Session session(MQ_TRY(parse_cluster_options(arguments)),
                         "the transaction coordinator to abort the transaction");
  MQ_TRY(session.run_task(client::abort_transaction, *arguments.get_string("ID")));
  tools::print_confirmation(
      fmt::format("fenced transactional id {}, which has no open transaction now", quote(*arguments.get_string("ID"))));
  return success;  // InitProducerId has succeeded, which it does only after the abort markers are written.
}

}  // namespace

Command make_transaction_command() {
  Command transaction{.name = "transaction", .summary = "List, describe and abort transactions"};
  transaction.subcommands = {
      {.name = "list",
       .summary = "Print each transactional id and its state",
       .flags = {json_flag},
       .examples = {{"List those that are open", "mq transaction list | grep Ongoing"}},
       .run = list_transactions},
      {.name = "describe",
       .summary = "Show one transaction, or all that are open in partitions",
       .description =
           "Consumers with read_committed stop at the first offset of a partition's oldest open transaction. "
           "Without ID, this prints every open one, and marks that oldest as holds_readers.",
       .operands = {{"ID", false}},
       .flags = {{"-t,--topic", "TOPIC", "Only in this topic.", true, CompletionType::topic},
                 partitions_flag,
                 json_flag},
       .examples = {{"See why a consumer is stuck", "mq transaction describe --topic orders"}},
       .run = describe_transactions},
      {.name = "abort",
       .summary = "Abort a transactional id's open transaction, and fence its producer",
       .operands = {{"ID"}},
       .examples = {{"Unblock consumers without waiting for the timeout", "mq transaction abort load"}},
       .run = abort_transaction},
  };
  for (Command& subcommand : transaction.subcommands) subcommand.flags = subcommand.flags + make_broker_flags();
  return transaction;
}

}  // namespace mq::cmd
