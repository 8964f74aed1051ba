#pragma once
#include "codec/frame.h"
#include "env/nonblocking_read_scope.h"

// Sends stored batches without blocking the event loop.
namespace mq::replication {

// Reads a small file slice of `records` into memory, which costs less than a separate sendfile.
[[nodiscard]] Result<> prepare_records(codec::Records& records);

}  // namespace mq::replication
