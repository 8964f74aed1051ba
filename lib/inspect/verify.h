#pragma once
#include "inspect/partition.h"

// Implements `mq verify-index`.
namespace mq::inspect {

struct VerificationResult {
  std::vector<Finding> findings;
  std::size_t segments = 0;
  std::int64_t batches = 0;
  std::uint64_t bytes = 0;
  std::vector<storage::EpochStart> epochs;  // The leader epochs found in the batches.

  [[nodiscard]] Severity get_severity() const;
};

struct Verifier {
  env::Disk& disk;
  unsigned threads = 1;
  // Returns true if a broker is running on the directory. Only findings that persist over several checks are then
  // reported.
  std::function<bool(const Target&)> is_live = [](const Target&) { return false; };
  // `on_total` receives the total bytes to read. `on_progress` receives the bytes just read, and is called on any
  // thread.
  std::function<void(std::uint64_t)> on_total = [](std::uint64_t) {};
  std::function<void(std::uint64_t)> on_progress = [](std::uint64_t) {};

  // Returns one result per target.
  [[nodiscard]] Result<std::vector<VerificationResult>> verify_partitions(std::span<const Target> targets) const;
};

}  // namespace mq::inspect
