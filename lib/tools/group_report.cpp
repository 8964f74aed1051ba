#include "tools/group_report.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "client/admin/health.h"

namespace mq::tools {
namespace {

using client::GroupLag;

constexpr std::size_t max_names_in_note = 3;

void add_member_rows(std::vector<ReportRow>& rows, const GroupLag& group) {
  for (const auto& member : group.description.members) {
    const auto partitions = member.partitions | std::views::transform(&TopicPartition::to_string);
    rows.emplace_back()
        .add_field("group", group.description.name)
        .add_field("member", member.id)
        .add_field("client_id", member.client_id)
        .add_field("host", member.host)
        .add_field("partitions", std::ranges::to<std::vector>(partitions));
  }
}

void add_partition_rows(std::vector<ReportRow>& rows, const GroupLag& group, OutputFormat output_format) {
  const client::GroupDescription& description = group.description;
  for (const auto& [partition, lag] : group.partitions) {
    ReportRow& row = rows.emplace_back();
    row.add_field("group", description.name)
        .add_field("topic", partition.topic)
        .add_field("partition", partition.partition)
        .add_field("committed", lag.committed.offset.is_valid() ? ReportValue(lag.committed.offset) : ReportValue())
        .add_field("end", lag.range ? ReportValue(lag.range->end) : ReportValue())
        .add_field("lag", lag.get_lag())
        .add_field("member", lag.member_index ? ReportValue(description.members[*lag.member_index].id) : ReportValue());
    if (output_format == OutputFormat::json) row.add_field("state", description.state);
    row.add_field("expired", lag.get_expired_count())
        .add_field("blocked_by", lag.blocking_transaction.transform(client::get_transaction_name));
  }
}

void add_summary_row(std::vector<ReportRow>& rows, const GroupLag& group) {
  std::set<std::string_view> topics;
  for (const TopicPartition& partition : group.partitions | std::views::keys) topics.insert(partition.topic);
  rows.emplace_back()
      .add_field("group", group.description.name)
      .add_field("state", group.description.state)
      .add_field("members", group.description.members.size())
      .add_field("topics", topics.size())
      .add_field("partitions", group.partitions.size())
      .add_field("lag", group.get_total_lag())
      .add_field("blocked_by", group.list_blocking_transactions());
}

std::vector<ReportRow> make_group_rows(const client::LagReport& report, GroupReportKind kind,
                                       OutputFormat output_format) {
  std::vector<ReportRow> rows;
  for (const GroupLag& group : report.groups) {
    if (kind == GroupReportKind::members) add_member_rows(rows, group);
    if (kind == GroupReportKind::partitions) add_partition_rows(rows, group, output_format);
    if (kind == GroupReportKind::summary) add_summary_row(rows, group);
  }
  return rows;
}

std::vector<ReportRow> remove_fields(const std::vector<ReportRow>& rows,
                                     std::initializer_list<std::string_view> names) {
  std::vector<ReportRow> reduced_rows(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const auto& [name, value] : rows[i].get_fields()) {
      if (!std::ranges::contains(names, name)) reduced_rows[i].add_field(name, value);
    }
  }
  return reduced_rows;
}

// Explains what the tables of `group` omit on a terminal.
std::string format_group_notes(const GroupLag& group) {
  std::map<std::string, std::vector<std::string>> blocked_partitions;
  std::vector<std::string> offline_partitions;
  std::int64_t expired_count = 0;
  for (const auto& [partition, lag] : group.partitions) {
    const std::string name = escape_unprintable(partition.to_string());
    if (const auto& transaction = lag.blocking_transaction) {
      blocked_partitions[client::get_transaction_name(*transaction)].push_back(
          fmt::format("{} at offset {}", name, transaction->first_offset));
    }
    if (lag.is_offline) offline_partitions.push_back(name);
    expired_count += lag.get_expired_count().value_or(0);
  }
  std::string notes;
  const auto add_note = [&notes](const std::string& note) { notes += apply_style(note, TextStyle::yellow) + '\n'; };
  for (const auto& [transaction, partitions] : blocked_partitions) {
    add_note(fmt::format("open transaction {} blocks read_committed consumers: {}", quote(transaction),
                         client::format_names(partitions, max_names_in_note)));
  }
  if (!offline_partitions.empty())
    add_note("no leader reports the end of " + client::format_names(offline_partitions, max_names_in_note));
  if (expired_count > 0)
    add_note(fmt::format("deleted before the group read them: {}", format_count(expired_count, "record")));
  return notes;
}

std::string format_group_details(const GroupLag& group) {
  const client::GroupDescription& description = group.description;
  const std::optional<std::int64_t> lag = group.get_total_lag();
  std::string text = fmt::format("{} is {}, with {} ({} protocol){}\n{}", escape_unprintable(description.name),
                                 colorize_state(escape_unprintable(description.state)),
                                 format_count(std::ssize(description.members), "member"), description.protocol,
                                 lag ? fmt::format(" and a lag of {}", *lag) : "", format_group_notes(group));
  std::vector<ReportRow> members;
  add_member_rows(members, group);
  if (!members.empty()) text += '\n' + format_table(remove_fields(members, {"group", "partitions"}));
  std::vector<ReportRow> partitions;
  add_partition_rows(partitions, group, OutputFormat::table);
  if (!partitions.empty()) text += '\n' + format_table(remove_fields(partitions, {"group", "expired", "blocked_by"}));
  return text;
}

std::string format_terminal_report(const client::LagReport& report, GroupReportKind kind) {
  if (kind != GroupReportKind::partitions) return format_table(make_group_rows(report, kind, OutputFormat::table));
  std::string text;
  for (const GroupLag& group : report.groups) text += (text.empty() ? "" : "\n") + format_group_details(group);
  return text;
}

}  // namespace

Result<> print_group_report(const client::LagReport& report, GroupReportKind kind, OutputFormat output_format) {
  if (is_for_terminal(output_format)) return write_stdout(format_terminal_report(report, kind));
  return print_rows(make_group_rows(report, kind, output_format), output_format);
}

Task<Result<>> GroupWatchView::take_sample(client::Cluster& cluster) {
  Result<client::LagReport> report = co_await client::fetch_lag_report(cluster, names_);
  if (!report && sample_time_ < 0) co_return make_error(report.error());
  report_ = report ? std::move(*report) : client::LagReport{.errors = {report.error()}};
  sample_time_ = cluster.get_scope().get_loop().get_clock().get_wall_time();
  co_return Result<>();
}

std::vector<std::string> GroupWatchView::render_lines(TerminalSize size) const {
  std::vector<std::string> lines{
      apply_style(format_time(sample_time_).substr(11, 8) + " UTC    [q]uit", TextStyle::dim)};
  for (const Error& error : report_.errors | std::views::take(max_names_in_note))
    lines.push_back(apply_style(escape_unprintable(error.message), TextStyle::red));
  lines.emplace_back();
  for (const auto line : format_terminal_report(report_, kind_) | std::views::split('\n'))
    lines.emplace_back(std::string_view(line));
  if (lines.back().empty()) lines.pop_back();
  if (lines.size() > size.row_count) {
    const std::size_t hidden_count = lines.size() - size.row_count + 1;
    lines.resize(size.row_count);
    lines.back() = apply_style(fmt::format("and {} more lines", hidden_count), TextStyle::dim);
  }
  return lines;
}

Result<> GroupWatchView::print_sample() const {
  for (const Error& error : report_.errors) print_diagnostic(error.message);
  std::vector<ReportRow> rows = make_group_rows(report_, kind_, output_format_);
  for (ReportRow& row : rows)
    row.add_field("time", ReportValue(sample_time_).with_plain_text(format_time(sample_time_)));
  return print_rows(rows, output_format_);
}

}  // namespace mq::tools
