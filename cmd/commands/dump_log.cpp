#include <algorithm>

#include "base/diagnostics.h"
#include "base/offset_spec.h"
#include "base/parallel.h"
#include "base/text.h"
#include "commands/commands.h"
#include "common/filter_flags.h"
#include "common/inspection.h"
#include "common/kafka_dump_flags.h"
#include "common/offline_decoders.h"
#include "common/output_format.h"
#include "common/schema_flags.h"
#include "format/printer.h"
#include "inspect/dump.h"
#include "inspect/dump_entries.h"
#include "inspect/partition_batch_reader.h"
#include "inspect/salvage.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

constexpr std::string_view dump_log_description = R"(
Prints the files of a partition, mq's or Apache Kafka's, without a broker and without changing them. A PATH is a
file, a partition directory, or a data directory. A .log gives a line for each batch, and an .index, .timeindex,
.txnindex, .snapshot or leader-epoch-checkpoint a line for each entry. Message formats 0, 1 and 2 are read.

The records of __consumer_offsets, __transaction_state, __share_group_state, __remote_log_metadata and
__cluster_metadata are decoded into named fields, as are those of a KRaft snapshot (.checkpoint) that is named as a
PATH. With --json, "data" has every field. As with Kafka's DumpLogSegments, that includes SCRAM keys and the passwords in
configs. A record of an unknown type or version is printed as bytes, with exit status 1.

A command line of Kafka's tool, which names files with --files and has none of mq's own flags, is printed in that tool's
layout, unless it has --remote-log-metadata-decoder.

With -f it prints the data records instead, as mq consume would. Those of aborted transactions are left out, and so are
those of transactions that have no marker yet, which is reported. It finds the markers in later segments too.
--include-aborted prints them all. Records below the log start offset are left out unless --include-deleted is
given. A compaction that a crash interrupted is read as the broker would finish it. Batches and --records always show everything, markers included.

--key, --header, --grep and --filter select data records as in mq consume. They imply -f lines, or with --json -f json.

--decode prints Avro, Protobuf and JSON Schema records as JSON, and implies the same. It takes the schemas from the topic
_schemas in the same data directory, and leaves out a data directory's internal topics. A record that cannot be decoded
is named and printed as it is, with exit status 1.

At corrupt data it names the bytes on standard error, continues with the next valid batch, and exits 4. No record is
printed from a batch that fails its CRC. A torn last batch is reported, and is not corruption.

An offset beyond the end is exit status 2. If --from is an offset below the start, what is left is printed, with exit
status 1.

--salvage-to writes all the valid batches, at their own offsets and with new indexes. To recover a partition that has no valid replica, stop the broker and replace its directory with the copy. The copy keeps aborted records with
their markers; if a marker is lost, its transaction's records are dropped or made non-transactional, according to the .txnindex.
Messages of formats 0 and 1 are converted to format 2. Records that only the write-ahead log holds are not copied, and
the exit status is then at least 1: start the broker once to replay them, and salvage again.
)";

struct DecoderFlag {
  std::string_view name;
  inspect::TopicContentType content_type;
};

constexpr DecoderFlag decoder_flags[] = {
    {"--offsets-decoder", inspect::TopicContentType::group_state},
    {"--transaction-log-decoder", inspect::TopicContentType::transaction_state},
    {"--share-group-state-decoder", inspect::TopicContentType::share_group_state},
    {"--cluster-metadata-decoder", inspect::TopicContentType::cluster_metadata},
    {"--remote-log-metadata-decoder", inspect::TopicContentType::remote_log_metadata},
};

class DumpLogCommand {
 public:
  explicit DumpLogCommand(const Arguments& arguments)
      : arguments_(arguments),
        printer_(tools::write_stdout, arguments.has_argument("--json")),
        dumper_{env::get_system_disk(), printer_,
                [this](const inspect::Finding& finding) { report_finding(finding); }} {
    if (tools::is_stdout_terminal()) printer_.enable_readable_times();
  }

  // Exit status 0 means that each byte of the requested range was padding, a torn last write, or part of a batch with a
  // valid CRC. The batch reader reports all other bytes to report_finding(), which raises `max_severity_`. A malformed
  // or undecodable record and a --from below the log start offset also raise `max_severity_`. Each valid batch was
  // printed or copied, unless -f omits it as deleted or uncommitted, and stdout was flushed successfully.
  Result<int> run_dump() {
    MQ_TRY(read_flags());
    ParsedTargets parsed_targets = MQ_TRY(parse_targets(arguments_));
    targets_ = std::move(parsed_targets.targets);
    const bool has_kafka_layout = MQ_TRY(has_kafka_dump_layout(arguments_, targets_));
    if (!has_kafka_layout) MQ_TRY(check_flags_apply());
    MQ_TRY(check_offset_flags());
    const Result<> result = has_kafka_layout                       ? print_kafka_dump(arguments_, targets_, dumper_)
                            : arguments_.has_argument("--summary") ? print_summaries()
                            : arguments_.has_argument("--salvage-to")
                                ? salvage_partitions(parsed_targets.may_lack_records)
                            : arguments_.has_argument("--offset") ? look_up_offset()
                            : arguments_.has_argument("--format") ? print_data_records()
                                                                  : print_files();
    MQ_TRY(printer_.flush_output());
    if (max_severity_ != inspect::Severity::corruption || get_error_code(result) != ErrorCode::not_found)
      MQ_TRY(result);
    if (!result) print_diagnostic(result.error().message);
    return static_cast<int>(max_severity_);
  }

 private:
  Result<> read_flags() {
    MQ_TRY(arguments_.check_mutually_exclusive({"--format", "--offset", "--summary", "--salvage-to", "--records"}));
    for (const auto& [flag, content_type] : decoder_flags) {
      if (!arguments_.has_argument(flag)) continue;
      if (!decoder_flag_.empty()) MQ_TRY(arguments_.check_mutually_exclusive({decoder_flag_, flag}));
      MQ_TRY(arguments_.check_mutually_exclusive({flag, "--format", "--summary", "--salvage-to"}));
      decoder_flag_ = flag;
      dumper_.content_type = content_type;
    }
    for (const std::string_view bound : {"--from", "--until"}) {
      MQ_TRY(arguments_.check_mutually_exclusive({bound, "--offset", "--summary", "--salvage-to"}));
    }
    for (const std::string_view flag : {"--include-aborted", "--key-separator", "--delimiter", "--null-marker"}) {
      if (arguments_.has_argument(flag) && !arguments_.has_argument("--format"))
        return make_error(ErrorCode::bad_input, "{} needs -f", flag);
    }
    dumper_.includes_deleted_records = arguments_.has_argument("--include-deleted");
    if (dumper_.includes_deleted_records && !arguments_.has_argument("--format") &&
        !arguments_.has_argument("--offset")) {
      return make_error(ErrorCode::bad_input, "--include-deleted needs -f or --offset");
    }
    dumper_.start_spec = MQ_TRY(arguments_.get_offset_spec("--from"));
    dumper_.end_spec = MQ_TRY(arguments_.get_offset_spec("--until"));
    if (dumper_.start_spec && dumper_.end_spec) MQ_TRY(check_range_order(*dumper_.start_spec, *dumper_.end_spec));
    dumper_.includes_records = arguments_.has_argument("--records");
    filter_ = MQ_TRY(parse_record_filter(arguments_));
    return {};
  }

  Result<> check_flags_apply() const {
    if (targets_.empty() || std::ranges::any_of(targets_, &inspect::Target::is_log)) return {};
    for (const std::string_view flag :
         std::initializer_list<std::string_view>{"--records", "--from", "--until", decoder_flag_}) {
      if (!arguments_.has_argument(flag)) continue;
      return make_error(ErrorCode::bad_input, "{} needs a file with records, which {} is not", flag,
                        quote(targets_[0].get_path()));
    }
    return {};
  }

  static std::optional<Offset> get_explicit_offset(const std::optional<OffsetSpec>& position) {
    return position && position->kind == OffsetSpec::Kind::offset ? std::optional(Offset(position->value))
                                                                  : std::nullopt;
  }

  // Fails if an offset argument is beyond the end of every target.
  Result<> check_offset_flags() const {
    const auto lookup_offset = MQ_TRY(arguments_.get_integer("--offset"));
    const Offset from_offset =
        lookup_offset ? Offset(*lookup_offset) : get_explicit_offset(dumper_.start_spec).value_or(Offset(0));
    const auto until_offset = get_explicit_offset(dumper_.end_spec);
    if (from_offset == Offset(0) && until_offset.value_or(Offset(0)).value < max_until_distance) return {};

    Offset max_end_offset(0);
    bool is_end_corrupt = false;
    for (const inspect::Target& target : targets_) {
      if (!target.is_log()) continue;
      max_end_offset = std::max(max_end_offset,
                                MQ_TRY(inspect::find_log_end_offset(
                                    dumper_.disk, MQ_TRY(open_partition(target)), [&](const inspect::Finding& finding) {
                                      is_end_corrupt |= finding.severity == inspect::Severity::corruption;
                                    })));
    }
    if (is_end_corrupt) return {};  // The offset may be in the corrupt bytes, which the dump reports.
    if (from_offset > max_end_offset) return make_offset_beyond_end_error(from_offset, max_end_offset);
    if (until_offset && *until_offset - max_end_offset >= max_until_distance)
      return make_offset_beyond_end_error(*until_offset, max_end_offset);
    return {};
  }

  // A `target` that is a single file need not contain the start of the range.
  void report_missing_start(const inspect::Target& target, const inspect::Partition& partition) {
    const auto from_offset = get_explicit_offset(dumper_.start_spec);
    Offset start_offset = target.file.empty() && !partition.segments.empty() ? partition.segments[0].base : Offset(0);
    if (arguments_.has_argument("--format") && !dumper_.includes_deleted_records)
      start_offset = std::max(start_offset, partition.log_start);
    if (!from_offset || *from_offset >= start_offset) return;
    report_finding({inspect::Severity::unsupported, target.get_path(), 0,
                    fmt::format("offsets {} to {} have been deleted; continuing from {}", *from_offset,
                                start_offset - 1, start_offset)});
  }

  void report_finding(const inspect::Finding& finding) {
    std::ignore =
        printer_.flush_output();  // Keeps stdout and stderr in order on a terminal. The next flush reports a failure.
    print_diagnostic(finding.to_string());
    max_severity_ = std::max(max_severity_, finding.severity);
  }

  static Result<inspect::Partition> open_log_target(const inspect::Target& target) {
    if (target.is_log()) return open_partition(target);
    return make_error(ErrorCode::bad_input, "{} holds no records; name a .log file or its directory",
                      quote(target.get_path()));
  }

  Result<> print_files() {
    for (const inspect::Target& target : targets_) {
      dumper_.includes_file_names = targets_.size() > 1 || target.file.empty();
      if (!target.is_log()) {
        MQ_TRY(inspect::print_entries(dumper_, target));
        continue;
      }
      const inspect::Partition partition = MQ_TRY(open_partition(target));
      report_missing_start(target, partition);
      MQ_TRY(dumper_.print_batches(partition));
    }
    return {};
  }

  Result<> print_data_records() {
    auto format = MQ_TRY(format::Format::parse_format(*arguments_.get_string("--format"),
                                                      MQ_TRY(arguments_.get_separator("--delimiter")),
                                                      MQ_TRY(arguments_.get_separator("--key-separator"))));
    format.null_marker = arguments_.get_string("--null-marker");
    using OutputTarget = format::Printer::Target;
    auto record_printer = MQ_TRY(
        format::Printer::make(format, tools::is_stdout_terminal() ? OutputTarget::terminal : OutputTarget::pipe));
    TopicPartition source;
    OfflineDecoders decoders(arguments_, dumper_.report);
    tools::RecordDecoder* decoder = nullptr;
    const auto print_records = [&](record::RecordReader& reader, Offset from_offset, Offset until_offset) -> Result<> {
      for (record::Record record; reader.read_next_record(record);) {
        if (record.offset < from_offset || record.offset >= until_offset) continue;
        if (decoder) {
          const format::JsonParts json_parts = MQ_TRY(decoder->decode_record(source, record));
          if (!decoder->matches_filter(filter_, source, record, json_parts)) continue;
          record_printer.set_json_parts(json_parts);
        } else if (!filter_.matches_record(source, record)) {
          continue;
        }
        record_printer.print_record(record, printer_.get_buffer());
      }
      return printer_.flush_if_full();
    };
    for (const inspect::Target& target : targets_) {
      const inspect::Partition partition = MQ_TRY(open_log_target(target));
      source = partition.get_topic_partition();
      const bool is_internal = source.topic.starts_with("__") || source.topic == "_schemas";
      if (is_internal && target.is_discovered && has_decoding_flag(arguments_)) continue;
      decoder = MQ_TRY(decoders.find_decoder(target, targets_));
      report_missing_start(target, partition);
      record_printer.set_source(source);
      MQ_TRY(dumper_.for_each_data_record(partition, arguments_.has_argument("--include-aborted"), print_records));
    }
    if (decoders.has_undecoded_records()) max_severity_ = std::max(max_severity_, inspect::Severity::unsupported);
    return {};
  }

  Result<> look_up_offset() {
    const Offset offset(*MQ_TRY(arguments_.get_integer("--offset")));
    if (targets_.size() != 1)
      return make_error(ErrorCode::bad_input, "--offset looks in one partition, not {}", targets_.size());
    return dumper_.print_offset_lookup(MQ_TRY(open_log_target(targets_[0])), offset);
  }

  Result<> print_summaries() {
    std::vector<ReportRow> rows(targets_.size());
    std::vector<std::vector<inspect::Finding>> findings(targets_.size());
    MQ_TRY(for_each_in_parallel(targets_.size(), get_core_count(), [&](std::size_t index) -> Result<> {
      rows[index] = MQ_TRY(
          inspect::summarize_partition(dumper_.disk, MQ_TRY(open_log_target(targets_[index])),
                                       [&](const inspect::Finding& finding) { findings[index].push_back(finding); }));
      return {};
    }));
    for (const auto& target_findings : findings) std::ranges::for_each(target_findings, dumper_.report);
    return tools::print_rows(rows, parse_output_format(arguments_));
  }

  Result<> salvage_partitions(bool may_lack_records) {
    const env::Path directory = *arguments_.get_string("--salvage-to");
    for (const inspect::Target& target : targets_) {
      const inspect::Partition partition = MQ_TRY(open_log_target(target));
      const env::Path output_directory = targets_.size() == 1 && !target.is_discovered
                                             ? directory
                                             : directory + '/' + std::string(partition.get_name());
      const inspect::SalvageResult salvage_result =
          MQ_TRY(inspect::salvage_partition(dumper_.disk, partition, output_directory, dumper_.report));
      printer_.begin_row("salvaged")
          .add_bytes("path", output_directory)
          .add_field("start_offset", salvage_result.start)
          .add_field("end_offset", salvage_result.end);
      MQ_TRY(
          printer_.add_field("batches", salvage_result.batches).add_field("records", salvage_result.records).end_row());
    }
    if (may_lack_records) {
      MQ_TRY(printer_.flush_output());
      print_diagnostic(fmt::format("{} omits any records that only the write-ahead log holds", quote(directory)));
      max_severity_ = std::max(max_severity_, inspect::Severity::unsupported);
    }
    return {};
  }

  const Arguments& arguments_;
  inspect::RowPrinter printer_;
  inspect::LogDumper dumper_;
  std::vector<inspect::Target> targets_;
  format::RecordFilter filter_;
  std::string_view decoder_flag_;
  inspect::Severity max_severity_ = inspect::Severity::note;
};

std::vector<Flag> make_data_record_flags() {
  return make_filter_flags() + make_decoding_flags() +
         std::vector{Flag{"--schema-registry-url", "URL[,...]", "With --decode, take the schemas from this registry."},
                     schemas_from_flag};
}

// Filtering and decoding apply to data records, so they imply -f.
Result<int> run_dump_log(const Arguments& given_arguments) {
  Arguments arguments = given_arguments;
  for (const Flag& flag : make_data_record_flags()) {
    if (!arguments.has_argument(flag.get_name())) continue;
    MQ_TRY(arguments.check_excludes(flag.get_name(), {"--offset", "--summary", "--salvage-to", "--records"}));
    for (const DecoderFlag& decoder_flag : decoder_flags)
      MQ_TRY(arguments.check_excludes(flag.get_name(), {decoder_flag.name}));
    if (!arguments.has_argument("--format"))
      arguments.add_value("--format", arguments.has_argument("--json") ? "json" : "lines");
  }
  MQ_TRY(given_arguments.check_mutually_exclusive({"--format", "--json"}));
  return DumpLogCommand(arguments).run_dump();
}

}  // namespace

Command make_dump_log_command() {
  return {
      .name = "dump-log",
      .summary = "Print or salvage the contents of a partition's files",
      .description = dump_log_description,
      .operands = {paths_operand},
      .flags =
          std::vector<Flag>{
              {"--records,--print-data-log,--deep-iteration", "", "Print each batch's records after it."},
              {"-f,--format", "FORMAT", "Print only the data records: as lines, json, raw, length, or by a template."},
              {"--key-separator", "S", "With -f lines, print the key and this before each value."},
              {"--delimiter", "S", "With -f lines, end each record with this."},
              {"--null-marker", "TEXT", "With -f, print this for a null key or value."},
              {"--include-aborted", "", "With -f, also print the records of aborted and open transactions."},
              {"--include-deleted", "", "With -f or --offset, also print the records below the log start offset."},
              {"--from", "OFFSET|-N|TIME", "Start there, seeking by the index."},
              {"--until", "OFFSET|TIME", "Stop before there."},
              {"--offset", "N", "Show how that offset is found: segment, index entry, position, batch, record."},
              {"--summary", "", "Print one line a partition."},
              {"--salvage-to", "DIR",
               "Write a valid copy of the partition as this new directory, or of several partitions into it.", false,
               CompletionType::directory},
              {"--offsets-decoder", "",
               "Read the records as those of __consumer_offsets, whatever the directory's name."},
              {"--transaction-log-decoder", "", "Read the records as those of __transaction_state."},
              {"--share-group-state-decoder", "", "Read the records as those of __share_group_state."},
              {"--cluster-metadata-decoder", "", "Read the records as those of Kafka's __cluster_metadata."},
              {"--remote-log-metadata-decoder", "", "Read the records as those of __remote_log_metadata."},
              files_flag,
              json_flag} +
          make_data_record_flags(),
      .examples = {{"See the batches and records of a segment",
                    "mq dump-log --records mq-data/first-0/00000000000000000000.log"},
                   {"Follow a read through the index", "mq dump-log mq-data/first-0 --offset 170417"},
                   {"Find the records of a key without a broker", "mq dump-log mq-data/first-0 --key id7 --json"},
                   {"Recover the valid records of a corrupt partition",
                    "mq dump-log broken/first-0 -f json | mq produce first -f json"}},
      .run = run_dump_log,
      .kafka_syntax = make_dump_log_syntax(),
  };
}

}  // namespace mq::cmd
