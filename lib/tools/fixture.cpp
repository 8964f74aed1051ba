#include "tools/fixture.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/escapes.h"
#include "base/text.h"
#include "client/offsets.h"
#include "env/pipes.h"
#include "format/parser.h"
#include "tools/produce_job.h"
#include "tools/schema_file.h"

namespace mq::tools {
namespace {

// The marker has no effect on mq, and is within 50 ms of the default of Apache Kafka.
constexpr const char* loading_marker_name = "file.delete.delay.ms";
constexpr const char* loading_marker_value = "60047";
// A load that appends nothing for this long has been abandoned.
constexpr Duration abandoned_load_timeout = 4s;
constexpr std::size_t fixture_block_size = 256 << 10;

Result<std::optional<std::string>> get_field_text(const Yaml& entry, std::string_view name) {
  const Yaml* field = entry.find(name);
  if (!field) return std::nullopt;
  if (field->kind == Yaml::Kind::text) return field->text;
  return field->make_located_error(quote(name) + " needs a single value");
}

Result<std::optional<std::string>> get_separator_field(const Yaml& entry, std::string_view name) {
  const std::optional<std::string> text = MQ_TRY(get_field_text(entry, name));
  if (!text) return std::nullopt;
  const auto separator = parse_escapes(*text);
  if (separator && !separator->empty()) return *separator;
  return entry.find(name)->make_located_error(separator ? quote(name) + " cannot be empty" : separator.error().message);
}

// Reads the fields `schema_field` and `message_field` of `entry`. A schema file is relative to `directory`.
Result<std::optional<FixtureSchema>> read_fixture_schema(const Yaml& entry, std::string_view schema_field,
                                                         std::string_view message_field,
                                                         const std::filesystem::path& directory) {
  const std::optional<std::string> text = MQ_TRY(get_field_text(entry, schema_field));
  const std::optional<std::string> message_name = MQ_TRY(get_field_text(entry, message_field));
  if (!text && message_name)
    return entry.make_located_error(fmt::format("'{}' needs '{}'", message_field, schema_field));
  if (!text) return std::nullopt;
  const auto make_schema = [&](auto source) { return FixtureSchema{std::move(source), message_name}; };
  auto schema = find_schema_file_type(*text) ? read_schema_file(directory / *text).transform(make_schema)
                                             : SubjectVersion::parse(*text).transform(make_schema);
  if (!schema) return entry.find(schema_field)->make_located_error(schema.error().message);
  return std::move(*schema);
}

// Returns nothing unless `schema` is a file.
Result<std::optional<WriterSchema>> parse_fixture_schema(const std::optional<FixtureSchema>& schema) {
  const auto* definition = schema ? std::get_if<schema::SchemaDefinition>(&schema->source) : nullptr;
  if (!definition) return std::nullopt;
  return WriterSchema::make(MQ_TRY(schema::parse_schema(*definition)), std::nullopt, schema->message_name);
}

Result<std::optional<WriterSchema>> register_fixture_schema(const ClientConfig& config, const std::string& subject,
                                                            const std::optional<FixtureSchema>& schema) {
  if (!schema) return std::nullopt;
  RegistryClient registry(MQ_TRY(config.registry.resolve_endpoints(config.cluster)));
  const auto* definition = std::get_if<schema::SchemaDefinition>(&schema->source);
  const SubjectVersion name =
      definition ? SubjectVersion{subject,
                                  MQ_TRY(registry.register_schema(subject, {definition->type, definition->text}, false))
                                      .version}
                 : std::get<SubjectVersion>(schema->source);
  return WriterSchema::fetch_from_registry(registry, name, schema->message_name);
}

Result<std::int64_t> count_fixture_records(const Fixture& fixture) {
  const WriterSchemas schemas{MQ_TRY(parse_fixture_schema(fixture.key_schema)),
                              MQ_TRY(parse_fixture_schema(fixture.value_schema))};
  RecordEncoder encoder = MQ_TRY(RecordEncoder::make(schemas, fixture.format));
  MQ_TRY(env::Input::get_readable_size(fixture.path));
  if (std::error_code ignored_error; !std::filesystem::is_regular_file(fixture.path, ignored_error))
    return make_error(ErrorCode::bad_input, "{} is not a regular file", quote(fixture.path));
  const std::shared_ptr<env::Input> input = MQ_TRY(env::Input::open(fixture.path));
  format::Parser parser(fixture.format, ClientConfig().producer.max_record_size);
  std::int64_t record_count = 0;
  Buffer block(fixture_block_size);
  for (bool is_at_end = false; !is_at_end;) {
    const std::size_t byte_count = MQ_TRY(input->read({block.prepare_write(fixture_block_size), fixture_block_size}));
    block.commit_write(byte_count);
    is_at_end = byte_count == 0;
    parser.set_input(block.view(), is_at_end);
    Result<> status;
    for (format::ParsedRecord record; status && parser.read_next_record(record); ++record_count)
      status = encoder.encode_record(record);
    if (status) status = parser.get_status();
    if (!status) {
      return make_error(ErrorCode::bad_input, "{}, {}: {}", input->get_name(), parser.get_record_location(),
                        status.error().message);
    }
    const std::string_view unparsed_bytes = parser.get_remaining();
    if (!unparsed_bytes.empty()) std::memmove(block.data(), unparsed_bytes.data(), unparsed_bytes.size());
    block.resize(unparsed_bytes.size());
  }
  return record_count;
}

}  // namespace

Result<Fixture> read_fixture(const Yaml& entry, const std::string& manifest_path) {
  if (entry.kind != Yaml::Kind::text)
    MQ_TRY(entry.expect_map({"file", "format", "key-field", "key-separator", "delimiter", "null-marker", "key-schema",
                             "value-schema", "key-message", "message"}));
  const std::string file = MQ_TRY(get_field_text(entry, "file")).value_or(entry.text);
  if (file.empty()) return entry.make_located_error("'records' needs a 'file'");
  const std::filesystem::path directory = std::filesystem::path(manifest_path).parent_path();
  // A file named "-" is not standard input.
  const std::filesystem::path path = directory / (file == "-" ? "./-" : file);
  const bool is_csv = path.extension() == ".csv" || path.extension() == ".CSV" || path.extension() == ".tsv";
  const std::string format_name = MQ_TRY(get_field_text(entry, "format")).value_or(is_csv ? "csv" : "lines");
  const auto delimiter = MQ_TRY(get_separator_field(entry, "delimiter"));
  const auto key_separator = MQ_TRY(get_separator_field(entry, "key-separator"));
  const auto input_format = format::Format::parse_format(format_name, delimiter, key_separator);
  if (!input_format) return entry.make_located_error(input_format.error().message);

  Fixture fixture{path, *input_format};
  fixture.format.key_field = MQ_TRY(get_field_text(entry, "key-field"));
  fixture.format.null_marker = MQ_TRY(get_field_text(entry, "null-marker"));
  fixture.key_schema = MQ_TRY(read_fixture_schema(entry, "key-schema", "key-message", directory));
  fixture.value_schema = MQ_TRY(read_fixture_schema(entry, "value-schema", "message", directory));
  fixture.format.skips_blank_lines = fixture.value_schema.has_value();
  if (fixture.key_schema && !key_separator && !fixture.format.key_field && format_name != "json")
    return entry.make_located_error("'key-schema' needs 'key-field' or 'key-separator'");
  const auto record_count = fixture.format.check_input().and_then([&] { return count_fixture_records(fixture); });
  if (!record_count) return entry.make_located_error(record_count.error().message);
  fixture.record_count = *record_count;
  return fixture;
}

bool has_loading_marker(const client::Configs& configs) {
  const auto entry = configs.find(loading_marker_name);
  return entry != configs.end() && entry->second == loading_marker_value;
}

void add_loading_marker(client::Configs& configs) { configs[loading_marker_name] = loading_marker_value; }

Task<Result<>> remove_loading_marker(client::Cluster& cluster, client::TopicSpec spec) {
  if (const auto declared_value = spec.configs.find(loading_marker_name); declared_value != spec.configs.end())
    return client::alter_topic_configs(cluster, spec.name, {*declared_value}, {});
  return client::alter_topic_configs(cluster, spec.name, {}, {loading_marker_name});
}

Task<Result<>> wait_until_loaded(client::Cluster& cluster, std::string topic, std::int64_t record_count) {
  std::int64_t loaded_count = 0;
  for (Instant last_progress_time = cluster.get_scope().now();;) {
    MQ_AWAIT(configs, client::describe_configs(cluster, topic));
    const client::ConfigEntry& marker = (*configs)[loading_marker_name];
    if (!marker.is_topic_override || marker.value != loading_marker_value) co_return Result<>();
    const auto partitions = client::list_selected_partitions(cluster, {topic});
    if (!partitions) co_return make_error(partitions.error());
    MQ_AWAIT(end_offsets, client::list_offsets(cluster, *partitions, protocol::ListOffsetsRequest::latest_timestamp));
    std::int64_t appended_count = 0;
    for (const auto& [partition, end_offset] : *end_offsets) appended_count += end_offset.value;
    // Records beyond `record_count` are from other producers, which must not extend the wait indefinitely.
    appended_count = std::min(appended_count, record_count);
    if (std::exchange(loaded_count, appended_count) != appended_count) last_progress_time = cluster.get_scope().now();
    if (cluster.get_scope().now() - last_progress_time > abandoned_load_timeout) {
      co_return make_error(
          ErrorCode::io_error,
          "topic {0} has the marker {1}={2} of a load that was interrupted, so it may lack records; unset {1} to keep "
          "the topic as it is, or delete the topic to load it again (in a broker that was started without the "
          "manifest)",
          quote(topic), loading_marker_name, loading_marker_value);
    }
    co_await cluster.get_scope().sleep(50ms);
  }
}

Result<> produce_fixture(const ClientConfig& config, const std::string& topic, const Fixture& fixture) {
  ProduceJob job{.topic = topic, .files = {fixture.path}, .format = fixture.format};
  job.schemas.key = MQ_TRY(register_fixture_schema(config, topic + "-key", fixture.key_schema));
  job.schemas.value = MQ_TRY(register_fixture_schema(config, topic + "-value", fixture.value_schema));
  if (MQ_TRY(run_produce_job(job, {config.cluster})) == 0) return {};
  return make_error(ErrorCode::interrupted, "the load of topic {} was interrupted", quote(topic));
}

}  // namespace mq::tools
