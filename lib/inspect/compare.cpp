#include "inspect/compare.h"

#include "base/json.h"
#include "base/units.h"
#include "inspect/partition_batch_reader.h"
#include "record/records.h"

namespace mq::inspect {
namespace {

// A read position in one of the two compared replicas.
class ReplicaCursor {
 public:
  ReplicaCursor(env::Disk& disk, const Partition& partition, const FindingCallback& report)
      : partition(partition),
        batch_reader(disk, partition, [&report, &partition](const InvalidByteRange& invalid_range) {
          if (!invalid_range.is_torn || !partition.is_live_partition) report(invalid_range.finding);
        }) {}

  Result<> read_next_batch() {
    batch = MQ_TRY(batch_reader.read_next_batch());
    is_open = false;
    return {};
  }

  // Clears `batch` after the last record.
  Result<> read_next_record() {
    while (batch) {
      if (!std::exchange(is_open, true)) records_ = MQ_TRY(record::RecordReader::open(*batch, scratch_));
      if (records_.read_next_record(record)) return {};
      MQ_TRY(records_.check_end_of_input());
      MQ_TRY(read_next_batch());
    }
    return {};
  }

  const Partition& partition;
  PartitionBatchReader batch_reader;
  std::optional<record::Batch> batch;
  bool is_open = false;  // True if `record` belongs to `batch`.
  record::Record record;
  // Counts of records that only the other replica has: before the first shared record, between shared records, and
  // after the last shared record.
  std::int64_t missing_prefix_count = 0;
  std::int64_t missing_interior_count = 0;
  std::int64_t missing_suffix_count = 0;

 private:
  record::RecordReader records_;
  Buffer scratch_;
};

// Returns the name of the first field that differs, or an empty string.
std::string_view find_differing_field(const ReplicaCursor& left_cursor, const ReplicaCursor& right_cursor) {
  if (left_cursor.record.key != right_cursor.record.key) return "key";
  if (left_cursor.record.value != right_cursor.record.value) return "value";
  if (left_cursor.record.headers.encoded_headers != right_cursor.record.headers.encoded_headers)
    return "set of headers";
  if (left_cursor.record.timestamp != right_cursor.record.timestamp) return "timestamp";
  if (left_cursor.batch->get_leader_epoch() != right_cursor.batch->get_leader_epoch()) return "leader epoch";
  if (left_cursor.batch->get_producer_id() != right_cursor.batch->get_producer_id()) return "producer";
  return left_cursor.batch->is_control() != right_cursor.batch->is_control() ? "kind of record" : "";
}

class ReplicaComparison {
 public:
  ReplicaComparison(env::Disk& disk, const Partition& left_cursor, const Partition& right_cursor,
                    const FindingCallback& report)
      : left_cursor_(disk, left_cursor, report), right_cursor_(disk, right_cursor, report), report_(report) {}

  Result<> compare_records() {
    MQ_TRY(left_cursor_.read_next_batch());
    MQ_TRY(right_cursor_.read_next_batch());
    while (left_cursor_.batch || right_cursor_.batch) {
      if (left_cursor_.batch && right_cursor_.batch &&
          left_cursor_.batch->get_bytes() == right_cursor_.batch->get_bytes()) {
        if (left_cursor_.batch->get_record_count() > 0) record_shared_offset(left_cursor_.batch->get_last_offset());
        MQ_TRY(left_cursor_.read_next_batch());
        MQ_TRY(right_cursor_.read_next_batch());
      } else if (!MQ_TRY(compare_next_record())) {
        return {};
      }
    }
    report_missing_records(left_cursor_, right_cursor_);
    report_missing_records(right_cursor_, left_cursor_);
    return {};
  }

 private:
  // Returns false if the records differ.
  Result<bool> compare_next_record() {
    if (!left_cursor_.is_open) MQ_TRY(left_cursor_.read_next_record());
    if (!right_cursor_.is_open) MQ_TRY(right_cursor_.read_next_record());
    if (!left_cursor_.batch && !right_cursor_.batch) return true;
    if (!left_cursor_.batch || !right_cursor_.batch || left_cursor_.record.offset != right_cursor_.record.offset) {
      const bool is_left_first =
          left_cursor_.batch && (!right_cursor_.batch || left_cursor_.record.offset < right_cursor_.record.offset);
      ++(is_left_first ? right_cursor_ : left_cursor_).missing_suffix_count;
      MQ_TRY((is_left_first ? left_cursor_ : right_cursor_).read_next_record());
      return true;
    }
    if (const std::string_view field_name = find_differing_field(left_cursor_, right_cursor_); !field_name.empty()) {
      report_({Severity::corruption, right_cursor_.batch_reader.get_file_path(),
               right_cursor_.batch_reader.get_position(),
               fmt::format("the replicas differ at offset {}: expected the {} that {} has at byte {}, found another",
                           left_cursor_.record.offset, field_name,
                           escape_unprintable(left_cursor_.batch_reader.get_file_path()),
                           left_cursor_.batch_reader.get_position())});
      return false;
    }
    record_shared_offset(left_cursor_.record.offset);
    MQ_TRY(left_cursor_.read_next_record());
    MQ_TRY(right_cursor_.read_next_record());
    return true;
  }

  void record_shared_offset(Offset offset) {
    for (ReplicaCursor* cursor : {&left_cursor_, &right_cursor_}) {
      (last_shared_offset_.is_valid() ? cursor->missing_interior_count : cursor->missing_prefix_count) +=
          std::exchange(cursor->missing_suffix_count, 0);
    }
    last_shared_offset_ = offset;
  }

  void report_missing_records(const ReplicaCursor& cursor, const ReplicaCursor& other_cursor) const {
    const auto report_missing_range = [&](std::int64_t count, std::string_view cause, std::string_view location) {
      if (count == 0) return;
      report_({Severity::note, cursor.partition.directory, 0,
               fmt::format("{}: it lacks {} that {} has {}", cause, format_count(count, "record"),
                           escape_unprintable(other_cursor.partition.directory), location)});
    };
    report_missing_range(cursor.missing_prefix_count, "records deleted or compacted further", "at the start");
    report_missing_range(cursor.missing_interior_count, "compacted further", "in between");
    report_missing_range(cursor.missing_suffix_count, "shorter",
                         last_shared_offset_.is_valid() ? fmt::format("after offset {}", last_shared_offset_)
                                                        : "(they share no offset)");
  }

  ReplicaCursor left_cursor_;
  ReplicaCursor right_cursor_;
  const FindingCallback& report_;
  Offset last_shared_offset_;
};

}  // namespace

Result<> compare_replicas(env::Disk& disk, const Partition& left_cursor, const Partition& right_cursor,
                          const FindingCallback& report) {
  return ReplicaComparison(disk, left_cursor, right_cursor, report).compare_records();
}

}  // namespace mq::inspect
