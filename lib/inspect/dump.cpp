#include "inspect/dump.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "inspect/metadata_records.h"
#include "inspect/transaction_resolver.h"
#include "storage/producer_state_manager.h"

namespace mq::inspect {
namespace {

using record::Batch;

struct OffsetRange {
  Offset start_offset{0};
  Offset end_offset{std::numeric_limits<std::int64_t>::max()};

  [[nodiscard]] bool contains(Offset offset) const { return start_offset <= offset && offset < end_offset; }
};

Result<Offset> resolve_offset(env::Disk& disk, const Partition& partition, OffsetSpec position) {
  switch (position.kind) {
    case OffsetSpec::Kind::earliest:
      return Offset(0);
    case OffsetSpec::Kind::offset:
      return Offset(position.value);
    case OffsetSpec::Kind::time:
      return find_offset_at_time(disk, partition, position.value);
    case OffsetSpec::Kind::before_end:
      return MQ_TRY(find_log_end_offset(disk, partition)) - position.value;
    case OffsetSpec::Kind::latest:
      break;
  }
  return find_log_end_offset(disk, partition);
}

Result<OffsetRange> resolve_offset_range(const LogDumper& dumper, const Partition& partition) {
  OffsetRange range;
  if (dumper.start_spec) range.start_offset = MQ_TRY(resolve_offset(dumper.disk, partition, *dumper.start_spec));
  if (dumper.end_spec) range.end_offset = MQ_TRY(resolve_offset(dumper.disk, partition, *dumper.end_spec));
  return range;
}

void report_invalid_range(const FindingCallback& report, const Partition& partition,
                          const InvalidByteRange& invalid_range) {
  if (!invalid_range.is_torn || !partition.is_live_partition)
    report(invalid_range.finding);  // A torn tail of a live partition is a write in progress.
}

// Visits the batches that overlap `range`.
Result<> for_each_batch_in_range(PartitionBatchReader& batch_reader, OffsetRange range, auto visit) {
  if (range.start_offset > Offset(0)) MQ_TRY(batch_reader.seek_to_offset(range.start_offset));
  while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
    if (batch->get_base_offset() >= range.end_offset) break;
    if (batch->get_last_offset() >= range.start_offset) MQ_TRY(visit(*batch));
    if (batch->get_end_offset() >= range.end_offset) break;
  }
  return {};
}

// A batch can match its CRC and still be malformed, if it was written malformed.
void report_malformed_batch(const FindingCallback& report, const PartitionBatchReader& batch_reader,
                            const Error& error) {
  report({Severity::corruption, batch_reader.get_file_path(), batch_reader.get_position(),
          "expected well-formed records, found that " + error.message});
}

// If `batch` was converted from a message of format 0 or 1, `legacy_header` is that message's header in the file.
Result<> print_batch(const LogDumper& dumper, std::string_view prefix, const env::Path& file, std::uint64_t position,
                     Batch batch, bool is_crc_valid, const std::optional<record::LegacyHeader>& legacy_header = {}) {
  RowPrinter& row = dumper.printer.begin_row("batch", prefix);
  if (row.is_json() || dumper.includes_file_names) row.add_bytes("file", file);
  row.add_field("base_offset", batch.get_base_offset())
      .add_field("last_offset", batch.get_last_offset())
      .add_field("count", batch.get_record_count());
  row.add_field("position", position)
      .add_field("size", legacy_header ? legacy_header->size : batch.size())
      .add_field("leader_epoch", batch.get_leader_epoch());
  row.add_time("max_timestamp", batch.get_max_timestamp());
  const std::int8_t magic = legacy_header ? legacy_header->magic : batch.get_magic();
  row.add_unescaped_field("timestamp_type", magic == 0                    ? "NoTimestampType"
                                            : batch.has_log_append_time() ? "LogAppendTime"
                                                                          : "CreateTime");
  row.add_unescaped_field("compression",
                          get_name(legacy_header ? legacy_header->compression : batch.get_compression()));
  if (row.is_json() || batch.get_producer_id().is_valid()) {
    row.add_field("producer_id", batch.get_producer_id()).add_field("producer_epoch", batch.get_producer_epoch());
    row.add_field("base_sequence", batch.get_base_sequence()).add_field("last_sequence", batch.get_last_sequence());
    row.add_field("transactional", batch.is_transactional());
  }
  if (row.is_json() || batch.is_control()) row.add_field("control", batch.is_control());
  if (const auto marker = is_crc_valid ? record::parse_marker(batch) : std::nullopt) {
    row.add_unescaped_field("marker", marker->commit ? "commit" : "abort")
        .add_field("coordinator_epoch", marker->coordinator_epoch);
  }
  if (const auto delete_horizon = batch.get_delete_horizon()) row.add_time("delete_horizon", *delete_horizon);
  row.add_field("crc", legacy_header ? legacy_header->crc : batch.get_crc()).add_field("crc_ok", is_crc_valid);
  if (row.is_json() || legacy_header) row.add_field("magic", magic);
  return row.end_row();
}

TopicContentType resolve_content_type(const LogDumper& dumper, const Partition& partition) {
  if (dumper.content_type != TopicContentType::by_name) return dumper.content_type;
  if (partition.is_metadata_snapshot) return TopicContentType::cluster_metadata;
  std::error_code ignored_error;
  const bool has_name = partition.get_name() != "." && partition.get_name() != "..";
  const std::string name = has_name
                               ? std::string(partition.get_name())
                               : std::filesystem::canonical(partition.directory, ignored_error).filename().string();
  // No internal topic has a dash in its name. The directory of a moved or deleted replica has a suffix after the
  // partition number.
  const std::size_t dash_index = name.find('-');
  const bool has_partition_number =
      dash_index != std::string::npos && name.find_first_of("0123456789", dash_index) == dash_index + 1;
  return has_partition_number ? get_topic_content_type(name.substr(0, dash_index)) : TopicContentType::opaque;
}

void add_decoded_record(RowPrinter& row, const DecodedRecord& decoded_record) {
  const bool has_summary = !decoded_record.summary.get_fields().empty();
  row.add_unescaped_field("kind", decoded_record.kind)
      .add_field(has_summary || row.is_json() ? decoded_record.summary : decoded_record.data);
  if (!decoded_record.version) row.add_field("deleted", true);
  if (row.is_json())
    row.add_field(ReportRow().add_field("version", decoded_record.version).add_field("data", decoded_record.data));
}

class RecordPrinter {
 public:
  RecordPrinter(const LogDumper& dumper, const Partition& partition)
      : dumper_(dumper), content_type_(resolve_content_type(dumper, partition)) {}

  [[nodiscard]] bool should_print_records() const {
    return dumper_.includes_records || content_type_ != TopicContentType::opaque;
  }

  // Returns the number of records printed.
  Result<int> print_records(const PartitionBatchReader& batch_reader, Batch batch, OffsetRange range,
                            std::string_view prefix) {
    const auto marker = record::parse_marker(batch);
    const bool is_opaque = content_type_ == TopicContentType::opaque && !batch.is_control();
    int printed_count = 0;
    auto reader = record::RecordReader::open(batch, scratch_);
    for (record::Record record; reader && reader->read_next_record(record);) {
      if (!range.contains(record.offset)) continue;
      RowPrinter& row = dumper_.printer.begin_row("record", prefix).add_field("offset", record.offset);
      row.add_time("timestamp", record.timestamp);
      if (marker) {
        row.add_unescaped_field("marker", marker->commit ? "commit" : "abort")
            .add_field("coordinator_epoch", marker->coordinator_epoch);
      } else if (is_opaque || !add_decoded_fields(row, batch_reader, batch, record)) {
        row.add_bytes("key", record.key).add_bytes("value", record.value).add_headers(record.headers);
      }
      MQ_TRY(row.end_row());
      ++printed_count;
    }
    if (const auto read_result = reader ? reader->check_end_of_input() : make_error(reader.error()); !read_result) {
      report_malformed_batch(dumper_.report, batch_reader, read_result.error());
    }
    return printed_count;
  }

  // Reports one finding for all the records that print_records() could not decode.
  void report_undecoded_records() {
    if (!first_undecoded_finding_) return;
    first_undecoded_finding_->message =
        fmt::format("printed {} as bytes; the first that could not be decoded is {}",
                    format_count(undecoded_count_, "record"), first_undecoded_finding_->message);
    dumper_.report(*first_undecoded_finding_);
  }

 private:
  bool add_decoded_fields(RowPrinter& row, const PartitionBatchReader& batch_reader, Batch batch,
                          const record::Record& record) {
    const auto decoded_record =
        batch.is_control() ? decode_kraft_control_record(record) : decode_record(content_type_, record);
    if (decoded_record) {
      add_decoded_record(row, *decoded_record);
    } else if (++undecoded_count_ == 1) {
      first_undecoded_finding_ = {Severity::unsupported, batch_reader.get_file_path(), batch_reader.get_position(),
                                  fmt::format("at offset {}: {}", record.offset, decoded_record.error().message)};
    }
    return decoded_record.has_value();
  }

  const LogDumper& dumper_;
  TopicContentType content_type_;
  Buffer scratch_;
  std::int64_t undecoded_count_ = 0;
  std::optional<Finding> first_undecoded_finding_;
};

Result<> print_seek(const LogDumper& dumper, const Partition& partition, const SeekResult& seek_result) {
  const SegmentFiles& segment = partition.segments[seek_result.segment];
  const env::Path index_path = segment.get_path_with_suffix(storage::OffsetEntry::suffix);
  RowPrinter& printer = dumper.printer;
  MQ_TRY(printer.begin_row("segment", "segment:  ")
             .add_bytes("file", segment.log)
             .add_field("base_offset", segment.base)
             .end_row());
  printer.begin_row("index", "index:    ").add_bytes("file", index_path);
  if (seek_result.entry) {
    printer.add_field("entry", seek_result.entry_position / storage::OffsetEntry::size)
        .add_field("offset", seek_result.entry->offset);
    printer.add_field("position", seek_result.entry->position);
  } else {
    printer.add_bytes("entry", std::nullopt);
  }
  MQ_TRY(printer.end_row());
  if (seek_result.is_entry_invalid) {
    dumper.report(
        {Severity::note, index_path, seek_result.entry_position,
         fmt::format("expected a valid batch with offset {} at position {}, found none; reading the segment from "
                     "its start",
                     seek_result.entry->offset, seek_result.entry->position)});
  }
  return {};
}

}  // namespace

Result<> LogDumper::print_batches(const Partition& partition) const {
  const OffsetRange range = MQ_TRY(resolve_offset_range(*this, partition));
  Result<> print_result;
  PartitionBatchReader batch_reader(disk, partition, [&](const InvalidByteRange& invalid_range) {
    if (!invalid_range.header.empty() && print_result) {
      print_result = print_batch(*this, "", invalid_range.finding.file, invalid_range.finding.position,
                                 Batch::wrap_unchecked(invalid_range.header), false);
    }
    report_invalid_range(report, partition, invalid_range);
  });
  RecordPrinter record_printer(*this, partition);
  MQ_TRY(for_each_batch_in_range(batch_reader, range, [&](Batch batch) -> Result<> {
    MQ_TRY(print_batch(*this, "", batch_reader.get_file_path(), batch_reader.get_position(), batch, true,
                       batch_reader.get_legacy_header()));
    if (record_printer.should_print_records()) MQ_TRY(record_printer.print_records(batch_reader, batch, range, "  "));
    return print_result;
  }));
  record_printer.report_undecoded_records();
  return print_result;
}

Result<> LogDumper::for_each_data_record(const Partition& partition, bool includes_uncommitted,
                                         const RecordVisitor& visit) const {
  OffsetRange range = MQ_TRY(resolve_offset_range(*this, partition));
  if (!includes_deleted_records) range.start_offset = std::max(range.start_offset, partition.log_start);
  PartitionBatchReader batch_reader(disk, partition, [&](const InvalidByteRange& invalid_range) {
    report_invalid_range(report, partition, invalid_range);
  });
  TransactionResolver resolver(disk, partition);
  std::optional<Finding> open_transaction_finding;
  std::int64_t undecided_record_count = 0;
  Buffer scratch;
  MQ_TRY(for_each_batch_in_range(batch_reader, range, [&](Batch batch) -> Result<> {
    if (batch.is_control()) return {};
    if (const TransactionResult transaction_result =
            includes_uncommitted ? TransactionResult::committed
                                 : MQ_TRY(resolver.resolve_transaction(batch)).transaction_result;
        transaction_result != TransactionResult::committed) {
      if (transaction_result == TransactionResult::undecided && !open_transaction_finding)
        open_transaction_finding = {Severity::note, batch_reader.get_file_path(), batch_reader.get_position()};
      if (transaction_result == TransactionResult::undecided) undecided_record_count += batch.get_record_count();
      return {};
    }
    auto reader = record::RecordReader::open(batch, scratch);
    if (reader) MQ_TRY(visit(*reader, range.start_offset, range.end_offset));
    if (const auto read_result = reader ? reader->check_end_of_input() : make_error(reader.error()); !read_result) {
      report_malformed_batch(report, batch_reader, read_result.error());
    }
    return {};
  }));
  if (!open_transaction_finding) return {};
  open_transaction_finding->message =
      fmt::format("skipped {} of transactions that have no marker; --include-aborted shows them",
                  format_count(undecided_record_count, "record"));
  report(*open_transaction_finding);
  return {};
}

Result<> LogDumper::print_offset_lookup(const Partition& partition, Offset offset) const {
  const auto make_not_found_error = [&](std::string_view reason) {
    return make_error(ErrorCode::not_found, "{} has no record at offset {}: {}", quote(partition.directory), offset,
                      reason);
  };
  if (partition.first_segment_index == partition.end_segment_index) return make_not_found_error("it has no segment");
  const Offset log_start = includes_deleted_records ? Offset(0) : partition.log_start;
  if (const Offset first_offset = std::max(partition.segments[partition.first_segment_index].base, log_start);
      offset < first_offset) {
    return make_not_found_error(fmt::format("it starts at {}", first_offset));
  }
  PartitionBatchReader batch_reader(disk, partition, [&](const InvalidByteRange& invalid_range) {
    report_invalid_range(report, partition, invalid_range);
  });
  const SeekResult seek_result = MQ_TRY(batch_reader.seek_to_offset(offset));
  MQ_TRY(print_seek(*this, partition, seek_result));

  int skipped_batch_count = 0;
  std::optional<Batch> batch;
  while ((batch = MQ_TRY(batch_reader.read_next_batch())) && batch->get_last_offset() < offset) ++skipped_batch_count;
  if (!batch)
    return make_not_found_error(fmt::format("it ends before {}", MQ_TRY(find_log_end_offset(disk, partition))));
  printer.begin_row("scan", "scan:     ")
      .add_field("from", seek_result.entry && !seek_result.is_entry_invalid ? seek_result.entry->position : 0);
  MQ_TRY(printer.add_field("batches_passed", skipped_batch_count)
             .add_field("position", batch_reader.get_position())
             .end_row());
  MQ_TRY(print_batch(*this, "batch:    ", batch_reader.get_file_path(), batch_reader.get_position(), *batch, true,
                     batch_reader.get_legacy_header()));
  RecordPrinter record_printer(*this, partition);
  const int printed_count =
      MQ_TRY(record_printer.print_records(batch_reader, *batch, {offset, offset + 1}, "record:   "));
  record_printer.report_undecoded_records();
  if (printed_count > 0) return {};
  return make_not_found_error("it was compacted away or lost, and a read would continue at the next record");
}

Result<ReportRow> summarize_partition(env::Disk& disk, const Partition& partition, const FindingCallback& report) {
  std::uint64_t corrupt_bytes = 0;
  PartitionBatchReader batch_reader(disk, partition, [&](const InvalidByteRange& invalid_range) {
    if (invalid_range.finding.severity == Severity::corruption)
      corrupt_bytes += invalid_range.end - invalid_range.finding.position;
    report_invalid_range(report, partition, invalid_range);
  });
  std::optional<Offset> start_offset;
  Offset end_offset = partition.first_segment_index < partition.end_segment_index
                          ? partition.segments[partition.end_segment_index - 1].base
                          : Offset(0);
  std::int64_t batch_count = 0;
  std::int64_t record_count = 0;
  std::int64_t abort_count = 0;
  std::optional<Timestamp> min_timestamp;
  std::optional<Timestamp> max_timestamp;
  std::set<std::string_view> codecs;
  storage::ProducerStateManager producers;
  while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
    start_offset = start_offset.value_or(batch->get_base_offset());
    end_offset = std::max(end_offset, batch->get_end_offset());
    ++batch_count;
    abort_count += producers.apply_batch(*batch, 0) ? 1 : 0;
    producers.unreplicated_transactions.clear();
    if (batch->is_control() || batch->get_record_count() == 0) continue;
    record_count += batch->get_record_count();
    const auto& legacy_header = batch_reader.get_legacy_header();
    codecs.insert(get_name(legacy_header ? legacy_header->compression : batch->get_compression()));
    if (legacy_header && legacy_header->magic == 0) continue;  // A message of format 0 has no timestamp.
    const Timestamp first_timestamp = batch->get_delete_horizon() || batch->has_log_append_time()
                                          ? batch->get_max_timestamp()
                                          : batch->get_base_timestamp();
    min_timestamp = min_timestamp.value_or(first_timestamp);
    max_timestamp = std::max(max_timestamp.value_or(-1), batch->get_max_timestamp());
  }

  const auto make_time_value = [](std::optional<Timestamp> timestamp) {
    return timestamp ? ReportValue(*timestamp).with_plain_text(format_time(*timestamp)) : ReportValue();
  };
  const auto summaries = producers.get_summaries();
  const std::uint64_t size = partition.get_size_bytes(disk);
  ReportRow row;
  row.add_field("partition", partition.get_name())
      .add_field("segments", partition.end_segment_index - partition.first_segment_index)
      .add_field("size", size);
  row.add_field("start_offset", std::max(start_offset.value_or(end_offset), partition.log_start))
      .add_field("end_offset", end_offset);
  row.add_field("batches", batch_count)
      .add_field("records", record_count)
      .add_field("first_timestamp", make_time_value(min_timestamp));
  row.add_field("max_timestamp", make_time_value(max_timestamp))
      .add_field("compression", std::vector(codecs.begin(), codecs.end()));
  row.add_field("producers", summaries.size()).add_field("aborted_transactions", abort_count);
  row.add_field("open_transactions",
                std::ranges::count_if(summaries, &Offset::is_valid, &storage::ProducerSummary::transaction_start));
  row.add_field("damaged_bytes", corrupt_bytes).add_field("path", partition.directory);
  return row;
}

}  // namespace mq::inspect
