#include "inspect/verify.h"

#include <algorithm>

#include "base/parallel.h"
#include "inspect/segment_check.h"
#include "storage/leader_epoch_cache.h"

namespace mq::inspect {
namespace {

using storage::SegmentFileName;

// Checks the invariants that span segments.
class PartitionChecker {
 public:
  PartitionChecker(env::Disk& disk, const Partition& partition, std::span<const SegmentCheckResult> segments)
      : disk_(disk), partition_(partition), segments_(segments) {}

  VerificationResult check_partition(const Target& target) {
    for (std::size_t segment_index = 0; segment_index < segments_.size(); ++segment_index) add_segment(segment_index);
    if (target.file.empty()) {
      check_end();
      check_lost_records();
      for (const std::string& name : partition_.file_names) check_file(name);
    } else if (segments_.empty()) {
      check_file(target.file);
    }
    return std::move(verification_);
  }

 private:
  struct OpenTransaction {
    Offset last_marker;
    Offset start_offset;
  };

  template <class... Args>
  void add_finding(Severity severity, const env::Path& file, std::uint64_t file_position,
                   fmt::format_string<Args...> format, Args&&... args) {
    const bool is_duplicate =
        severity == Severity::index && std::ranges::count(verification_.findings, file, &Finding::file) > 0;
    if (!is_duplicate)
      verification_.findings.push_back(
          {severity, file, file_position, fmt::format(format, std::forward<Args>(args)...)});
  }

  [[nodiscard]] const SegmentFiles& get_segment_files(std::size_t segment_index) const {
    return partition_.segments[partition_.first_segment_index + segment_index];
  }

  void add_segment(std::size_t segment_index) {
    const SegmentCheckResult& segment = segments_[segment_index];
    verification_.findings.insert(verification_.findings.end(), segment.findings.begin(), segment.findings.end());
    verification_.segments += segment.is_deleted ? 0 : 1;
    verification_.batches += segment.batches;
    verification_.bytes += segment.bytes;
    if (segment.is_deleted || segment.has_invalid_range) open_transactions_.clear();
    if (segment.is_deleted) return;

    add_epochs(segment_index);
    if (!segment.has_invalid_range) add_transactions(segment_index);
  }

  void add_epochs(std::size_t segment_index) {
    auto& epochs = verification_.epochs;
    const auto& segment_epochs = segments_[segment_index].epochs;
    if (!epochs.empty() && !segment_epochs.empty() && segment_epochs[0].epoch < epochs.back().epoch) {
      add_finding(Severity::corruption, get_segment_files(segment_index).log, 0,
                  "expected a leader epoch of at least {}, found {}", epochs.back().epoch, segment_epochs[0].epoch);
    }
    for (const storage::EpochStart& entry : segment_epochs) {
      if (epochs.empty() || entry.epoch != epochs.back().epoch) epochs.push_back(entry);
    }
  }

  void add_transactions(std::size_t segment_index) {
    const SegmentCheckResult& segment = segments_[segment_index];
    const env::Path index_path =
        get_segment_files(segment_index).get_path_with_suffix(storage::AbortedTransaction::suffix);
    if (segment.min_abort_start < max_last_stable_offset_) {
      add_finding(Severity::index, max_last_stable_offset_file_, 0,
                  "expected stable offsets up to {}, where a later abort starts, found {}", segment.min_abort_start,
                  max_last_stable_offset_);
    }
    if (segment.max_last_stable_offset > max_last_stable_offset_) max_last_stable_offset_file_ = index_path;
    max_last_stable_offset_ = std::max(max_last_stable_offset_, segment.max_last_stable_offset);

    for (const auto& [producer, boundaries] : segment.transactions) {
      OpenTransaction& open_transaction = open_transactions_[producer];
      const auto error = validate_abort_entry(
          producer, boundaries.first_marker, boundaries.indexed_start, open_transaction.last_marker,
          open_transaction.start_offset.is_valid() ? open_transaction.start_offset : boundaries.first_data_offset);
      if (boundaries.is_abort && error)
        add_finding(Severity::index, index_path, boundaries.entry_position, "{}", *error);
      if (boundaries.first_marker.is_valid()) open_transaction = {boundaries.last_marker};
      if (!open_transaction.start_offset.is_valid()) open_transaction.start_offset = boundaries.open_start_offset;
    }
  }

  void check_end() {
    if (partition_.swap || partition_.log_state.is_truncating_fully) {
      add_finding(Severity::note, partition_.directory, 0,
                  "a {} is in progress or was interrupted; the broker finishes it",
                  partition_.swap ? "compaction" : "reset");
    }
    const auto& checkpoint = partition_.recovery_point;
    if (!checkpoint || partition_.log_state.is_truncating_fully ||
        (!segments_.empty() && (segments_.back().has_invalid_range || segments_.back().is_deleted)))
      return;
    if (segments_.empty()) {
      add_finding(Severity::corruption, partition_.directory, 0,
                  "expected offsets below {}, which were synced, found no segment", checkpoint->end);
      return;
    }
    const SegmentCheckResult& last_segment = segments_.back();
    const bool is_same_position = checkpoint->segment == get_segment_files(segments_.size() - 1).base &&
                                  checkpoint->sizes.log_size == last_segment.bytes;
    if (is_same_position ? last_segment.end != checkpoint->end
                         : std::max(last_segment.end, partition_.log_state.start) < checkpoint->end) {
      add_finding(Severity::corruption, get_segment_files(segments_.size() - 1).log, last_segment.bytes,
                  "expected the log to reach offset {}, up to which it was synced, found that it ends at {}",
                  checkpoint->end, last_segment.end);
    }
  }

  // The broker takes a replica offline, or truncates it, if its log ends below what any of these files records.
  void check_lost_records() {
    const bool is_last_deleted = !segments_.empty() && segments_.back().is_deleted;
    if (verification_.get_severity() == Severity::corruption || partition_.log_state.is_truncating_fully ||
        is_last_deleted)
      return;
    const Offset end_offset = std::max(segments_.empty() ? Offset(0) : segments_.back().end, partition_.log_start);
    const auto check_log_reaches = [&](Offset expected_offset, std::string_view source_name) {
      if (expected_offset <= end_offset || verification_.get_severity() == Severity::corruption) return;
      add_finding(Severity::corruption,
                  segments_.empty() ? partition_.directory : get_segment_files(segments_.size() - 1).log,
                  segments_.empty() ? 0 : segments_.back().bytes,
                  "expected the log to reach offset {}, as {} records, found that it ends at {}", expected_offset,
                  source_name, end_offset);
    };
    check_log_reaches(partition_.durable_end, "the data directory");
    if (partition_.recovery_point) check_log_reaches(partition_.recovery_point->end, storage::Checkpoint::durable_file);
    if (partition_.sync_mark) check_log_reaches(partition_.sync_mark->end, storage::SyncMark::file);
    for (const std::string& name : partition_.file_names) {
      const auto segment_name = SegmentFileName::parse(name);
      const bool is_snapshot = segment_name && segment_name->suffix == storage::suffix::snapshot;
      if (is_snapshot && segment_name->base <= partition_.indexed_segment) check_log_reaches(segment_name->base, name);
    }
  }

  void check_metadata_snapshot(const std::string& name) {
    const auto open_result = Partition::open(disk_, {partition_.directory, name}, partition_.is_live_partition)
                                 .and_then([&](const Partition& snapshot) {
                                   return check_segment(disk_, snapshot, 0, [](std::uint64_t) {});
                                 });
    if (open_result) {
      verification_.findings.append_range(open_result->findings);
    } else {
      add_finding(Severity::unsupported, partition_.get_file_path(name), 0, "{}", open_result.error().message);
    }
  }

  void check_file(const std::string& name) {
    if (name.ends_with(metadata_snapshot_suffix) && !name.starts_with('.')) return check_metadata_snapshot(name);
    const auto segment_name = SegmentFileName::parse(name);
    if (segment_name && (segment_name->base < partition_.log_state.first_segment || partition_.swap ||
                         partition_.log_state.is_truncating_fully))
      return;
    if (name.starts_with('.')) return;  // Skips hidden entries, such as a file server's .snapshot.
    const std::string_view kind = segment_name ? segment_name->suffix : name;
    const env::Path path = partition_.get_file_path(name);
    if (kind == storage::TimeEntry::suffix) return check_has_log(segment_name->base);
    if (get_file_kind(name) != kind || kind == storage::suffix::log || kind.ends_with("index")) return;

    const auto bytes = disk_.read_file(path);
    if (!bytes) {
      if (get_error_code(bytes) != ErrorCode::not_found)
        add_finding(Severity::unsupported, path, 0, "{}", bytes.error().message);
    } else if (kind == storage::suffix::snapshot && segment_name->base <= partition_.indexed_segment) {
      check_parse_result(Severity::index, path, storage::parse_snapshot(*bytes));
    } else if (kind == storage::epochs_file) {
      const auto epochs = storage::parse_epochs(*bytes);
      if (check_parse_result(Severity::index, path, epochs)) check_epochs(path, storage::LeaderEpochCache(*epochs));
    } else if (kind == storage::metadata_file && !bytes->empty()) {
      check_parse_result(Severity::corruption, path, storage::parse_partition_metadata(*bytes));
    } else if ((kind == storage::PersistentLogState::file &&
                !storage::parse_state<storage::PersistentLogState>(*bytes)) ||
               (kind == storage::Checkpoint::durable_file && !storage::parse_state<storage::Checkpoint>(*bytes))) {
      add_finding(kind == storage::PersistentLogState::file ? Severity::corruption : Severity::index, path, 0,
                  "expected contents that match their CRC, found a CRC mismatch");
    }
  }

  bool check_parse_result(Severity severity, const env::Path& path, const auto& parse_result) {
    if (!parse_result) add_finding(severity, path, 0, "{}", parse_result.error().message);
    return parse_result.has_value();
  }

  // A crash can leave empty indexes without a log, but never indexes with entries.
  void check_has_log(Offset base_offset) {
    const std::string log_name = SegmentFileName{base_offset, storage::suffix::log}.to_string();
    if (partition_.has_file(log_name) || partition_.has_file(log_name + ".deleted") ||
        partition_.has_file(log_name + ".swap"))
      return;
    const auto index_file =
        disk_.open(partition_.get_file_path(SegmentFileName{base_offset, storage::TimeEntry::suffix}.to_string()),
                   env::OpenMode::read);
    if (index_file && (*index_file)->size().value_or(0) > 0) {
      add_finding(Severity::corruption, partition_.get_file_path(log_name), 0,
                  "expected a .log file for the existing index files, found no file");
    }
  }

  void check_epochs(const env::Path& path, const storage::LeaderEpochCache& checkpointed_epochs) {
    if (verification_.get_severity() == Severity::corruption) return;
    for (const auto& [epoch, start_offset] : verification_.epochs) {
      if (start_offset >= partition_.indexed_end || !epoch.is_valid() ||
          !checkpointed_epochs.get_epoch_at(start_offset).is_valid() ||
          checkpointed_epochs.get_epoch_at(start_offset) == epoch)
        continue;
      add_finding(Severity::index, path, 0, "expected epoch {} for offset {}, as its batch has, found {}", epoch,
                  start_offset, checkpointed_epochs.get_epoch_at(start_offset));
    }
  }

  env::Disk& disk_;
  const Partition& partition_;
  std::span<const SegmentCheckResult> segments_;
  VerificationResult verification_;
  std::map<ProducerId, OpenTransaction> open_transactions_;
  Offset max_last_stable_offset_;
  env::Path max_last_stable_offset_file_;
};

// The unit of parallel work is the segment, because one partition may hold most of the data.
Result<std::vector<VerificationResult>> verify_once(const Verifier& verifier, std::span<const Target> targets) {
  std::vector<Partition> partitions;
  std::vector<std::pair<std::size_t, std::size_t>> jobs;
  std::uint64_t total_bytes = 0;
  for (const Target& target : targets) {
    const bool is_live_partition = verifier.is_live(target);
    auto open_result = Partition::open(verifier.disk, target, is_live_partition);
    if (is_live_partition && get_error_code(open_result) == ErrorCode::not_found) open_result = Partition{};
    Partition& partition = partitions.emplace_back(MQ_TRY(std::move(open_result)));
    if (!target.is_log() && !get_file_kind(target.file).ends_with("index"))
      partition.end_segment_index = partition.first_segment_index;
    for (std::size_t job_index = partition.first_segment_index; job_index < partition.end_segment_index; ++job_index)
      jobs.emplace_back(partitions.size() - 1, job_index);
    total_bytes += partition.get_size_bytes(verifier.disk);
  }
  verifier.on_total(total_bytes);

  std::vector<SegmentCheckResult> checks(jobs.size());
  MQ_TRY(for_each_in_parallel(jobs.size(), verifier.threads, [&](std::size_t job_index) -> Result<> {
    checks[job_index] = MQ_TRY(
        check_segment(verifier.disk, partitions[jobs[job_index].first], jobs[job_index].second, verifier.on_progress));
    return {};
  }));
  std::vector<VerificationResult> verifications;
  std::span<const SegmentCheckResult> remaining_checks = checks;
  for (const Partition& partition : partitions) {
    const auto partition_checks =
        std::exchange(remaining_checks,
                      remaining_checks.subspan(partition.end_segment_index - partition.first_segment_index))
            .first(partition.end_segment_index - partition.first_segment_index);
    verifications.push_back(
        PartitionChecker(verifier.disk, partition, partition_checks).check_partition(targets[verifications.size()]));
  }
  return verifications;
}

}  // namespace

Severity VerificationResult::get_severity() const {
  return findings.empty() ? Severity::note : std::ranges::max(findings, {}, &Finding::severity).severity;
}

Result<std::vector<VerificationResult>> Verifier::verify_partitions(std::span<const Target> targets) const {
  constexpr int max_recheck_count = 3;
  auto verifications = MQ_TRY(verify_once(*this, targets));
  const Verifier recheck_verifier{disk, threads, is_live};
  for (std::size_t target_index = 0; target_index < targets.size(); ++target_index) {
    auto& findings = verifications[target_index].findings;
    for (int attempt = 0; attempt < max_recheck_count && !findings.empty() && is_live(targets[target_index]);
         ++attempt) {
      const VerificationResult second_verification =
          MQ_TRY(verify_once(recheck_verifier, targets.subspan(target_index, 1)))[0];
      std::erase_if(findings, [&](const Finding& finding) {
        return std::ranges::none_of(second_verification.findings, [&](const Finding& repeated_finding) {
          return repeated_finding.file == finding.file && repeated_finding.position == finding.position;
        });
      });
    }
  }
  return verifications;
}

}  // namespace mq::inspect
