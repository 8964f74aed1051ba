#include "inspect/dump_entries.h"

#include "inspect/index_reader.h"

namespace mq::inspect {
namespace {

using namespace storage;

class EntryPrinter {
 public:
  EntryPrinter(const LogDumper& dumper, const Target& target)
      : dumper_(dumper), target_(target), path_(target.get_path()) {}

  Result<> print_file() {
    const std::string_view kind = get_file_kind(target_.file);
    if (kind == OffsetEntry::suffix) return print_index<OffsetEntry>();
    if (kind == TimeEntry::suffix) return print_index<TimeEntry>();
    if (kind == AbortedTransaction::suffix) return print_index<AbortedTransaction>();
    const std::string bytes = MQ_TRY(dumper_.disk.read_file(path_));
    if (kind == suffix::snapshot) return print_parse_result(parse_snapshot(bytes));
    if (kind == epochs_file) return print_parse_result(parse_epochs(bytes));
    if (kind == metadata_file) return print_parse_result(parse_partition_metadata(bytes));
    if (kind == SyncMark::file) return print_state<SyncMark>(bytes);
    return kind == PersistentLogState::file ? print_state<PersistentLogState>(bytes) : print_state<Checkpoint>(bytes);
  }

 private:
  RowPrinter& begin_row(std::string_view type) {
    RowPrinter& row = dumper_.printer.begin_row(type);
    return row.is_json() || dumper_.includes_file_names ? row.add_bytes("file", path_) : row;
  }

  template <class Entry>
  Result<> print_index() {
    const Offset base_offset = SegmentFileName::parse(target_.file).value_or(SegmentFileName{}).base;
    auto index = MQ_TRY(IndexReader<Entry>::open(dumper_.disk, path_, base_offset));
    while (index.get_entry()) {
      MQ_TRY(print_entry(*index.get_entry()));
      MQ_TRY(index.advance_entry());
    }
    if (index.has_partial_entry()) dumper_.report(index.make_partial_entry_finding());
    return {};
  }

  Result<> print_parse_result(const auto& parse_result) {
    if (parse_result) return print_entry(*parse_result);
    dumper_.report({Severity::corruption, path_, 0, parse_result.error().message});
    return {};
  }

  template <class State>
  Result<> print_state(std::string_view bytes) {
    if (const auto state = parse_state<State>(bytes)) return print_entry(*state);
    dumper_.report({Severity::corruption, path_, 0, "expected contents that match their CRC, found a CRC mismatch"});
    return {};
  }

  template <class T>
  Result<> print_entry(const std::vector<T>& entries) {
    for (const T& entry : entries) MQ_TRY(print_entry(entry));
    return {};
  }

  Result<> print_entry(const OffsetEntry& entry) {
    return begin_row("index").add_field("offset", entry.offset).add_field("position", entry.position).end_row();
  }
  Result<> print_entry(const TimeEntry& entry) {
    return begin_row("time_index").add_time("timestamp", entry.timestamp).add_field("offset", entry.offset).end_row();
  }
  Result<> print_entry(const AbortedTransaction& transaction) {
    RowPrinter& row = begin_row("aborted_transaction").add_field("producer_id", transaction.producer);
    row.add_field("first_offset", transaction.first_offset).add_field("last_offset", transaction.marker_offset);
    return row.add_field("last_stable_offset", transaction.last_stable_offset).end_row();
  }
  Result<> print_entry(const ProducerEntry& entry) {
    RowPrinter& row = begin_row("producer").add_field("producer_id", entry.id).add_field("producer_epoch", entry.epoch);
    row.add_field("last_sequence", entry.last_sequence).add_field("last_offset", entry.last_offset);
    row.add_field("offset_delta", entry.offset_delta).add_time("timestamp", entry.timestamp);
    return row.add_field("coordinator_epoch", entry.coordinator_epoch)
        .add_field("transaction_start", entry.transaction_start)
        .end_row();
  }
  Result<> print_entry(const EpochStart& entry) {
    return begin_row("epoch").add_field("leader_epoch", entry.epoch).add_field("start_offset", entry.start).end_row();
  }
  Result<> print_entry(Uuid topic_id) {
    return begin_row("topic").add_unescaped_field("topic_id", topic_id.to_string()).end_row();
  }
  Result<> print_entry(const PersistentLogState& log_state) {
    RowPrinter& row = begin_row("bounds")
                          .add_field("start_offset", log_state.start)
                          .add_field("compacted_below", log_state.compacted_end_offset);
    return row.add_field("purged_below", log_state.purged_offset).end_row();
  }
  Result<> print_entry(const SyncMark& sync_mark) {
    return begin_row("synced")
        .add_field("offset", sync_mark.end)
        .add_field("segment", sync_mark.segment)
        .add_field("position", sync_mark.position)
        .end_row();
  }
  Result<> print_entry(const Checkpoint& checkpoint) {
    MQ_TRY(begin_row("checkpoint")
               .add_field("offset", checkpoint.end)
               .add_field("segment", checkpoint.segment)
               .add_field("position", checkpoint.sizes.log_size)
               .end_row());
    MQ_TRY(print_entry(checkpoint.epochs));
    return print_entry(checkpoint.producers);
  }

  const LogDumper& dumper_;
  const Target& target_;
  env::Path path_;
};

}  // namespace

Result<> print_entries(const LogDumper& dumper, const Target& target) {
  return EntryPrinter(dumper, target).print_file();
}

}  // namespace mq::inspect
