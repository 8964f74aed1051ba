#pragma once
#include "storage/log.h"

namespace mq::replication {

// A replica that was filled from a compacted log knows only the batches that were retained, so an epoch appears to last
// until the first retained batch of the next epoch. Returns true if `offset`, which `log` attributes to `epoch`, is in
// the gap before that batch, and so may belong to a later epoch.
[[nodiscard]] inline Result<bool> may_have_later_epoch(storage::Log& log, Offset offset, LeaderEpoch epoch) {
  const Offset epoch_end = log.find_epoch_end(epoch).end;
  return epoch_end < log.get_log_end_offset() && MQ_TRY(log.read(offset, epoch_end, 0, true)).bytes.size == 0;
}

}  // namespace mq::replication
