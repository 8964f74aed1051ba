#pragma once
#include "base/offset_spec.h"
#include "inspect/internal_topics.h"
#include "inspect/partition.h"
#include "inspect/printer.h"

// Implements `mq dump-log`. Each function passes corruption to `report` and continues after it.
namespace mq::inspect {

struct LogDumper {
  env::Disk& disk;
  RowPrinter& printer;
  FindingCallback report;
  std::optional<OffsetSpec> start_spec;
  std::optional<OffsetSpec> end_spec;  // Exclusive.
  bool includes_records = false;       // Prints the records after each batch.
  bool includes_file_names = false;    // JSON output always includes file names.
  TopicContentType content_type = TopicContentType::by_name;
  bool includes_deleted_records =
      false;  // Makes for_each_data_record() and print_offset_lookup() include records below the log start offset.

  // Prints one line per batch.
  [[nodiscard]] Result<> print_batches(const Partition& partition) const;
  // Prints each step of a lookup of `offset`. Fails with not_found if no record has that offset.
  [[nodiscard]] Result<> print_offset_lookup(const Partition& partition, Offset offset) const;

  // Visits the data records. Unless `includes_uncommitted` is set, it visits only the records that a read_committed
  // consumer would receive.
  using RecordVisitor = std::function<Result<>(record::RecordReader& records, Offset start_offset, Offset end_offset)>;
  [[nodiscard]] Result<> for_each_data_record(const Partition& partition, bool includes_uncommitted,
                                              const RecordVisitor& visit) const;
};

[[nodiscard]] Result<ReportRow> summarize_partition(env::Disk& disk, const Partition& partition,
                                                    const FindingCallback& report);

}  // namespace mq::inspect
