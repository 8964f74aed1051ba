#pragma once
#include <cstdint>
#include <limits>

#include "inspect/dump.h"

// Prints files in the layout of Kafka's DumpLogSegments.
namespace mq::inspect {

struct KafkaDumper {
  // Provides the disk, the output, the callback for findings, `includes_records` and `content_type`.
  const LogDumper& dumper;
  bool includes_contents = false;  // Prints the key and the value of each record.
  bool includes_record_metadata = true;
  bool is_terminal = false;  // Escapes control bytes.
  std::uint64_t max_bytes =
      std::numeric_limits<std::uint64_t>::max();  // Only the batches within this prefix are printed.

  // `target` is one .log or .checkpoint file of `partition`.
  [[nodiscard]] Result<> print_log_file(const Target& target, const Partition& partition) const;
  // `target` is any other file, and `path` its name as the user gave it.
  [[nodiscard]] Result<> print_entry_file(const Target& target, std::string_view path) const;
};

}  // namespace mq::inspect
