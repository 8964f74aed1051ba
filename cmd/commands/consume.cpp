#include "base/offset_spec.h"
#include "base/text.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/console_properties.h"
#include "common/consumer_flags.h"
#include "common/filter_flags.h"
#include "common/partitioner_flags.h"
#include "common/schema_flags.h"
#include "tools/consume_job.h"

namespace mq::cmd {
namespace {

constexpr std::string_view consume_description = R"(
Prints records as they arrive, starting at the end like 'tail -f'. With -e, --until, --expect-count or a new group, it
starts at the beginning. It reads committed records only, checks their CRC, and never creates a topic. On a terminal, control bytes
in records are shown escaped.

A group's offset is committed only for records that have been written out and, with a pipe, read from it. After a failed
write nothing more is. No writer can know what the reader did with its input: 'mq consume t -g g | head -1' may commit
more than one record, where -n 1 commits exactly one.

It joins a group by the protocol that the group has, classic or consumer (KIP-848). A new or empty classic group
gets KIP-848 on Kafka 4 and later, unless session.timeout.ms is given, and the classic protocol on other brokers.

With --share-group, each record goes to one member of the group, and is acknowledged by the same rule. Filters are
refused, because each skipped record would use up one of its deliveries. Limit the records with -n, not with
`head`, which reads more than it prints. A new share group starts at the end and gets aborted records too, unless its
share.auto.offset.reset and share.isolation.level say otherwise.

If records are deleted before they are read, or an unclean election truncates the log, it names the offsets, continues
with the first record that it has not read, and finally exits 1.

A record has to match all of --key, --header, --grep and --filter. All partitions are read, even for --key. -n and
--expect-count count matches, and a group commits past the other records. A value that is not JSON is a string for
--filter, so it does not match an expression on its fields, and neither does a null value. An expression cannot read
files or the environment.

--decode converts each value to JSON, and each key that has a schema id. A record that cannot be decoded is named on
standard error and printed as it is, and the exit status is then 1. If the registry is unavailable, it stops before the
record. With --to, only the filters see the JSON.

A command line that Kafka's console consumer would accept, with --bootstrap-server and none of mq's own flags, gets that
tool's defaults: a null is printed as 'null', uncommitted records are read, a new group starts at the end, a missing topic
is waited for, and a timeout before --max-messages is no failure.

The formats are:

  lines   the value and a line end
  json    an object a line; bytes that are not UTF-8 go under key_base64 or value_base64
  raw     the values, with nothing between them
  length  a 4-byte big-endian length, then the value; -1 is null
  or a template: %t topic, %p partition, %o offset, %T timestamp, %k key, %s value, %h headers,
          %K and %S their lengths, %R that of the value in 4 bytes

The configs for -X, with their defaults, are these, and with --to those of 'mq produce' too:

)";

Result<> check_consume_flags(const Arguments& arguments) {
  if (!arguments.has_argument("TOPIC") && !arguments.has_argument("--include"))
    return make_error(ErrorCode::bad_input, "'mq consume' needs TOPIC or --include; see 'mq consume --help'");
  MQ_TRY(arguments.check_mutually_exclusive({"--include", "--partition"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--count", "--expect-count"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--from-beginning", "--from"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--timeout", "--timeout-ms"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--group", "--partition"}));
  MQ_TRY(arguments.check_mutually_exclusive({"--format", "--json", "--to"}));
  if (arguments.get_string("--group") == "") return make_error(ErrorCode::bad_input, "--group cannot be empty");
  if (arguments.get_string("--share-group") == "")
    return make_error(ErrorCode::bad_input, "--share-group cannot be empty");
  for (const char* flag : {"--from-beginning", "--from", "--isolation"}) {
    if (!arguments.has_argument("--share-group") || !arguments.has_argument(flag)) continue;
    return make_error(ErrorCode::bad_input,
                      "{} cannot be used with --share-group: set the group's share.auto.offset.reset or "
                      "share.isolation.level with 'mq config set --group'",
                      flag);
  }
  MQ_TRY(arguments.check_excludes("--share-group",
                                  {"--group", "--partition", "--include", "--until", "--until-end", "--expect-count",
                                   "--transactional-id", "--key", "--header", "--grep", "--filter"}));
  const bool may_have_group = arguments.has_argument("--group") || arguments.has_argument("--command-config") ||
                              arguments.has_argument("--command-property");
  if (arguments.has_argument("--transactional-id") && !(arguments.has_argument("--to") && may_have_group))
    return make_error(ErrorCode::bad_input, "--transactional-id needs --to and --group");
  return {};
}

// Kafka's tool takes -1 after `kafka_spelling` for no limit.
Result<std::optional<std::int64_t>> parse_limit(const Arguments& arguments, std::string_view name,
                                                std::string_view kafka_spelling) {
  if (arguments.has_spelling(kafka_spelling) && arguments.get_string(name) == "-1") return std::nullopt;
  return arguments.get_integer(name);
}

Result<int> run_consume(const Arguments& given_arguments) {
  using ClientRole = tools::ClientConfig::ClientRole;
  Arguments arguments = given_arguments;
  if (is_rejected_by_console_consumer(arguments)) arguments.set_only_kafka_flags(false);
  MQ_TRY(translate_kcat_offsets(arguments));
  MQ_TRY(check_consume_flags(arguments));
  tools::ClientConfig client_config =
      MQ_TRY(parse_client_config(arguments, arguments.has_argument("--to") ? ClientRole::both : ClientRole::consumer));
  if (client_config.group.has_explicit_session_timeout &&
      client_config.group.protocol == client::GroupProtocol::consumer) {
    return make_error(ErrorCode::bad_input,
                      "-X session.timeout.ms has no effect with group.protocol=consumer: the broker's "
                      "group.consumer.session.timeout.ms applies");
  }
  Arguments format_arguments = arguments;
  if (arguments.has_argument("--json")) format_arguments.add_value("--format", "json");
  tools::ConsumeJob job{.topics = arguments.get_all("TOPIC"),
                        .partitions = MQ_TRY(parse_partition_selection(arguments)).indexes,
                        .group = arguments.get_string("--group"),
                        .share_group = arguments.get_string("--share-group"),
                        .end_spec = MQ_TRY(arguments.get_offset_spec("--until")),
                        .stops_at_log_end = arguments.has_argument("--until-end"),
                        .count = MQ_TRY(parse_limit(arguments, "--count", "--max-messages")),
                        .expected_count = MQ_TRY(arguments.get_integer("--expect-count")),
                        .timeout = MQ_TRY(arguments.get_duration("--timeout")),
                        .deadline = MQ_TRY(parse_deadline(arguments)),
                        .format = MQ_TRY(parse_output_record_format(format_arguments)),
                        .destination_topic = arguments.get_string("--to"),
                        .skips_unprintable_records = arguments.has_argument("--skip-message-on-error"),
                        .has_kafka_semantics = arguments.is_kafka_command_line()};
  if (const auto milliseconds = MQ_TRY(parse_limit(arguments, "--timeout-ms", "--timeout-ms")))
    job.timeout = Millis(*milliseconds);
  job.preserves_partitions = !has_partitioner_flag(arguments);
  const bool has_deserializer = job.format.formatter && job.format.formatter->has_deserializer();
  if (job.skips_unprintable_records && !has_deserializer && !job.has_kafka_semantics)
    return make_error(ErrorCode::bad_input, "--skip-message-on-error has no effect without a deserializer");
  if (job.timeout > max_wait_time) job.timeout.reset();
  job.topic_pattern = MQ_TRY(arguments.get_parsed("--include", format::Regex::compile_pattern));
  job.stops_at_log_end |= job.expected_count && !job.end_spec && !job.deadline && !job.timeout;
  if (job.destination_topic && !job.is_bounded() && !job.count &&
      std::ranges::contains(job.topics, *job.destination_topic))
    return make_error(ErrorCode::bad_input, "copying {} to itself would never end: add {}",
                      quote(*job.destination_topic), job.share_group ? "-n" : "-e");
  MQ_TRY(apply_consumer_properties(arguments, job, client_config));
  format::RecordFilter filter = MQ_TRY(parse_record_filter(arguments));
  if (has_decoding_flag(arguments) && has_deserializer)
    return make_error(ErrorCode::bad_input, "--decode and --schema-file cannot be used with a deserializer");
  if (has_decoding_flag(arguments) && job.destination_topic && !filter.is_active())
    return make_error(ErrorCode::bad_input,
                      "--to copies records undecoded, so decoding has no effect without a filter");
  job.decoder = MQ_TRY(parse_record_decoder(arguments, [&] {
    return client_config.registry.resolve_endpoints(client_config.cluster)
        .transform(tools::SchemaSource::from_registry);
  }));
  return tools::run_consume_job(job, std::move(filter), client_config);
}

}  // namespace

Command make_consume_command() {
  static const std::string description =
      std::string(consume_description) +
      tools::ClientConfig::describe_configs(tools::ClientConfig::ClientRole::consumer);
  return {
      .name = "consume",
      .summary = "Read records from topics",
      .description = description,
      .operands = {{"TOPIC", false, true, CompletionType::topic, "--topic"}},
      .flags =
          std::vector<Flag>{
              {"--include", "REGEX",
               "Also read the topics whose whole name matches this RE2 pattern, except internal topics and that of "
               "--to. "
               "Unless there is an end, a topic that is created later is read from its start. Deleting such a topic "
               "does not stop the others."},
              {"--from-beginning", "", "Start at the log start offset."},
              {"--from,--offset", "OFFSET|-N|TIME",
               "Start each partition there; -N is N offsets before its end. A group starts there only where it has no "
               "offset."},
              {"-o", "OFFSET", "kcat's syntax for --from and --until: beginning, end, stored, N, -N, s@MS or e@MS.",
               true},
              {"--until", "OFFSET|TIME", "Stop each partition before this."},
              {"-e,--until-end", "", "Stop at the end offsets that were current at startup."},
              {"-n,-c,--count,--max-messages", "N", "Stop after N records."},
              {"--expect-count", "N",
               "Exit 1 unless there are exactly N records. It implies -e unless --until, --deadline or --timeout is "
               "given."},
              {"--deadline", "DURATION",
               "Stop this long after the start, and wait until then for a missing topic. That is a failure with -n, -e "
               "or "
               "--until, or if a topic is still missing. The last writes and the commit may take 3s more."},
              {"--timeout", "DURATION",
               "Stop after this long without a record, matching or not. That is a failure only with -n, -e or --until, "
               "or if a "
               "partition cannot be read."},
              {"--timeout-ms", "N", "The same, in milliseconds."},
              partitions_flag,
              {"-g,--group", "GROUP", "Share the partitions with this group's members, and resume from its offsets.",
               false, CompletionType::group},
              {"--share-group", "GROUP",
               "Take records from this share group's queue, and acknowledge those that are written out.", false,
               CompletionType::group},
              {"-f,--format", "FORMAT", "One of lines, json, raw and length, or a template. The default is lines."},
              {"--json", "", "The same as -f json."},
              {"-D,--delimiter", "S", "End each record with S instead of a line end."},
              {"-K,--key-separator", "S", "Print the key and S before each value."},
              {"--null-marker", "TEXT", "Print TEXT for a null key or value, instead of nothing."},
              {"-Z", "", "The same as --null-marker NULL, as in kcat."},
              {"--isolation,--isolation-level", "read_committed|read_uncommitted",
               "With read_uncommitted, records of open and aborted transactions are read too."},
              {"--to", "TOPIC",
               "Copy the records to this topic instead of printing them, with their keys, headers and times. "
               "They keep their partition if both topics have as many, unless -X partitioner is given.",
               false, CompletionType::topic},
              {"--transactional-id", "ID",
               "With --to and --group, commit the copies and the offsets together, so that each record is copied "
               "exactly once."},
              {"-X,--set", "NAME=VALUE", "A consumer config.", true},
              {"--property", "NAME=VALUE",
               "A formatter property of Kafka's console consumer, such as print.key, print.headers or null.literal.",
               true},
              {topic_flag.names, topic_flag.value_name, topic_flag.help, true, CompletionType::topic},
          } +
          make_filter_flags() + make_decoding_flags() + std::vector{registry_url_flag} + make_broker_flags(),
      .examples = {{"Print all records of a topic", "mq consume orders -e"},
                   {"Follow it from a quarter of an hour ago",
                    R"(mq consume orders --from '15m ago' -f '%p@%o %k=%s\n')"},
                   {"Consume the next ten records of a group", "mq consume orders -g billing -n 10"},
                   {"Take one job from a queue", "mq consume jobs --share-group workers -n 1"},
                   {"Print the large orders", "mq consume orders -e --filter '.value.amount > 100'"},
                   {"Print Avro or Protobuf records as JSON", "mq consume orders -e --decode"},
                   {"Search a family of topics", R"(mq consume --include 'logs\..*' -e --grep 'timeout|refused')"},
                   {"Fail unless three matching records arrive within five seconds",
                    "mq consume orders --from-beginning --key id7 -n 3 --deadline 5s"},
                   {"Fail unless a topic is empty", "mq consume dead-letters --expect-count 0"},
                   {"Copy exactly once", "mq consume orders -g copier --to archive --transactional-id copier-1"}},
      .run = run_consume,
      .kafka_syntax = make_console_consumer_syntax(),
  };
}

}  // namespace mq::cmd
