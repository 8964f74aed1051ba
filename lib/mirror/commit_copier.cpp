#include "mirror/commit_copier.h"

#include <ranges>

#include "client/admin/group_offsets.h"
#include "mirror/checkpoints.h"
#include "mirror/cluster_writes.h"
#include "mirror/planner.h"

namespace mq::mirror {

Task<Result<>> CommitCopier::copy_commits(GroupCommits source_commits, EpochOffsets positions, bool is_last) {
  completeness_ = {};
  source_commits.erase(checkpoint_group_name);
  std::vector<std::string> groups;
  for (auto& [group, commits] : source_commits) {
    std::erase_if(commits, [&](const auto& entry) { return !positions.contains(entry.first); });
    // An offset beyond the log end offset would make a consumer reset its position.
    for (auto& [partition, commit] : commits) commit.offset = std::min(commit.offset, positions.at(partition).offset);
    if (!commits.empty() || is_backup_) groups.push_back(group);
  }
  if (groups.empty()) co_return Result<>();
  Result<GroupCommits> existing_commits = co_await contents_.read_commits();
  if (!existing_commits) {
    if (!is_last && client::is_transient(existing_commits.error().code)) co_return Result<>();
    co_return make_error(existing_commits.error());
  }
  const auto start_group = [&](std::size_t index) {
    const std::string& group = groups[index];
    return copy_group_commits(group, std::move(source_commits.at(group)), std::move((*existing_commits)[group]),
                              positions);
  };
  co_return co_await run_concurrently(cluster_.get_scope().get_loop(), groups.size(), start_group);
}

Task<Result<>> CommitCopier::delete_extra_commits(const std::string& group, const Commits& commits,
                                                  const Commits& existing_commits, const EpochOffsets& positions) {
  std::map<std::string, std::vector<std::int64_t>> indexes_by_topic;
  for (const TopicPartition& partition : existing_commits | std::views::keys) {
    if (positions.contains(partition) && !commits.contains(partition))
      indexes_by_topic[partition.topic].push_back(partition.partition);
  }
  if (indexes_by_topic.empty()) co_return Result<>();
  std::vector<client::PartitionSelection> selections;
  for (auto& [topic, indexes] : indexes_by_topic) {
    print_diagnostic(
        fmt::format("deleting the offsets of group {} in topic {} that the source lacks", quote(group), topic));
    selections.push_back({{topic}, std::move(indexes)});
  }
  MQ_AWAIT(results, client::delete_group_offsets(cluster_, group, std::move(selections)));
  for (const Result<>& result : *results | std::views::values) {
    if (!result) co_return result;
  }
  co_return Result<>();
}

Task<Result<Offset>> CommitCopier::refine_translation(const TopicPartition& partition, OffsetRange source_range,
                                                      Offset min_offset, const CopiedCommit& copied_commit) {
  if (min_offset == source_range.start) co_return min_offset;  // No record has a higher offset in its copy.
  if (copied_commit.written_offset.is_valid() && copied_commit.source_commit.offset <= source_range.start)
    co_return std::max(min_offset, copied_commit.written_offset);
  const OffsetRange copied_range{min_offset, destination_.translate_offset(partition, source_range.end)};
  co_return co_await find_copied_offset(source_, contents_, partition, source_range, copied_range);
}

bool CommitCopier::is_own_commit(const Commit& existing_commit, const CopiedCommit& copied_commit) const {
  if (is_backup_) return false;
  // What an earlier run has written is not stored. In doubt, a consumer reads records again rather than skips them.
  if (!copied_commit.source_commit.offset.is_valid()) return existing_commit.may_be_from_consumer;
  return existing_commit.offset != copied_commit.written_offset;
}

Task<Result<>> CommitCopier::copy_group_commits(std::string group, Commits commits, Commits existing_commits,
                                                const EpochOffsets& positions) {
  if (is_backup_) {
    MQ_AWAIT(delete_result, delete_extra_commits(group, commits, existing_commits, positions));
  }
  if (commits.empty()) co_return Result<>();
  CopiedCommits& copied_commits = copied_commits_[group];
  Commits new_commits;
  for (const auto& [partition, commit] : commits) {
    Commit new_commit{destination_.translate_offset(partition, commit.offset), commit.metadata};
    if (const auto entry = existing_commits.find(partition); entry != existing_commits.end()) {
      const Commit& existing_commit = entry->second;
      CopiedCommit& copied_commit = copied_commits[partition];
      if (copied_commit.source_commit == commit) continue;
      const bool is_own = is_own_commit(existing_commit, copied_commit);
      if (!is_own && existing_commit.offset > new_commit.offset) {
        const OffsetRange source_range{commit.offset, positions.at(partition).offset};
        MQ_AWAIT(offset, refine_translation(partition, source_range, new_commit.offset, copied_commit));
        // The search can end too high if either side has lost the record, so it never advances a group.
        new_commit.offset = std::min(*offset, existing_commit.offset);
      }
      if (existing_commit == new_commit) {
        copied_commit = {commit, new_commit.offset};
        continue;
      }
      const bool is_ahead = existing_commit.offset > new_commit.offset;
      if (is_ahead && is_own) {
        notices_.print_once(
            fmt::format("group {} is ahead of the source in topic {} of the destination, so it keeps its offsets there",
                        quote(group), partition.topic));
        copied_commit = {commit};
        continue;
      }
      if (is_ahead ? !is_backup_ : is_own && existing_commit.offset < new_commit.offset) {
        notices_.print_once(fmt::format("{} group {} in topic {} of the destination to the source's offsets",
                                        is_ahead ? "rewinding" : "advancing", quote(group), partition.topic));
      }
    }
    new_commits[partition] = std::move(new_commit);
  }
  client::Coordinator coordinator(cluster_, protocol::CoordinatorKind::group, group);
  Result<> result = co_await commit_offsets(cluster_, coordinator, new_commits);
  const ErrorCode code = get_error_code(result);
  if (code == ErrorCode::unknown_member_id || code == ErrorCode::illegal_generation ||
      code == ErrorCode::rebalance_in_progress) {
    notices_.print_once(
        fmt::format("group {} has members in the destination, so its offsets cannot be changed", quote(group)));
    for (const TopicPartition& partition : new_commits | std::views::keys) {
      if (existing_commits.contains(partition)) continue;
      completeness_ = make_error(ErrorCode::non_empty_group,
                                 "all records are copied, but group {} has members in the destination and no offset "
                                 "for {}; stop them, and repeat the command or run `mq group reset --from-file`",
                                 quote(group), partition.to_string());
    }
    co_return Result<>();
  }
  if (!result) co_return result;
  for (const auto& [partition, commit] : new_commits)
    copied_commits[partition] = {commits.at(partition), commit.offset};
  co_return Result<>();
}

}  // namespace mq::mirror
