#include "inspect/unreplayed_records.h"

#include "record/batch.h"
#include "storage/write_ahead_replay.h"

namespace mq::inspect {

Result<UnreplayedRecordsByPartition> find_unreplayed_records(env::Disk& disk, const env::Path& data_directory) {
  UnreplayedRecordsByPartition partitions;
  for (const auto& [name, appends] : MQ_TRY(storage::read_pending_appends(disk, data_directory)).appends) {
    for (const storage::AppendEntry& append : appends) {
      record::BatchReader reader(
          MQ_TRY(storage::find_missing_batches(disk, fmt::format("{}/{}", data_directory, name), append)));
      while (const auto batch = reader.read_next_batch())
        partitions.try_emplace(name, batch->get_base_offset()).first->second.record_count += batch->get_record_count();
    }
  }
  return partitions;
}

}  // namespace mq::inspect
