#include "inspect/kafka_dump.h"

#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "base/java_text.h"
#include "base/text.h"
#include "inspect/dump_entries.h"
#include "inspect/index_reader.h"
#include "inspect/kafka_json.h"
#include "inspect/partition_batch_reader.h"

namespace mq::inspect {
namespace {

template <class... Args>
void append_formatted(Buffer& output, fmt::format_string<Args...> format, Args&&... args) {
  fmt::memory_buffer text;
  fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
  output.append({text.data(), text.size()});
}

std::string format_optional_long(std::optional<std::int64_t> number) {
  return number ? fmt::format("OptionalLong[{}]", *number) : "OptionalLong.empty";
}

class KafkaLogPrinter {
 public:
  explicit KafkaLogPrinter(const KafkaDumper& options) : options_(options) {}

  Result<> print_file(const Target& target, const Partition& partition) {
    print_file_heading(target.file);
    PartitionBatchReader batch_reader(dumper_.disk, partition, [&](const InvalidByteRange& invalid_range) {
      const std::uint64_t position = invalid_range.finding.position;
      if (position >= options_.max_bytes) return;
      if (!invalid_range.header.empty()) {
        print_batch(record::Batch::wrap_unchecked(invalid_range.header), std::nullopt, position, false);
      } else if (invalid_range.is_torn) {
        append_formatted(output_, "Found {} invalid bytes at the end of {}\n", invalid_range.end - position,
                         escape_unprintable(target.file));
      }
      if (!invalid_range.is_torn || !partition.is_live_partition) dumper_.report(invalid_range.finding);
    });
    while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
      if (batch_reader.get_position() + batch_reader.get_stored_size(*batch) > options_.max_bytes) break;
      print_batch(*batch, batch_reader.get_legacy_header(), batch_reader.get_position(), true);
      if (dumper_.includes_records) print_records(*batch, batch_reader);
      MQ_TRY(dumper_.printer.flush_if_full());
    }
    if (first_undecoded_finding_) dumper_.report(*first_undecoded_finding_);
    return {};
  }

 private:
  using LegacyHeader = std::optional<record::LegacyHeader>;

  static std::string_view get_timestamp_type(record::Batch batch, const LegacyHeader& legacy_header) {
    if (legacy_header && legacy_header->magic == 0) return "NoTimestampType";
    return batch.has_log_append_time() ? "LogAppendTime" : "CreateTime";
  }

  // A segment is named OFFSET.log, and a snapshot OFFSET-EPOCH.checkpoint.
  void print_file_heading(std::string_view file) {
    const std::string_view stem = file.substr(0, file.find('.'));
    const std::size_t dash_index = stem.find('-');
    const auto offset = parse_integer<std::int64_t>(stem.substr(0, dash_index));
    if (file == "bootstrap.checkpoint") {
      output_.append("KRaft bootstrap snapshot\n");
    } else if (offset && dash_index == std::string_view::npos) {
      append_formatted(output_, "Log starting offset: {}\n", *offset);
    } else if (offset) {
      append_formatted(output_, "Snapshot end offset: {}, epoch: {}\n", *offset,
                       parse_integer<std::int32_t>(stem.substr(dash_index + 1)).value_or(-1));
    }
  }

  void print_batch(record::Batch batch, const LegacyHeader& legacy_header, std::uint64_t position, bool is_crc_valid) {
    if (legacy_header) {
      append_formatted(output_, "offset: {}", batch.get_last_offset());
    } else {
      append_formatted(
          output_,
          "baseOffset: {} lastOffset: {} count: {} baseSequence: {} lastSequence: {} producerId: {} "
          "producerEpoch: {} partitionLeaderEpoch: {} isTransactional: {} isControl: {} deleteHorizonMs: {}",
          batch.get_base_offset(), batch.get_last_offset(), batch.get_record_count(), batch.get_base_sequence(),
          batch.get_last_sequence(), batch.get_producer_id(), batch.get_producer_epoch(), batch.get_leader_epoch(),
          batch.is_transactional(), batch.is_control(), format_optional_long(batch.get_delete_horizon()));
    }
    const record::LegacyHeader stored_header =
        legacy_header.value_or(record::LegacyHeader{.size = batch.size(),
                                                    .crc = batch.get_crc(),
                                                    .magic = batch.get_magic(),
                                                    .compression = batch.get_compression()});
    append_formatted(output_, " position: {} {}: {} size: {} magic: {} compresscodec: {} crc: {} isvalid: {}\n",
                     position, get_timestamp_type(batch, legacy_header), batch.get_max_timestamp(), stored_header.size,
                     int{stored_header.magic}, get_name(stored_header.compression), stored_header.crc, is_crc_valid);
  }

  void print_records(record::Batch batch, const PartitionBatchReader& batch_reader) {
    const auto make_finding = [&](Severity severity, std::string message) {
      return Finding{severity, batch_reader.get_file_path(), batch_reader.get_position(), std::move(message)};
    };
    const auto marker = record::parse_marker(batch);
    const Result<> read_result = record::for_each_record(batch, scratch_, [&](const record::Record& record) {
      Result<> decode_result;
      if (options_.includes_record_metadata) {
        print_record_metadata(batch, batch_reader.get_legacy_header(), record);
        if (batch.is_control()) decode_result = print_control_record(marker, record);
      }
      if (options_.includes_contents && !batch.is_control()) decode_result = print_contents(record);
      output_.append("\n");
      if (decode_result || first_undecoded_finding_) return;
      first_undecoded_finding_ = make_finding(
          Severity::unsupported,
          fmt::format("cannot decode the record at offset {}: {}", record.offset, decode_result.error().message));
    });
    if (!read_result)
      dumper_.report(make_finding(Severity::corruption, "malformed records: " + read_result.error().message));
  }

  void print_record_metadata(record::Batch batch, const LegacyHeader& legacy_header, const record::Record& record) {
    const auto get_size = [](record::NullableBytes bytes) { return bytes ? std::ssize(*bytes) : -1; };
    append_formatted(output_, "| offset: {} {}: {} keySize: {} valueSize: {}", record.offset,
                     get_timestamp_type(batch, legacy_header), record.timestamp, get_size(record.key),
                     get_size(record.value));
    if (legacy_header) {
      // The conversion to format 2 drops the CRCs of the messages inside a compressed one.
      if (legacy_header->compression == record::Compression::none)
        append_formatted(output_, " isValid: true crc: {}", legacy_header->crc);
      return;
    }
    const std::int32_t base_sequence = batch.get_base_sequence();
    append_formatted(
        output_, " sequence: {} headerKeys: [",
        base_sequence < 0 ? -1 : record::advance_sequence(base_sequence, record.offset - batch.get_base_offset()));
    for (bool is_first = true; const record::Header& header : record.headers)
      print_text(std::exchange(is_first, false) ? "" : ",", header.name);
    output_.append("]");
  }

  Result<> print_control_record(const std::optional<record::Marker>& marker, const record::Record& record) {
    if (marker) {
      append_formatted(output_, " endTxnMarker: {} coordinatorEpoch: {}", marker->commit ? "COMMIT" : "ABORT",
                       marker->coordinator_epoch);
    } else {
      print_text(" ", MQ_TRY(format_kraft_control_record(record)));
    }
    return {};
  }

  Result<> print_contents(const record::Record& record) {
    const auto print_fields = [this](record::NullableBytes key, record::NullableBytes value) {
      if (!options_.includes_record_metadata && (key || value)) output_.append("|");
      if (key) print_text(" key: ", *key);
      if (value) print_text(" payload: ", *value);
    };
    if (dumper_.content_type == TopicContentType::by_name) {
      print_fields(record.key, record.value);
    } else {
      const KafkaJson json = MQ_TRY(format_kafka_json(dumper_.content_type, record));
      print_fields(json.key, json.payload);
    }
    return {};
  }

  void print_text(std::string_view label, std::string_view bytes) {
    output_.append(label);
    options_.is_terminal ? append_printable(output_, bytes) : append_java_string(output_, bytes);
  }

  const KafkaDumper& options_;
  const LogDumper& dumper_ = options_.dumper;
  Buffer& output_ = dumper_.printer.get_buffer();
  Buffer scratch_;
  std::optional<Finding> first_undecoded_finding_;
};

void append_entry(Buffer& output, const storage::OffsetEntry& entry) {
  append_formatted(output, "offset: {} position: {}\n", entry.offset, entry.position);
}

void append_entry(Buffer& output, const storage::TimeEntry& entry) {
  append_formatted(output, "timestamp: {} offset: {}\n", entry.timestamp, entry.offset);
}

void append_entry(Buffer& output, const storage::AbortedTransaction& entry) {
  append_formatted(output, "version: 0 producerId: {} firstOffset: {} lastOffset: {} lastStableOffset: {}\n",
                   entry.producer, entry.first_offset, entry.marker_offset, entry.last_stable_offset);
}

void append_entry(Buffer& output, const storage::ProducerEntry& entry) {
  const Offset start = entry.transaction_start;
  append_formatted(output,
                   "producerId: {} producerEpoch: {} coordinatorEpoch: {} currentTxnFirstOffset: {} lastTimestamp: {}",
                   entry.id, entry.epoch, entry.coordinator_epoch,
                   format_optional_long(start.is_valid() ? std::optional(start.value) : std::nullopt), entry.timestamp);
  if (entry.last_offset.is_valid()) {
    append_formatted(output, " firstSequence: {} lastSequence: {} lastOffset: {} offsetDelta: {} timestamp: {}",
                     record::advance_sequence(entry.last_sequence, -std::int64_t{entry.offset_delta}),
                     entry.last_sequence, entry.last_offset, entry.offset_delta, entry.timestamp);
  }
  output.append("\n");
}

template <class Entry>
Result<> print_kafka_index(const LogDumper& dumper, const Target& target, std::string_view path) {
  const Offset base_offset = storage::SegmentFileName::parse(target.file).value_or(storage::SegmentFileName{}).base;
  auto index = MQ_TRY(IndexReader<Entry>::open(dumper.disk, target.get_path(), base_offset));
  if (Entry::suffix == storage::OffsetEntry::suffix && !index.get_entry())
    append_formatted(dumper.printer.get_buffer(), "{} is empty.\n", path);
  while (index.get_entry()) {
    append_entry(dumper.printer.get_buffer(), *index.get_entry());
    MQ_TRY(dumper.printer.flush_if_full());
    MQ_TRY(index.advance_entry());
  }
  if (index.has_partial_entry()) dumper.report(index.make_partial_entry_finding());
  return {};
}

}  // namespace

Result<> KafkaDumper::print_log_file(const Target& target, const Partition& partition) const {
  return KafkaLogPrinter(*this).print_file(target, partition);
}

Result<> KafkaDumper::print_entry_file(const Target& target, std::string_view path) const {
  const std::string_view kind = get_file_kind(target.file);
  if (kind == storage::OffsetEntry::suffix) return print_kafka_index<storage::OffsetEntry>(dumper, target, path);
  if (kind == storage::TimeEntry::suffix) return print_kafka_index<storage::TimeEntry>(dumper, target, path);
  if (kind == storage::AbortedTransaction::suffix)
    return print_kafka_index<storage::AbortedTransaction>(dumper, target, path);
  if (kind == storage::suffix::snapshot) {
    if (const auto entries = storage::parse_snapshot(MQ_TRY(dumper.disk.read_file(target.get_path())))) {
      for (const storage::ProducerEntry& entry : *entries) append_entry(dumper.printer.get_buffer(), entry);
      return {};
    }
  }
  // Kafka's tool has no layout for the other files. This also reports a corrupt snapshot.
  return print_entries(dumper, target);
}

}  // namespace mq::inspect
