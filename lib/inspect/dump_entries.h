#pragma once
#include "inspect/dump.h"

namespace mq::inspect {

// Prints one line per entry of `target`, which must be an index, a snapshot or a state file.
[[nodiscard]] Result<> print_entries(const LogDumper& dumper, const Target& target);

}  // namespace mq::inspect
