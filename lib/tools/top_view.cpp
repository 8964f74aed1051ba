#include "tools/top_view.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/json.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "tools/report.h"
#include "tools/top_layout.h"

namespace mq::tools {
namespace {

constexpr std::size_t max_problem_lines = 3;
constexpr auto sort_order_names =
    std::to_array<std::pair<TopSortOrder, std::string_view>>({{TopSortOrder::lag, "lag"},
                                                              {TopSortOrder::rate, "rate"},
                                                              {TopSortOrder::size, "size"},
                                                              {TopSortOrder::name, "name"}});

using SortKey = std::pair<std::optional<double>, std::optional<double>>;

SortKey get_sort_key(const TopicSample& topic, TopSortOrder order) {
  if (order == TopSortOrder::size) return {topic.size_bytes, topic.record_rate};
  return order == TopSortOrder::lag ? SortKey(topic.max_lag.value_or(0), topic.record_rate)
                                    : SortKey(topic.record_rate, topic.max_lag);
}

SortKey get_sort_key(const GroupSample& group, TopSortOrder order) {
  return order == TopSortOrder::rate ? SortKey(group.record_rate, group.lag) : SortKey(group.lag, group.record_rate);
}

// Returns the entries of `samples` in descending order, and by name among equals.
template <class Sample>
auto sort_samples(const std::map<std::string, Sample>& samples, TopSortOrder order) {
  std::vector<const std::pair<const std::string, Sample>*> entries;
  entries.reserve(samples.size());
  for (const auto& entry : samples) entries.push_back(&entry);
  if (order == TopSortOrder::name) return entries;
  std::ranges::stable_sort(entries, std::greater(),
                           [order](const auto* entry) { return get_sort_key(entry->second, order); });
  return entries;
}

// Returns a string such as "0", "2.5", "950" or "12.3k".
std::string format_quantity(std::optional<double> quantity) {
  if (!quantity) return "-";
  double value = *quantity;
  std::string_view prefixes = " kMGTPE";
  while (std::abs(value) >= 999.5 && prefixes.size() > 1) {
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  if (prefixes.front() != ' ') return fmt::format("{:.1f}{}", value, prefixes.front());
  value = std::abs(value) < 10 ? std::round(value * 10) / 10 : std::round(value);
  return fmt::format("{:g}", value == 0 ? 0 : value);
}

std::string format_bytes(std::optional<double> bytes) {
  return bytes ? format_size(static_cast<std::uint64_t>(*bytes)) : "-";
}

std::string format_lag_trend(std::optional<double> lag_rate) {
  std::string text = format_quantity(lag_rate);
  if (!lag_rate || text == "0") return text;
  return *lag_rate > 0 ? apply_style("+" + text, TextStyle::red) : apply_style(text, TextStyle::green);
}

std::string format_catch_up_time(const GroupSample& group) {
  const std::optional<double> seconds = group.get_catch_up_seconds();
  if (!seconds) return group.lag_rate ? "never" : "-";
  if (*seconds > 99 * 86'400) return ">99d";
  // The estimate is rounded up to its two largest units.
  const double unit = *seconds > 86'400 ? 3600 : *seconds > 3600 ? 60 : 1;
  const std::chrono::seconds duration(static_cast<std::int64_t>(std::ceil(*seconds / unit) * unit));
  return duration == 0s ? "0s" : format_duration(duration);
}

TopTable make_broker_table(const ClusterSample& sample) {
  TopTable table{{{"BROKER", false},
                  {"STATE", false},
                  {"ADDRESS", false, 3},
                  {"LEADERS", true, 1},
                  {"REPLICAS", true, 4},
                  {"RECORDS/S"},
                  {"SIZE", true, 0, 10},
                  {"FREE", true, 2, 10}},
                 "RATE"};
  for (const auto& [node, broker] : sample.brokers) {
    table.rows.push_back(
        {{fmt::format("{}{}", node, broker.is_controller ? " controller" : ""), colorize_state(broker.state),
          ReportValue(broker.address).plain_text, std::to_string(broker.leader_count),
          std::to_string(broker.replica_count), format_quantity(broker.record_rate), format_bytes(broker.size_bytes),
          format_bytes(broker.free_bytes)},
         &broker.rate_history});
  }
  return table;
}

TopTable make_topic_table(const ClusterSample& sample, TopSortOrder order) {
  TopTable table{{{"TOPIC", false},
                  {"PARTITIONS", true, 3},
                  {"RECORDS/S"},
                  {"BYTES/S", true, 2, 10},
                  {"SIZE", true, 1, 10},
                  {"MAX LAG"}},
                 "RATE"};
  for (const auto* entry : sort_samples(sample.topics, order)) {
    const auto& [name, topic] = *entry;
    table.rows.push_back(
        {{ReportValue(name).plain_text, std::to_string(topic.partition_count), format_quantity(topic.record_rate),
          format_bytes(topic.byte_rate), format_bytes(topic.size_bytes), format_quantity(topic.max_lag)},
         &topic.rate_history});
  }
  return table;
}

TopTable make_group_table(const ClusterSample& sample, TopSortOrder order) {
  TopTable table{{{"GROUP", false},
                  {"STATE", false, 2},
                  {"MEMBERS", true, 4},
                  {"RECORDS/S", true, 3},
                  {"LAG", true, 0, 6},
                  {"LAG/S", true, 0, 7},
                  {"CATCH-UP", true, 1}},
                 "LAG"};
  const bool is_any_blocked =
      std::ranges::any_of(sample.groups, [](const auto& entry) { return !entry.second.blocking_transactions.empty(); });
  if (is_any_blocked) table.columns.push_back({"BLOCKED BY", false, 5});
  for (const auto* entry : sort_samples(sample.groups, order)) {
    const auto& [name, group] = *entry;
    // Both rebalancing states of the classic protocol are too long for a narrow terminal.
    const std::string state = group.state.ends_with("Rebalance") ? "Rebalancing" : escape_unprintable(group.state);
    table.rows.push_back(
        {{ReportValue(name).plain_text, colorize_state(state), std::to_string(group.member_count),
          format_quantity(group.record_rate), format_quantity(group.lag), format_lag_trend(group.lag_rate),
          format_catch_up_time(group), truncate_text(ReportValue(group.blocking_transactions).plain_text, 30)},
         &group.lag_history});
  }
  return table;
}

std::string format_top_summary(const ClusterSample& sample) {
  std::optional<double> record_rate;
  for (const auto& [name, topic] : sample.topics) {
    if (topic.record_rate) record_rate = record_rate.value_or(0) + *topic.record_rate;
  }
  return fmt::format("{}  {} UTC  {}, {}, {}, {} records/s", apply_style("mq top", TextStyle::bold),
                     format_time(sample.time).substr(11, 8), format_count(std::ssize(sample.brokers), "broker"),
                     format_count(std::ssize(sample.topics), "topic"), format_count(std::ssize(sample.groups), "group"),
                     format_quantity(record_rate));
}

std::string format_key_help(TopSortOrder current_order) {
  std::string help = apply_style("sort by", TextStyle::dim);
  for (const auto& [order, name] : sort_order_names) {
    help += "  " + apply_style(fmt::format("[{}]{}", name.front(), name.substr(1)),
                               order == current_order ? TextStyle::bold : TextStyle::dim);
    if (order == current_order) help += '*';
  }
  return help + apply_style("    [q]uit", TextStyle::dim);
}

ReportValue make_rate_value(std::optional<double> rate) {
  ReportValue value;
  if (rate) value.json = fmt::format("{}", std::round(*rate * 100) / 100 + 0.0);  // The addition turns -0 into 0.
  return value;
}

}  // namespace

std::vector<std::string> TopView::render_lines(TerminalSize size) const {
  const ClusterSample& sample = sampler_.get_sample();
  std::vector<std::string> lines{format_top_summary(sample), format_key_help(sort_order_)};
  for (std::size_t i = 0; i < std::min(sample.problems.size(), max_problem_lines); ++i)
    lines.push_back(apply_style(escape_unprintable(sample.problems[i]), TextStyle::red));
  size.row_count -= std::min(size.row_count, lines.size());
  lines.append_range(render_top_tables(
      {make_broker_table(sample), make_topic_table(sample, sort_order_), make_group_table(sample, sort_order_)}, size));
  return lines;
}

Result<> TopView::print_sample() const {
  const ClusterSample& sample = sampler_.get_sample();
  std::vector<ReportRow> brokers;
  for (const auto& [node, broker] : sample.brokers) {
    brokers.emplace_back()
        .add_field("id", node)
        .add_field("address", broker.address)
        .add_field("state", broker.state)
        .add_field("controller", broker.is_controller)
        .add_field("leaders", broker.leader_count)
        .add_field("replicas", broker.replica_count)
        .add_field("records_per_second", make_rate_value(broker.record_rate))
        .add_field("size_bytes", broker.size_bytes)
        .add_field("free_bytes", broker.free_bytes);
  }
  std::vector<ReportRow> topics;
  for (const auto* entry : sort_samples(sample.topics, sort_order_)) {
    const auto& [name, topic] = *entry;
    topics.emplace_back()
        .add_field("topic", name)
        .add_field("partitions", topic.partition_count)
        .add_field("records_per_second", make_rate_value(topic.record_rate))
        .add_field("bytes_per_second", make_rate_value(topic.byte_rate))
        .add_field("size_bytes", topic.size_bytes)
        .add_field("max_lag", topic.max_lag);
  }
  std::vector<ReportRow> groups;
  for (const auto* entry : sort_samples(sample.groups, sort_order_)) {
    const auto& [name, group] = *entry;
    groups.emplace_back()
        .add_field("group", name)
        .add_field("state", group.state)
        .add_field("members", group.member_count)
        .add_field("records_per_second", make_rate_value(group.record_rate))
        .add_field("lag", group.lag)
        .add_field("lag_per_second", make_rate_value(group.lag_rate))
        .add_field("catch_up_seconds", make_rate_value(group.get_catch_up_seconds()))
        .add_field("blocked_by", group.blocking_transactions);
  }
  ReportRow row;
  row.add_field("time", sample.time).add_field("brokers", brokers).add_field("topics", topics);
  return print_rows({row.add_field("groups", groups).add_field("problems", sample.problems)}, OutputFormat::json);
}

void TopView::handle_key(char key) {
  for (const auto& [order, name] : sort_order_names) {
    if (std::to_underlying(order) == key) sort_order_ = order;
  }
}

}  // namespace mq::tools
