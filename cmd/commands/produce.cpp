#include "base/timestamp.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "common/console_properties.h"
#include "common/partitioner_flags.h"
#include "common/schema_flags.h"
#include "tools/produce_job.h"

namespace mq::cmd {
namespace {

constexpr std::string_view produce_description = R"(
Reads the files, or standard input, and sends each record as soon as the input pauses. Exit status 0 means that every
record was acknowledged, or with --acks 0 sent. At bad input it stops, delivers what came before, says where to resume,
and exits 2. That includes a record that the broker rejects for its size, its timestamp or a missing key. The broker
creates a missing topic if its configs allow.

An explicit partition overrides the key. Keys are partitioned as by Kafka's Java client. With neither, records are distributed round-robin. Flags override the fields of JSON input.

The formats are:

  lines   a line ending in LF or CRLF; a byte-order mark is dropped, an empty line is an empty record,
          but a blank one is skipped with --key-separator or --key-field
  json    an object for each record, on one line or indented, as 'mq consume -f json', 'kcat -J' and
          'rpk topic consume' print; only "value" is required
  csv     a header row, then rows; each becomes a JSON object of strings
  raw     a whole file
  length  a 4-byte big-endian length, then the value; -1 is null

CSV is UTF-8, or UTF-16 with a byte-order mark. Its delimiter is a comma, semicolon, tab or '|', or what a first line
such as 'sep=;' declares. Blank rows and a title above the header are skipped. Cells keep their text, except that a line
end in a quoted cell becomes LF, and that a header like 'id, name' makes spaces around cells insignificant. A row with too many or too few cells is bad input.

With a schema, each key or value is JSON, as 'mq consume --decode' prints it, or a CSV row whose cells get the types of
their fields. A key or a line that is a string needs no quotes, and blank lines are skipped. A record that does not fit
the schema is bad input.

The configs for -X, with their defaults, are:

)";

// Fails if a partitioner was selected that cannot affect any record of `job`.
Result<> check_partitioner(const Arguments& arguments, const tools::ProduceJob& job, client::Partitioner partitioner) {
  if (!has_partitioner_flag(arguments)) return {};
  if (job.partition)
    return make_error(ErrorCode::bad_input, "--partitioner has no effect with --partition {}", *job.partition);
  const bool always_has_key = job.key || job.format.key_separator || job.format.key_field;
  if (partitioner != client::Partitioner::crc32 && always_has_key) {
    return make_error(ErrorCode::bad_input,
                      "--partitioner round-robin and sticky have no effect on records with a key");
  }
  if (partitioner == client::Partitioner::crc32 && !always_has_key && job.format.kind != format::Format::Kind::json) {
    return make_error(ErrorCode::bad_input,
                      "--partitioner crc32 has no effect without --key, --key-separator, --key-field or -f json");
  }
  return {};
}

// Fails if another flag weakens --command-property acks=all.
Result<> check_acks_property(const tools::ClientConfig& client_config) {
  const tools::Property* property = client_config.properties.find_property("acks");
  if (!property || !property->is_from_flag || client_config.producer.acks == -1) return {};
  if (property->get_lower_case_value() != "all" && property->value != "-1") return {};
  return property->make_located_error(
      fmt::format("acks=all conflicts with acks={} from another flag", client_config.producer.acks));
}

Result<int> run_produce(const Arguments& given_arguments) {
  Arguments arguments = given_arguments;
  if (arguments.has_spelling("--timeout") && !arguments.has_only_kafka_flags()) {
    return make_error(ErrorCode::bad_input,
                      "--timeout is linger.ms in Kafka's tool, and cannot be used with mq's own flags or operands: "
                      "write -X linger.ms, or -X delivery.timeout.ms to limit the wait");
  }
  MQ_TRY(arguments.check_mutually_exclusive({"--compression", "--compression-codec"}));
  if (const auto codec = arguments.get_string("--compression-codec"))
    arguments.add_value("--compression", codec->empty() ? "gzip" : *codec);
  const tools::ClientConfig client_config =
      MQ_TRY(parse_client_config(arguments, tools::ClientConfig::ClientRole::producer));
  MQ_TRY(check_acks_property(client_config));
  tools::ProduceJob job{
      .topic = *arguments.get_string("TOPIC"),
      .files = arguments.has_argument("FILE") ? arguments.get_all("FILE") : std::vector<std::string>{"-"},
      .format = MQ_TRY(parse_input_format(arguments)),
      .key = arguments.get_string("--key"),
      .headers = MQ_TRY(arguments.get_pairs("--header")),
      .ignore_partitions = arguments.get_string("--partition") == "auto",
      .ignore_timestamps = arguments.get_string("--timestamp") == "now",
      .count = MQ_TRY(arguments.get_integer("--count")),
      .is_synchronous = arguments.has_argument("--sync")};
  MQ_TRY(arguments.check_mutually_exclusive({"--key", "--key-field"}));
  if (job.key && job.format.key_separator)
    return make_error(ErrorCode::bad_input, "--key and --key-separator cannot be used together");
  if (!job.ignore_partitions)
    job.partition = MQ_TRY(arguments.get_integer("--partition", 0, std::numeric_limits<std::int32_t>::max()));
  MQ_TRY(check_partitioner(arguments, job, client_config.producer.partitioner));
  if (!job.ignore_timestamps) {
    job.timestamp = MQ_TRY(arguments.get_parsed("--timestamp", [](std::string_view text) {
      // Here a bare integer cannot be an offset.
      const bool is_integer = !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
      return parse_time(fmt::format("{}{}", is_integer ? "@" : "", text), env::get_system_clock().get_wall_time());
    }));
  }
  if (job.format.kind != format::Format::Kind::json && !job.format.key_separator)
    MQ_TRY(arguments.check_requires("--key-schema", {"--key", "--key-field", "--key-separator"}));
  job.schemas = MQ_TRY(parse_writer_schemas(arguments, client_config));
  job.format.skips_blank_lines = job.schemas.value.has_value();
  using enum tools::ProduceJob::Report;
  job.report = arguments.has_argument("--json") ? json : arguments.has_argument("--report") ? text : none;
  return tools::run_produce_job(job, client_config);
}

KafkaSyntax make_console_producer_syntax() {
  return {
      .flags = {{"--producer.config", "FILE", "--command-config"},
                {"--producer-property", "NAME=VALUE", "--command-property"},
                {"--reader-property", "NAME=VALUE", "--property"},
                {"--reader-config", "FILE"},
                {"--line-reader", "CLASS"},
                {"--compression-codec", "[CODEC]"},
                {"--sync"},
                {"--request-required-acks", "ACKS", "--set", "acks="},
                {"--batch-size,--max-partition-memory-bytes", "N", "--set", "batch.size="},
                {"--max-memory-bytes", "N", "--set", "buffer.memory="},
                {"--metadata-expiry-ms", "N", "--set", "metadata.max.age.ms="},
                {"--request-timeout-ms", "N", "--set", "request.timeout.ms="},
                {"--timeout", "N", "--set", "linger.ms="}},
      .rejected_flags = {{"--message-send-max-retries,--retry-backoff-ms",
                          "mq retries with a growing backoff until -X delivery.timeout.ms"},
                         {"--max-block-ms",
                          "-X request.timeout.ms limits the wait for metadata, and -X delivery.timeout.ms the rest"},
                         {"--socket-buffer-size", "the kernel sizes the socket buffers; see -X buffer.memory"},
                         {"--old-producer,--new-producer,--key-serializer,--value-serializer,--queue-size,"
                          "--queue-enqueuetimeout-ms",
                          "it belongs to the Scala producer, which Kafka 2.0 removed; see -f and -X"}},
      .shared_spellings = "--topic,--property,--broker-list"};
}

}  // namespace

Command make_produce_command() {
  static const std::string description =
      std::string(produce_description) +
      tools::ClientConfig::describe_configs(tools::ClientConfig::ClientRole::producer);
  return {
      .name = "produce",
      .summary = "Write records to a topic",
      .description = description,
      .operands = {topic_operand, {"FILE", false, true, CompletionType::file}},
      .flags =
          std::vector<Flag>{
              {"-f,--format", "lines|json|csv|raw|length", "The input format. The default is lines."},
              {"-D,--delimiter", "S",
               "Split the input at exactly these bytes, instead of at line ends. With -f csv, the delimiter of cells."},
              {"-k,--key", "KEY", "The key of every record."},
              {"-K,--key-separator", "S", "Split each line into key and value at the first S."},
              {"--key-field", "PATH",
               "The key is this column of a CSV row, or this field of a JSON value, such as id or customer.id."},
              {"--null-marker", "TEXT", "A key, value or CSV cell that equals TEXT is null."},
              {"-Z", "", "An empty key or value is null, as in kcat."},
              {"-c,--count", "N", "Stop after N records."},
              {"-H,--header", "NAME=VALUE", "A header for every record. It replaces those of that name in the input.",
               true},
              {"-p,--partition", "N|auto", "The partition of every record. With auto, those in the input are ignored."},
              {"--timestamp", "TIME|now", "The time of every record. With now, those in the input are ignored."},
              {"--acks", "0|1|all",
               "The acknowledgements that a write requires: none, the leader, or all in-sync replicas. The "
               "default is all; the others turn idempotence off."},
              {"-z,--compression", "none|gzip|snappy|lz4|zstd", "How batches are compressed."},
              {"--partitioner", "round-robin|sticky|crc32",
               "With sticky, records without a key fill one batch after another. With crc32, keys are partitioned as "
               "by librdkafka and kcat."},
              {"--transactional-id", "ID",
               "Write all of the input or none of it. It aborts what an earlier run with this id left open, and "
               "returns once the records can be read."},
              {"--report", "", "Print the partition and offset of each record, in the order of the input."},
              {"--json", "", "The same report, as one JSON object a line."},
              {"-X,--set", "NAME=VALUE", "A producer config.", true},
              {"--property", "NAME=VALUE",
               "A reader property of Kafka's console producer, such as parse.key, parse.headers or null.marker.", true},
              topic_flag,
          } +
          make_encoding_flags() + make_broker_flags(),
      .examples =
          {{"Send a file, a record a line", "mq produce logs app.log"},
           {"Send keys and values", "echo 'id7:hello' | mq produce orders --key-separator :"},
           {"Load a spreadsheet, keyed by a column", "mq produce orders -f csv --key-field id orders.csv"},
           {"Encode it with a registered schema", "mq produce orders -f csv --value-schema orders-value orders.csv"},
           {"Delete a key from a compacted topic", "echo 'id7:NULL' | mq produce orders -K : --null-marker NULL"},
           {"Load a dump completely or not at all", "mq produce orders -f json --transactional-id load dump.jsonl"}},
      .run = run_produce,
      .kafka_syntax = make_console_producer_syntax(),
  };
}

}  // namespace mq::cmd
