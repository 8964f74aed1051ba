#pragma once
#include <deque>

#include "quorum/messages.h"

namespace mq::quorum {

// A node's persistent Raft state: its server id, term and vote, a snapshot and the entries after the snapshot. The
// state is kept in memory and in one file of checksummed blocks. The first block holds the snapshot, and changes only
// when the file is rewritten. Each later block is a single synced change, so only the last block can be torn.
class RaftLog {
 public:
  struct Vote {
    Term term = 0;
    ServerId candidate = 0;
    bool operator==(const Vote&) const = default;
    void visit_fields(auto& f) { f(term)(candidate); }
  };

  RaftLog(env::Disk& disk, env::Clock& clock, env::Path directory);

  // A missing file is not an error.
  [[nodiscard]] Result<> load_log();
  // Like load_log(), but does not write to the file. Only the getters may be used afterwards.
  [[nodiscard]] Result<> read_log();
  // The bootstrap node passes the cluster's first entry in `entries`.
  [[nodiscard]] Result<> create_log(Uuid cluster, ServerId server_id, std::vector<Entry> entries);
  // Keeps the vote and the entries. After disk_full nothing has changed.
  [[nodiscard]] Result<> replace_server_id(ServerId server_id);
  [[nodiscard]] bool has_file() const { return file_ != nullptr; }

  // Allocates `bytes` for new entries, in addition to a reserve for elections. disk_full is recoverable.
  [[nodiscard]] Result<> reserve_space(std::size_t bytes);
  // Atomic and durable. `entries` replace all entries from index `first_index` on.
  [[nodiscard]] Result<> save_change(Vote vote, Index first_index, std::vector<Entry> entries);
  // Stores a hint for the next start, without a sync.
  [[nodiscard]] Result<> store_commit_index(Index index);
  // Replaces the entries that `snapshot` covers, of which `trailing_count` stay in memory, or all entries if `snapshot`
  // does not match them. After disk_full nothing has changed.
  [[nodiscard]] Result<> save_snapshot(Vote vote, Snapshot snapshot, std::size_t trailing_count);
  [[nodiscard]] bool has_space_for(const Snapshot& snapshot);

  [[nodiscard]] Uuid get_cluster_id() const { return cluster_; }
  [[nodiscard]] ServerId get_server_id() const { return server_id_; }
  [[nodiscard]] Vote get_vote() const { return vote_; }
  [[nodiscard]] Index get_commit_index() const { return commit_index_; }
  [[nodiscard]] const Snapshot& get_snapshot() const { return snapshot_; }
  [[nodiscard]] Index get_last_index() const { return first_index_ + entries_.size() - 1; }
  [[nodiscard]] const Entry& get_entry(Index index) const { return entries_.at(index - first_index_); }
  // These functions return zero if the entry at `index` is unknown.
  [[nodiscard]] Term get_term_at(Index index) const;
  [[nodiscard]] EntryId get_entry_id(Index index) const;

 private:
  struct Header;
  struct Change;

  [[nodiscard]] env::Path get_path() const { return directory_ + "/log"; }
  [[nodiscard]] Result<> rewrite_file(const Snapshot& snapshot, const Change& tail_change);
  // Returns the position of the last block of `bytes`, which are the contents of the file.
  [[nodiscard]] Result<std::uint64_t> parse_log(std::string_view bytes);
  [[nodiscard]] Result<> write_trailer();
  [[nodiscard]] Result<> grow_file(std::size_t bytes);
  void apply_change(Change change);

  env::Disk& disk_;
  env::Clock& clock_;
  env::Path directory_;
  std::shared_ptr<env::File> file_;
  std::uint64_t magic_ =
      0;  // Starts each block. The value is random, so that the contents of an entry cannot be mistaken for a block.
  std::uint64_t end_position_ = 0;
  std::uint64_t allocated_bytes_ = 0;

  Uuid cluster_;
  ServerId server_id_ = 0;
  Vote vote_;
  Index commit_index_ = 0;
  Snapshot snapshot_;
  Index first_index_ = 1;
  std::deque<Entry> entries_;
};

}  // namespace mq::quorum
