#pragma once
#include "storage/maintenance_task.h"

namespace mq::storage {

// Detects corrupt batches: before a read returns them, and in a background scrub.
class LogVerifier {
 public:
  explicit LogVerifier(LocalLog& log) : log_(log) {}

  [[nodiscard]] Result<> verify_range(Segment& segment, Boundary start_boundary, Boundary end_boundary);
  [[nodiscard]] std::function<void()> create_read_ahead(Segment& segment, Boundary start_boundary,
                                                        Boundary end_boundary);

  [[nodiscard]] std::unique_ptr<MaintenanceTask> create_scrub_task(std::uint64_t max_bytes);
  void restart_segment_scrub();
  // The segments in the offset range [start_offset, end_offset) have been deleted or compacted.
  void on_segments_replaced(Offset start_offset, Offset end_offset);
  void end_scrub_pass() { scrub_.pass_end = {}; }

 private:
  struct ScrubState {
    Offset pass_end;  // Invalid between passes.
    Offset segment;
    Boundary next_boundary;  // The boundary in `segment` at which the scrub continues.
    Instant next_pass;
    std::uint64_t version = 0;  // Changes when `next_boundary` is reset, which invalidates a running task.
    int read_error_count = 0;
  };

  LocalLog& log_;
  ScrubState scrub_;
};

}  // namespace mq::storage
