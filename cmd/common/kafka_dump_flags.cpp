#include "common/kafka_dump_flags.h"

#include <algorithm>
#include <ranges>

#include "base/json.h"
#include "base/parallel.h"
#include "base/text.h"
#include "common/inspection.h"
#include "inspect/kafka_dump.h"
#include "inspect/verify.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

// Returns whether a decoder class was given.
Result<bool> check_decoder_classes(const Arguments& arguments) {
  bool has_decoder_class = false;
  for (const std::string_view flag : {"--key-decoder-class", "--value-decoder-class"}) {
    const std::string name = arguments.get_string(flag).value_or("");
    if (!name.empty() && name != "org.apache.kafka.tools.api.StringDecoder" &&
        name != "kafka.serializer.StringDecoder") {
      return make_error(ErrorCode::bad_input,
                        "{} {} is not supported: mq has only StringDecoder; -f json prints any bytes", flag,
                        quote(name));
    }
    has_decoder_class |= arguments.has_argument(flag);
  }
  return has_decoder_class;
}

bool is_verifiable_index(const inspect::Target& target) {
  const std::string_view kind = inspect::get_file_kind(target.file);
  return kind == storage::OffsetEntry::suffix || kind == storage::TimeEntry::suffix;
}

// Returns true if the index `target` is valid.
Result<bool> verify_index_file(const inspect::LogDumper& dumper, const inspect::Target& target) {
  const inspect::Verifier verifier{dumper.disk, get_core_count(), is_locked_by_broker};
  const auto results = MQ_TRY(verifier.verify_partitions({&target, 1}));
  std::ranges::for_each(results.front().findings, dumper.report);
  return results.front().get_severity() == inspect::Severity::note;
}

}  // namespace

KafkaSyntax make_dump_log_syntax() {
  return {.flags = {{"--skip-record-metadata"},
                    {"--max-bytes", "N"},
                    {"--index-sanity-check"},
                    {"--verify-index-only"},
                    {"--key-decoder-class", "[CLASS]"},
                    {"--value-decoder-class", "[CLASS]"}},
          .rejected_flags = {{"--max-message-size", "mq reads batches of any size; remove it"}},
          .shared_spellings =
              "--files,--print-data-log,--deep-iteration,--offsets-decoder,--transaction-log-decoder,"
              "--share-group-state-decoder,--cluster-metadata-decoder"};
}

Result<bool> has_kafka_dump_layout(const Arguments& arguments, std::span<const inspect::Target> targets) {
  const auto is_file = [](const inspect::Target& target) { return !target.file.empty(); };
  if (arguments.has_only_kafka_flags() && !targets.empty() && std::ranges::all_of(targets, is_file)) return true;
  for (const KafkaFlag& flag : make_dump_log_syntax().flags) {
    if (!arguments.has_argument(flag.names)) continue;
    return make_error(ErrorCode::bad_input,
                      "{} needs Kafka's output layout: name files with --files, and give none of mq's own flags nor "
                      "--remote-log-metadata-decoder",
                      flag.names);
  }
  return false;
}

Result<> print_kafka_dump(const Arguments& arguments, std::span<const inspect::Target> targets,
                          inspect::LogDumper dumper) {
  inspect::KafkaDumper kafka_dumper{.dumper = dumper,
                                    .includes_contents = MQ_TRY(check_decoder_classes(arguments)),
                                    .includes_record_metadata = !arguments.has_argument("--skip-record-metadata"),
                                    .is_terminal = tools::is_stdout_terminal()};
  kafka_dumper.includes_contents |=
      arguments.has_spelling("--print-data-log") || dumper.content_type != inspect::TopicContentType::by_name;
  dumper.includes_records |= kafka_dumper.includes_contents;
  if (const auto max_bytes = MQ_TRY(arguments.get_integer("--max-bytes"))) kafka_dumper.max_bytes = *max_bytes;
  if (!kafka_dumper.includes_record_metadata && !dumper.includes_records)
    return make_error(ErrorCode::bad_input, "--skip-record-metadata has no effect without --print-data-log");
  const bool is_sanity_check = arguments.has_argument("--index-sanity-check");
  const bool verifies_indexes = is_sanity_check || arguments.has_argument("--verify-index-only");

  std::vector<std::string_view> paths;
  for (const std::string& path_list : arguments.get_all("--files")) paths.append_range(split_text(path_list, ','));
  Buffer& output = dumper.printer.get_buffer();
  for (const auto& [target, given_path] : std::views::zip(targets, paths)) {
    const std::string path = escape_unprintable(given_path);
    output.append(fmt::format("Dumping {}\n", path));
    if (target.is_log()) {
      MQ_TRY(kafka_dumper.print_log_file(target, MQ_TRY(open_partition(target))));
    } else if (!verifies_indexes || !is_verifiable_index(target)) {
      MQ_TRY(kafka_dumper.print_entry_file(target, path));
    } else if (MQ_TRY(verify_index_file(dumper, target)) && is_sanity_check) {
      output.append(path + " passed sanity check.\n");
    }
  }
  return {};
}

}  // namespace mq::cmd
