#include "storage/log_verifier.h"

#include "base/text.h"
#include "env/nonblocking_read_scope.h"
#include "storage/verified_ranges.h"

namespace mq::storage {
namespace {

// Verifying this many bytes costs less than passing the work to another thread.
constexpr std::uint64_t max_inline_verification_bytes = 32 << 10;

constexpr std::uint64_t max_read_ahead_bytes = 8 << 20;

// The interval between scrub passes grows with the size of the log.
constexpr Duration min_scrub_interval = 5min;
constexpr Duration max_scrub_interval = 24h;
constexpr std::uint64_t bytes_per_scrub_interval_second = 64 << 10;
constexpr int max_scrub_read_errors = 3;

// A snapshot of the expected contents of a segment, usable without the log's lock.
struct SegmentVerifier {
  std::shared_ptr<env::File> file;
  env::Path path;
  Boundary segment_end;
  Offset log_start;
  LeaderEpochCache epochs;

  // Verifies the batches from `start_boundary` on that begin before `end_position`, and returns where they end.
  [[nodiscard]] Result<Boundary> verify_batches(Boundary start_boundary, std::uint64_t end_position) const {
    const std::uint64_t read_size = end_position - start_boundary.position + record::batch_header_size;
    SegmentScanner scanner(*file, start_boundary.position, segment_end.position,
                           std::min(read_size, SegmentScanner::sequential_read_size));
    // The base offset has no CRC. The scanner checks it against the previous batch, the next batch and the end of the
    // segment.
    scanner.expect_offsets(start_boundary.end, segment_end.end);
    while (scanner.get_position() < end_position) {
      const ScanResult scan_result = MQ_TRY(scanner.read_batch());
      if (!scan_result) return make_corruption_error(path, scanner, scan_result);
      MQ_TRY(check_leader_epoch(scan_result));
    }
    return Boundary{scanner.get_next_offset(), scanner.get_position()};
  }

  [[nodiscard]] Result<> check_leader_epoch(const ScanResult& scan_result) const {
    const record::Batch batch = scan_result.batch;
    const LeaderEpoch expected_epoch = epochs.get_epoch_at(batch.get_last_offset());
    // Kafka writes -1 when it converts a batch from an older format.
    if (batch.get_leader_epoch() == expected_epoch || batch.get_leader_epoch() == LeaderEpoch() ||
        batch.get_last_offset() < log_start)
      return {};
    return make_error(ErrorCode::corrupt_data,
                      "{} is corrupt at byte {}: expected leader epoch {} at offset {}, found {}", quote(path),
                      scan_result.position, expected_epoch, batch.get_base_offset(), batch.get_leader_epoch());
  }
};

}  // namespace

Result<> LogVerifier::verify_range(Segment& segment, Boundary start_boundary, Boundary end_boundary) {
  const auto file = MQ_TRY(segment.open_log());
  const Instant now = log_.context.clock.now();
  const bool is_cached = file->is_cached(start_boundary.position, end_boundary.position - start_boundary.position);
  const bool has_failed = segment.verified_ranges && segment.verified_ranges->has_failed;
  // Readahead will also load pages outside this range, so a cache miss invalidates the whole segment.
  if (!is_cached || has_failed || !segment.verified_ranges)
    segment.verified_ranges = std::make_shared<VerifiedRanges>();
  const Boundary start = segment.verified_ranges->skip_verified_ranges(start_boundary, now);
  if (start.position >= end_boundary.position) return {};

  SegmentVerifier verifier{file,
                           segment.get_log_file().get_path(),
                           {segment.get_end_offset(), segment.size()},
                           log_.get_log_start_offset(),
                           log_.epochs};
  const std::uint64_t size = end_boundary.position - start.position;
  if (env::NonblockingReadScope::is_active() && !has_failed && (!is_cached || size > max_inline_verification_bytes)) {
    auto verify_deferred_range = [verifier = std::move(verifier), ranges = segment.verified_ranges,
                                  &clock = log_.context.clock, start, end_boundary] {
      const std::lock_guard lock(ranges->verification_mutex);
      const Boundary unverified_start = ranges->skip_verified_ranges(start, clock.now());
      if (unverified_start.position >= end_boundary.position) return;
      const auto end = verifier.verify_batches(unverified_start, end_boundary.position);
      end ? ranges->add_range(unverified_start.position, *end, clock.now()) : ranges->has_failed.store(true);
    };
    return env::NonblockingReadScope::defer_read({file, start.position, size}, std::move(verify_deferred_range));
  }
  segment.verified_ranges->add_range(start.position, MQ_TRY(verifier.verify_batches(start, end_boundary.position)),
                                     now);
  return {};
}

// Overlaps the disk read and the verification with the reader's processing.
std::function<void()> LogVerifier::create_read_ahead(Segment& segment, Boundary start_boundary, Boundary end_boundary) {
  const std::uint64_t size = end_boundary.position - start_boundary.position;
  if (size <= max_inline_verification_bytes || !segment.verified_ranges) return {};
  const std::uint64_t end_position =
      std::min(end_boundary.position + std::min(2 * size, max_read_ahead_bytes), segment.size());
  const auto file = segment.get_log_file().get_open_file().lock();
  if (!file ||
      segment.verified_ranges->skip_verified_ranges(end_boundary, log_.context.clock.now()).position >= end_position)
    return {};
  return [verifier = SegmentVerifier{file,
                                     segment.get_log_file().get_path(),
                                     {segment.get_end_offset(), segment.size()},
                                     log_.get_log_start_offset(),
                                     log_.epochs},
          ranges = segment.verified_ranges, &clock = log_.context.clock, end_boundary, end_position] {
    const std::lock_guard lock(ranges->verification_mutex);
    const Boundary unverified_start = ranges->skip_verified_ranges(end_boundary, clock.now());
    if (unverified_start.position >= end_position) return;
    verifier.file->prefetch_range(unverified_start.position, end_position - unverified_start.position);
    // The read that reaches a corrupt batch reports it.
    if (const auto end = verifier.verify_batches(unverified_start, end_position))
      ranges->add_range(unverified_start.position, *end, clock.now());
  };
}

void LogVerifier::restart_segment_scrub() {
  scrub_.next_boundary = {scrub_.segment};
  ++scrub_.version;
}

std::unique_ptr<MaintenanceTask> LogVerifier::create_scrub_task(std::uint64_t max_bytes) {
  if (!log_.is_usable() || (log_.segments.size() == 1 && log_.get_active_segment().size() == 0)) return nullptr;
  const Instant now = log_.context.clock.now();
  if (now < scrub_.next_pass) return nullptr;
  if (!scrub_.pass_end.is_valid()) {
    scrub_.pass_end = log_.get_active_segment().get_end_offset();
    scrub_.segment = log_.segments[0]->get_base_offset();
    restart_segment_scrub();
  }
  Segment& segment = *log_.segments[log_.segments.find_index(scrub_.next_boundary.end)];
  if (segment.get_base_offset() != scrub_.segment) {
    scrub_.segment = segment.get_base_offset();
    restart_segment_scrub();
  }
  if (scrub_.next_boundary.end >= scrub_.pass_end || scrub_.next_boundary.position >= segment.size()) {
    const Duration interval = std::chrono::seconds(log_.segments.get_size_bytes() / bytes_per_scrub_interval_second);
    scrub_.next_pass = now + std::clamp(interval, min_scrub_interval, max_scrub_interval);
    scrub_.pass_end = {};
    return nullptr;
  }

  // Opened under the lock, because a compaction may replace the file before the task runs.
  const auto file = log_.context.disk.open(segment.get_log_file().get_path(), env::OpenMode::scan);
  const Boundary start_boundary = scrub_.next_boundary;
  const std::uint64_t end_position =
      start_boundary.position + std::clamp<std::uint64_t>(max_bytes, 1, segment.size() - start_boundary.position);
  const auto result = std::make_shared<Result<Boundary>>();
  auto task = std::make_unique<LogMaintenanceTask>(log_, scrub_.next_pass);
  if (file) {
    task->action = [verifier = SegmentVerifier{*file,
                                               segment.get_log_file().get_path(),
                                               {segment.get_end_offset(), segment.size()},
                                               log_.get_log_start_offset(),
                                               log_.epochs},
                    result, start_boundary, end_position](LogMaintenanceTask& self) {
      *result = verifier.verify_batches(start_boundary, end_position);
      self.bytes_read = (*result ? (*result)->position : end_position) - start_boundary.position;
      return Result<>{};
    };
  } else {
    *result = make_error(file.error());
  }
  task->on_success = [this, result, version = scrub_.version]() -> Result<> {
    if (version != scrub_.version) return {};
    scrub_.read_error_count = get_error_code(*result) == ErrorCode::io_error ? scrub_.read_error_count + 1 : 0;
    // An unreadable sector needs the same repair as a corrupt sector.
    if (scrub_.read_error_count == max_scrub_read_errors)
      return make_error(Error{ErrorCode::corrupt_data, result->error().message});
    scrub_.next_boundary = MQ_TRY(*result);
    return {};
  };
  return task;
}

void LogVerifier::on_segments_replaced(Offset start_offset, Offset end_offset) {
  if (scrub_.segment >= start_offset && scrub_.segment < end_offset) restart_segment_scrub();
}

}  // namespace mq::storage
