#pragma once
#include "mirror/source.h"
#include "record/records.h"

// Identifies records by their content, which a renumbered copy keeps.
namespace mq::mirror {

// The end is exclusive.
struct OffsetRange {
  Offset start;
  Offset end;
};

// Covers the timestamp, the key and the value.
[[nodiscard]] std::uint32_t compute_record_checksum(const record::Record& record);

// Returns an offset in `copied_range` from which `contents` has every record that `source` has in `source_range`: that
// of the first record with the same content as the source's first, or of an earlier gap. Both ranges must end at the
// position of the copy, and `copied_range` must start at such an offset, which is the result if the record is not
// found.
Task<Result<Offset>> find_copied_offset(Source& source, Source& contents, TopicPartition partition,
                                        OffsetRange source_range, OffsetRange copied_range);

}  // namespace mq::mirror
