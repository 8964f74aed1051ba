#include "mirror/record_search.h"

#include "client/errors.h"

namespace mq::mirror {
namespace {

struct FoundRecord {
  Offset offset;  // The end of the range if no record matches. Invalid if the range could not be read to its end.
  std::uint32_t checksum = 0;
};

// Returns the first record in `range` that has `checksum`, or without one the first of all. A search for `checksum`
// ends at the start of the first gap, where compaction may have removed that record and kept a later duplicate.
Task<Result<FoundRecord>> find_record(Source& source, TopicPartition partition, OffsetRange range,
                                      std::optional<std::uint32_t> checksum) {
  const std::size_t max_bytes = checksum ? 256 << 10 : 16 << 10;
  Buffer scratch;
  Offset expected_offset = range.start;
  for (EpochOffsets offsets{{partition, {range.start}}}; offsets.at(partition).offset < range.end;) {
    MQ_AWAIT(chunks, source.read_chunks(offsets, {max_bytes, max_bytes}));
    if (chunks->empty()) co_return FoundRecord();
    std::optional<FoundRecord> found_record;
    const auto check_record = [&](const record::Record& record) {
      if (found_record || record.offset < range.start || record.offset >= range.end) return;
      const std::uint32_t record_checksum = compute_record_checksum(record);
      if (checksum && record.offset != expected_offset) {
        found_record = {expected_offset};
      } else if (!checksum || record_checksum == *checksum) {
        found_record = {record.offset, record_checksum};
      }
      expected_offset = record.offset + 1;
    };
    for (record::BatchReader reader(chunks->front().batches.view()); const auto batch = reader.read_next_batch();) {
      const Result<> result = record::for_each_record(*batch, scratch, check_record);
      if (!result) co_return client::make_action_error("read " + partition.to_string(), result.error());
      if (found_record) co_return *found_record;
    }
    offsets[partition] = {chunks->front().end};
  }
  co_return FoundRecord{range.end};
}

}  // namespace

std::uint32_t compute_record_checksum(const record::Record& record) {
  return record::crc32c(record.value.value_or(""), record::crc32c(record.key.value_or(""), record.timestamp));
}

Task<Result<Offset>> find_copied_offset(Source& source, Source& contents, TopicPartition partition,
                                        OffsetRange source_range, OffsetRange copied_range) {
  MQ_AWAIT(source_record, find_record(source, partition, source_range, std::nullopt));
  if (!source_record->offset.is_valid()) co_return copied_range.start;
  if (source_record->offset == source_range.end) co_return copied_range.end;
  MQ_AWAIT(copied_record, find_record(contents, partition, copied_range, source_record->checksum));
  const Offset offset = copied_record->offset;
  co_return offset.is_valid() && offset < copied_range.end ? offset : copied_range.start;
}

}  // namespace mq::mirror
