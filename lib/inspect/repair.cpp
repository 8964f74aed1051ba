#include "inspect/repair.h"

#include <algorithm>
#include <set>

#include "inspect/partition_batch_reader.h"
#include "storage/index.h"
#include "storage/producer_state_manager.h"

namespace mq::inspect {
namespace {

class IndexRepair {
 public:
  IndexRepair(env::Disk& disk, Partition partition, const VerificationResult& verification)
      : disk_(disk), partition_(std::move(partition)) {
    for (const Finding& finding : verification.findings) {
      const bool is_stale_index = finding.severity == Severity::note && finding.file.ends_with("index");
      if (finding.severity == Severity::index || is_stale_index) invalid_files_.insert(finding.file);
    }
  }

  Result<std::vector<env::Path>> repair_files(const VerificationResult& verification) {
    // A transaction index depends on all preceding segments.
    const auto last_invalid_abort_index =
        std::find_if(partition_.segments.rbegin(), partition_.segments.rend(), [&](const SegmentFiles& segment) {
          return invalid_files_.contains(segment.get_path_with_suffix(storage::AbortedTransaction::suffix));
        });
    const std::size_t replay_segment_count = partition_.segments.rend() - last_invalid_abort_index;
    for (std::size_t segment_index = 0; segment_index < partition_.segments.size(); ++segment_index) {
      const SegmentFiles& segment = partition_.segments[segment_index];
      if (segment_index < replay_segment_count ||
          invalid_files_.contains(segment.get_path_with_suffix(storage::OffsetEntry::suffix)) ||
          invalid_files_.contains(segment.get_path_with_suffix(storage::TimeEntry::suffix))) {
        MQ_TRY(rebuild_indexes(segment_index));
      }
    }
    if (!verification.epochs.empty() && verification.get_severity() != Severity::corruption) {
      MQ_TRY(
          replace_if_invalid(partition_.get_file_path(storage::epochs_file), encode_epochs(verification.epochs), {}));
    }
    for (const env::Path& path : invalid_files_) {
      // These files can be removed, because a broker rebuilds their state by replaying more of the log.
      if (!path.ends_with(storage::suffix::snapshot) && !path.ends_with(storage::Checkpoint::durable_file)) continue;
      MQ_TRY(disk_.remove(repaired_paths_.emplace_back(path)));
    }
    return repaired_paths_;
  }

 private:
  static constexpr std::uint64_t index_interval = 4096;

  Result<> rebuild_indexes(std::size_t segment_index) {
    const SegmentFiles& segment = partition_.segments[segment_index];
    bool is_valid = true;
    PartitionBatchReader batch_reader(disk_, partition_, [&](const InvalidByteRange& invalid_range) {
      is_valid = is_valid && invalid_range.is_torn;
    });
    batch_reader.set_segment_range(segment_index, segment_index + 1);
    storage::Indexer indexer{std::max(segment.base, Offset(0))};
    std::string offset_index_bytes;
    std::string time_index_bytes;
    std::string abort_index_bytes;
    while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
      indexer.add_batch(*batch, batch_reader.get_position(), index_interval, offset_index_bytes, time_index_bytes);
      if (const auto aborted_transaction = producers_.apply_batch(*batch, 0))
        aborted_transaction->append_to(abort_index_bytes, indexer.base);
      producers_.unreplicated_transactions.clear();
    }
    indexer.append_max_time_entry(time_index_bytes);
    are_all_segments_valid_ = are_all_segments_valid_ && is_valid;
    if (!is_valid) return {};
    MQ_TRY(replace_if_invalid(segment.get_path_with_suffix(storage::OffsetEntry::suffix), offset_index_bytes,
                              segment.log));
    MQ_TRY(replace_if_invalid(segment.get_path_with_suffix(storage::TimeEntry::suffix), time_index_bytes, segment.log));
    if (!are_all_segments_valid_) return {};
    return replace_if_invalid(segment.get_path_with_suffix(storage::AbortedTransaction::suffix), abort_index_bytes,
                              segment.log);
  }

  // If `path` does not exist, the new file gets the owner and mode of `permissions_source`.
  Result<> replace_if_invalid(const env::Path& path, std::string_view contents, const env::Path& permissions_source) {
    if (!invalid_files_.contains(path)) return {};
    const env::Path temporary_path = path + ".tmp";
    const auto write_result = [&]() -> Result<> {
      const auto file = MQ_TRY(disk_.open(temporary_path, env::OpenMode::replace));
      MQ_TRY(file->write(0, contents));
      MQ_TRY(disk_.copy_permissions(disk_.open(path, env::OpenMode::read) ? path : permissions_source, temporary_path));
      MQ_TRY(file->sync());
      return disk_.rename(temporary_path, path);
    }();
    MQ_TRY(disk_.remove(temporary_path));
    MQ_TRY(write_result);
    repaired_paths_.push_back(path);
    return disk_.sync_directory(partition_.directory);
  }

  env::Disk& disk_;
  Partition partition_;
  std::set<env::Path> invalid_files_;
  storage::ProducerStateManager producers_;
  bool are_all_segments_valid_ = true;
  std::vector<env::Path> repaired_paths_;
};

}  // namespace

Result<std::vector<env::Path>> repair_indexes(env::Disk& disk, const Target& target,
                                              const VerificationResult& verification) {
  return IndexRepair(disk, MQ_TRY(Partition::open(disk, target)), verification).repair_files(verification);
}

}  // namespace mq::inspect
