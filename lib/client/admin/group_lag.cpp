#include "client/admin/group_lag.h"

#include <algorithm>
#include <set>
#include <utility>

#include "client/admin/groups.h"

namespace mq::client {
namespace {

GroupLag make_group_lag(const Cluster& cluster, GroupDescription description, const LogRanges& log_ranges) {
  GroupLag group{std::move(description)};
  for (const auto& [partition, position] : group.description.committed_offsets)
    group.partitions[partition].committed = position;
  for (const auto& [partition, lag] : group.description.reported_lags) group.partitions[partition].reported_lag = lag;
  for (std::size_t index = 0; index < group.description.members.size(); ++index) {
    for (const TopicPartition& partition : group.description.members[index].partitions)
      group.partitions[partition].member_index = index;
  }
  for (auto& [partition, lag] : group.partitions) {
    const auto entry = log_ranges.ranges.find(partition);
    if (entry == log_ranges.ranges.end()) {
      lag.is_offline = is_existing_partition(cluster, partition);
      continue;
    }
    const LogRange& range = lag.range.emplace(entry->second);
    // A group whose commit is beyond the last stable offset reads uncommitted records.
    if (range.last_stable < range.end && lag.committed.offset <= range.last_stable)
      lag.blocking_transaction = {.name = partition, .first_offset = range.last_stable, .high_watermark = range.end};
  }
  return group;
}

// DescribeProducers needs the Read operation on the topic. Without it, the transactions stay unnamed.
Task<> identify_blocking_transactions(Cluster& cluster, std::vector<GroupLag>& groups) {
  std::set<TopicPartition> partitions;
  for (const GroupLag& group : groups) {
    for (const auto& [partition, lag] : group.partitions) {
      if (lag.blocking_transaction) partitions.insert(partition);
    }
  }
  if (partitions.empty()) co_return;
  const auto transactions = co_await find_partition_transactions(cluster, {partitions.begin(), partitions.end()});
  if (!transactions) co_return;
  std::map<TopicPartition, std::optional<OpenTransaction>> oldest_transactions;
  for (const OpenTransaction& transaction : *transactions) {
    if (transaction.is_first) oldest_transactions[transaction.name] = transaction;
  }
  for (GroupLag& group : groups) {
    for (auto& [partition, lag] : group.partitions) {
      if (!lag.blocking_transaction) continue;
      const std::optional<OpenTransaction>& oldest = oldest_transactions[partition];
      // Otherwise the transaction has ended since the last stable offset was read.
      const bool is_still_open = oldest && oldest->first_offset <= lag.blocking_transaction->first_offset;
      lag.blocking_transaction = is_still_open ? oldest : std::nullopt;
    }
  }
}

}  // namespace

std::optional<std::int64_t> PartitionLag::get_lag() const {
  if (!range || !committed.offset.is_valid()) return std::nullopt;
  const std::int64_t lag = std::max<std::int64_t>(range->end - std::max(committed.offset, range->start), 0);
  return std::min(lag, reported_lag.value_or(lag));
}

std::optional<std::int64_t> PartitionLag::get_expired_count() const {
  if (!range || !committed.offset.is_valid()) return std::nullopt;
  return std::max<std::int64_t>(range->start - committed.offset, 0);
}

std::optional<std::int64_t> GroupLag::get_total_lag() const {
  std::optional<std::int64_t> total_lag;
  for (const auto& [partition, lag] : partitions) {
    if (lag.is_offline && lag.committed.offset.is_valid()) return std::nullopt;
    if (const auto partition_lag = lag.get_lag()) total_lag = total_lag.value_or(0) + *partition_lag;
  }
  return total_lag;
}

std::vector<std::string> GroupLag::list_blocking_transactions() const {
  std::set<std::string> names;
  for (const auto& [partition, lag] : partitions) {
    if (lag.blocking_transaction) names.insert(get_transaction_name(*lag.blocking_transaction));
  }
  return {names.begin(), names.end()};
}

std::string get_transaction_name(const OpenTransaction& transaction) {
  return transaction.id.value_or(transaction.producer.is_valid() ? fmt::format("producer:{}", transaction.producer)
                                                                 : "producer:unknown");
}

Task<LagReport> build_lag_report(Cluster& cluster, GroupDescriptions descriptions, const LogRanges& log_ranges,
                                 bool requires_groups) {
  LagReport report;
  for (auto& [name, description] : descriptions) {
    if (description) {
      report.groups.push_back(make_group_lag(cluster, std::move(*description), log_ranges));
    } else if (requires_groups || description.error().code != ErrorCode::group_id_not_found) {
      report.errors.push_back(description.error());
    }
  }
  if (!log_ranges.status) report.errors.push_back(log_ranges.status.error());
  co_await identify_blocking_transactions(cluster, report.groups);
  co_return report;
}

Task<Result<LagReport>> fetch_lag_report(Cluster& cluster, std::vector<std::string> names) {
  const bool requires_groups = !names.empty();
  if (requires_groups) {
    MQ_AWAIT(load_brokers_result, cluster.load_brokers());
  } else {
    MQ_AWAIT(groups, list_groups(cluster));
    for (const auto& group : *groups) {
      if (is_consumer_group(group) || group.type == "share" || group.type == "streams") names.push_back(group.group);
    }
  }
  // The commits are read before the end offsets, so a lag is never understated.
  GroupDescriptions descriptions = co_await describe_groups(cluster, std::move(names));
  std::set<TopicPartition> partitions;
  for (const auto& [name, description] : descriptions) {
    if (!description) continue;
    for (const auto& [partition, position] : description->committed_offsets) partitions.insert(partition);
    for (const auto& member : description->members)
      partitions.insert(member.partitions.begin(), member.partitions.end());
  }
  if (!partitions.empty() || !requires_groups) {
    MQ_AWAIT(load_result, cluster.load_all_topics());
  }
  const Result<> listing_status = requires_groups ? Result<>() : check_group_coordinators(cluster);
  const LogRanges log_ranges = co_await fetch_log_ranges(cluster, {partitions.begin(), partitions.end()});
  LagReport report = co_await build_lag_report(cluster, std::move(descriptions), log_ranges, requires_groups);
  if (!listing_status) report.errors.push_back(listing_status.error());
  co_return report;
}

}  // namespace mq::client
