#include "tools/kafka_group_report.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>

#include "base/json.h"

namespace mq::tools {
namespace {

struct KafkaColumn {
  std::string_view heading;
  std::size_t min_width = 15;
  bool is_shown = true;
};
using KafkaRows = std::vector<std::vector<ReportValue>>;

std::string format_kafka_table(const std::vector<KafkaColumn>& columns, const KafkaRows& rows) {
  std::vector<std::string> lines(rows.size() + 1);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].is_shown) continue;
    std::size_t width = columns[i].min_width;
    for (const auto& row : rows) width = std::max(width, row[i].plain_text.size());
    lines.front() += fmt::format("{:<{}} ", columns[i].heading, width);
    for (std::size_t row = 0; row < rows.size(); ++row)
      lines[row + 1] += fmt::format("{:<{}} ", rows[row][i].plain_text, width);
  }
  std::string table;
  for (const std::string& line : lines) table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return table;
}

// Returns a string such as "audit:0;orders:0,1" for the sorted `partitions`.
std::string format_kafka_assignment(const std::vector<TopicPartition>& partitions) {
  std::string text;
  for (std::size_t i = 0; i < partitions.size(); ++i) {
    const auto& [topic, index] = partitions[i];
    const bool is_same_topic = i > 0 && partitions[i - 1].topic == topic;
    text += is_same_topic ? fmt::format(",{}", index) : fmt::format("{}{}:{}", i == 0 ? "" : ";", topic, index);
  }
  return text;
}

}  // namespace

std::string format_kafka_group_list(const std::vector<protocol::ListGroupsResponse::Group>& groups, bool includes_type,
                                    bool includes_state) {
  std::size_t name_width = 15;
  KafkaRows rows;
  for (const auto& group : groups) {
    name_width = std::max(name_width, group.group.size());
    std::string type = group.type.empty() ? "unknown" : group.type;
    type.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(type.front())));
    rows.push_back({group.group, type, group.state});
  }
  return format_kafka_table({{"GROUP", name_width + 10}, {"TYPE", 20, includes_type}, {"STATE", 20, includes_state}},
                            rows);
}

std::string format_kafka_group_offsets(const client::GroupLag& group, bool is_verbose) {
  if (group.partitions.empty()) return "";
  const auto& members = group.description.members;
  // Members with more partitions come first, and partitions without a member last.
  std::map<std::pair<std::int64_t, std::optional<std::size_t>>, KafkaRows> rows_by_member;
  const client::GroupDescription::Member no_member;
  for (const auto& [partition, lag] : group.partitions) {
    const auto& member = lag.member_index ? members[*lag.member_index] : no_member;
    const auto& [offset, epoch] = lag.committed;
    rows_by_member[{-std::ssize(member.partitions), lag.member_index}].push_back(
        {group.description.name, partition.topic, partition.partition,
         epoch.is_valid() ? ReportValue(epoch) : ReportValue(), offset.is_valid() ? ReportValue(offset) : ReportValue(),
         lag.range ? ReportValue(lag.range->end) : ReportValue(), lag.get_lag(), member.id, member.host,
         member.client_id});
  }
  const auto rows = std::ranges::to<KafkaRows>(rows_by_member | std::views::values | std::views::join);
  return '\n' + format_kafka_table({{"GROUP"},
                                    {"TOPIC"},
                                    {"PARTITION", 10},
                                    {"LEADER-EPOCH", 15, is_verbose},
                                    {"CURRENT-OFFSET"},
                                    {"LOG-END-OFFSET"},
                                    {"LAG"},
                                    {"CONSUMER-ID"},
                                    {"HOST"},
                                    {"CLIENT-ID"}},
                                   rows);
}

std::string format_kafka_group_members(const client::GroupDescription& group, bool is_verbose) {
  using Member = client::GroupDescription::Member;
  KafkaRows rows;
  for (const Member& member : group.members) {
    rows.push_back({group.name, member.id, member.instance_id, member.host, member.client_id, member.partitions.size(),
                    member.epoch, format_kafka_assignment(member.partitions), group.assignment_epoch,
                    format_kafka_assignment(member.target_partitions), member.uses_consumer_protocol});
  }
  const bool has_static_member =
      std::ranges::any_of(group.members, [](const Member& member) { return member.instance_id.has_value(); });
  const bool is_migrating = std::ranges::contains(group.members, true, &Member::uses_consumer_protocol) &&
                            std::ranges::contains(group.members, false, &Member::uses_consumer_protocol);
  return '\n' + format_kafka_table({{"GROUP"},
                                    {"CONSUMER-ID"},
                                    {"GROUP-INSTANCE-ID", 17, has_static_member},
                                    {"HOST"},
                                    {"CLIENT-ID"},
                                    {"#PARTITIONS"},
                                    {"CURRENT-EPOCH", 15, is_verbose},
                                    {"CURRENT-ASSIGNMENT", 20, is_verbose},
                                    {"TARGET-EPOCH", 15, is_verbose},
                                    {"TARGET-ASSIGNMENT", 20, is_verbose},
                                    {"UPGRADED", 0, is_verbose && is_migrating}},
                                   rows);
}

std::string format_kafka_group_state(const client::GroupDescription& group, const client::Cluster& cluster,
                                     bool is_verbose) {
  const auto broker = cluster.get_brokers().find(group.coordinator);
  const std::string coordinator = fmt::format(
      "{}  ({})", broker == cluster.get_brokers().end() ? "-" : broker->second.to_string(), group.coordinator);
  const KafkaRows rows{{group.name, coordinator, group.assignor, group.state, group.epoch, group.assignment_epoch,
                        group.members.size()}};
  return '\n' + format_kafka_table({{"GROUP"},
                                    {"COORDINATOR (ID)", 25},
                                    {"ASSIGNMENT-STRATEGY", 20},
                                    {"STATE", 20},
                                    {"GROUP-EPOCH", 15, is_verbose},
                                    {"TARGET-ASSIGNMENT-EPOCH", 25, is_verbose},
                                    {"#MEMBERS"}},
                                   rows);
}

std::string format_kafka_group_warning(const client::GroupDescription& group) {
  const std::string name = escape_unprintable(group.name);
  if (group.state == "Empty") return fmt::format("\nConsumer group '{}' has no active members.\n", name);
  return group.is_rebalancing() ? fmt::format("\nWarning: Consumer group '{}' is rebalancing.\n", name) : "";
}

std::string format_kafka_offset_resets(const std::vector<client::OffsetResetPlan>& plans) {
  KafkaRows rows;
  for (const client::OffsetResetPlan& plan : plans) {
    for (const client::OffsetChange& change : plan.changes)
      rows.push_back({plan.group, change.name.topic, change.name.partition, change.new_offset});
  }
  return '\n' +
         (rows.empty() ? "" : format_kafka_table({{"GROUP"}, {"TOPIC"}, {"PARTITION", 10}, {"NEW-OFFSET"}}, rows));
}

std::string format_kafka_offset_deletions(const std::map<TopicPartition, Result<>>& results) {
  KafkaRows rows;
  for (const auto& [partition, result] : results)
    rows.push_back({partition.topic, partition.partition, result ? "Successful" : "Error: " + result.error().message});
  return '\n' + format_kafka_table({{"TOPIC"}, {"PARTITION", 10}, {"STATUS"}}, rows);
}

}  // namespace mq::tools
