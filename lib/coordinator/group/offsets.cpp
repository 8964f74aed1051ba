#include "coordinator/group/offsets.h"

#include <limits>
#include <ranges>

namespace mq::coordinator {
namespace {

// Returns the entries of `topic` in `entries`, which is a map by partition, or all entries if there is no `topic`.
auto get_topic_entries(const auto& entries, const std::optional<std::string>& topic) {
  using Limits = std::numeric_limits<std::int32_t>;
  return topic ? std::ranges::subrange(entries.lower_bound({*topic, Limits::min()}),
                                       entries.upper_bound({*topic, Limits::max()}))
               : std::ranges::subrange(entries.begin(), entries.end());
}

}  // namespace

void Offsets::commit_offset(const TopicPartition& partition, OffsetValue value) {
  if (committed_offsets_.insert_or_assign(partition, Commit{std::move(value), ++commit_count_}).second)
    index_.emplace(partition.topic, group_id_);
}

void Offsets::commit_in_transaction(ProducerId producer, const TopicPartition& partition, OffsetValue value) {
  pending_offsets_[partition][producer] = {std::move(value), ++commit_count_};
  partitions_by_producer_[producer].insert(partition);
  index_.emplace(partition.topic, group_id_);
}

void Offsets::end_transaction(ProducerId producer, bool should_commit) {
  const auto transaction = partitions_by_producer_.extract(producer);
  if (!transaction) return;
  for (const TopicPartition& partition : transaction.mapped()) {
    auto& pending_commits = pending_offsets_.at(partition);
    Commit pending_commit = std::move(pending_commits.extract(producer).mapped());
    if (pending_commits.empty()) pending_offsets_.erase(partition);
    if (!should_commit) {
      unindex_if_unused(partition.topic);
      continue;
    }
    Commit& current_commit = committed_offsets_[partition];
    if (pending_commit.sequence > current_commit.sequence) current_commit = std::move(pending_commit);
  }
}

void Offsets::erase(const TopicPartition& partition) {
  committed_offsets_.erase(partition);
  if (const auto pending_commits = pending_offsets_.extract(partition)) {
    for (const ProducerId producer : pending_commits.mapped() | std::views::keys) {
      std::set<TopicPartition>& partitions = partitions_by_producer_.at(producer);
      partitions.erase(partition);
      if (partitions.empty()) partitions_by_producer_.erase(producer);
    }
  }
  unindex_if_unused(partition.topic);
}

void Offsets::unindex_if_unused(const std::string& topic) {
  if (get_topic_entries(committed_offsets_, topic).empty() && get_topic_entries(pending_offsets_, topic).empty())
    index_.erase({topic, group_id_});
}

std::vector<TopicPartition> Offsets::select_offsets(
    const std::function<bool(const TopicPartition&, const OffsetValue&)>& predicate,
    const std::optional<std::string>& topic) const {
  std::vector<TopicPartition> selected_partitions;
  for (const auto& [partition, commit] : get_topic_entries(committed_offsets_, topic)) {
    if (predicate(partition, commit.value)) selected_partitions.push_back(partition);
  }
  for (const auto& [partition, pending_commits] : get_topic_entries(pending_offsets_, topic)) {
    for (const Commit& commit : pending_commits | std::views::values) {
      if (predicate(partition, commit.value)) selected_partitions.push_back(partition);
    }
  }
  return selected_partitions;
}

}  // namespace mq::coordinator
