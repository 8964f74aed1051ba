#pragma once
#include "client/cluster.h"
#include "mirror/destination.h"
#include "mirror/notices.h"
#include "mirror/record_search.h"

namespace mq::mirror {

// Copies the commits of groups, each whenever it changes in the source or is missing in the destination.
class CommitCopier {
 public:
  // `contents` reads `cluster`, to which `destination` writes. Unless `is_backup`, it never lowers a commit that a
  // consumer may have written, since the group may have moved to the destination.
  CommitCopier(Source& source, client::Cluster& cluster, Source& contents, const Destination& destination,
               bool is_backup, Notices& notices)
      : source_(source),
        cluster_(cluster),
        contents_(contents),
        destination_(destination),
        is_backup_(is_backup),
        notices_(notices) {}

  // `positions` has the partitions that are being copied, and the source offsets below which all is written.
  // Unless `is_last`, it does nothing while a coordinator of the destination is down.
  Task<Result<>> copy_commits(GroupCommits source_commits, EpochOffsets positions, bool is_last);
  [[nodiscard]] std::size_t get_group_count() const { return copied_commits_.size(); }
  // Fails if the last copy_commits() has left a group without an offset, because the group has members.
  [[nodiscard]] Result<> check_complete() const { return completeness_; }

 private:
  struct CopiedCommit {
    Commit source_commit;
    Offset written_offset;  // Invalid if the destination has kept a commit of its own.
  };
  using CopiedCommits = std::map<TopicPartition, CopiedCommit>;

  Task<Result<>> copy_group_commits(std::string group, Commits commits, Commits existing_commits,
                                    const EpochOffsets& positions);
  // Deletes those of `existing_commits` whose partition is in `positions` but not in `commits`.
  Task<Result<>> delete_extra_commits(const std::string& group, const Commits& commits, const Commits& existing_commits,
                                      const EpochOffsets& positions);
  // Returns a higher translation of the start of `source_range` than `min_offset` if there is a safe one. It keeps an
  // inexact translation from rewinding a group.
  Task<Result<Offset>> refine_translation(const TopicPartition& partition, OffsetRange source_range, Offset min_offset,
                                          const CopiedCommit& copied_commit);
  // Returns whether `existing_commit` is the destination's own, which has to stay if it is higher than the source's.
  [[nodiscard]] bool is_own_commit(const Commit& existing_commit, const CopiedCommit& copied_commit) const;

  Source& source_;
  client::Cluster& cluster_;
  Source& contents_;
  const Destination& destination_;
  bool is_backup_;
  Notices& notices_;
  std::map<std::string, CopiedCommits> copied_commits_;  // By group.
  Result<> completeness_;
};

}  // namespace mq::mirror
