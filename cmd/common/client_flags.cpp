#include "common/client_flags.h"

#include <tuple>

#include "base/diagnostics.h"
#include "base/text.h"
#include "tools/client_properties.h"
#include "tools/profiles.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using ClientRole = tools::ClientConfig::ClientRole;

// The file may be an application's, which would miss the records that its group commits, or be fenced by another
// producer with its transactional id. Only a command line of Kafka's tools takes these ids from a file.
void remove_application_ids(tools::Properties& properties, const Arguments& arguments, ClientRole role) {
  if (arguments.is_kafka_command_line()) return;
  for (const auto& [name, flag, id_role] : {std::tuple{"group.id", "--group", ClientRole::consumer},
                                            {"transactional.id", "--transactional-id", ClientRole::producer}}) {
    const tools::Property* property = properties.find_property(name);
    if (!property || property->is_from_flag) continue;
    if ((role == id_role || role == ClientRole::both) && !arguments.has_argument(flag))
      print_diagnostic(fmt::format("ignoring the file's {}; to use it, add {} {}", name, flag, quote(property->value)));
    properties.entries.erase(name);
  }
}

}  // namespace

Result<tools::ClientConfig> load_client_config(const Arguments& arguments, ClientRole role) {
  const tools::Properties properties = MQ_TRY(
      tools::load_client_properties(arguments.get_string("--command-config"), arguments.get_all("--command-property")));
  tools::ClientConfig config = MQ_TRY(tools::resolve_client_config(arguments.get_string("--bootstrap-server"),
                                                                   arguments.get_string("--profile"), properties));
  config.registry.url_flag = arguments.get_string("--schema-registry-url");
  remove_application_ids(config.properties, arguments, role);
  MQ_TRY(tools::apply_client_properties(config, role));
  return config;
}

std::vector<Flag> make_broker_flags() {
  return {
      {"-b,--bootstrap-server,--broker-list", "HOST:PORT[,...]",
       "The bootstrap brokers. The default is the property bootstrap.servers, else $MQ_BROKERS, else the profile's, "
       "else 127.0.0.1:9092."},
      {"--profile", "NAME", "A cluster named in ~/.config/mq/config.yaml, with its security configs.", false,
       CompletionType::profile},
      command_config_flag,
      command_property_flag};
}

Result<client::ClusterOptions> parse_cluster_options(const Arguments& arguments) {
  return MQ_TRY(load_client_config(arguments, ClientRole::admin)).cluster;
}

Result<> check_single_values(const std::vector<std::pair<std::string, std::string>>& configs) {
  std::map<std::string_view, std::string_view> first_values;
  for (const auto& [name, value] : configs) {
    const std::string_view first_value = first_values.try_emplace(name, value).first->second;
    if (first_value == value) continue;
    return make_error(ErrorCode::bad_input, "{} is given twice, as {} and as {}", quote(name), quote(first_value),
                      quote(value));
  }
  return {};
}

Result<tools::ClientConfig> parse_client_config(const Arguments& arguments, tools::ClientConfig::ClientRole role) {
  tools::ClientConfig client_config = MQ_TRY(load_client_config(arguments, role));
  client::ProducerOptions& producer = client_config.producer;
  if (arguments.has_argument("--transactional-id"))
    producer.transactional_id = arguments.get_string("--transactional-id");
  const bool has_group = arguments.has_argument("--group") || client_config.properties.find_property("group.id");
  auto overrides = MQ_TRY(arguments.get_pairs("--set"));
  for (const auto& [flag, name] : {std::pair{"--acks", "acks"},
                                   {"--compression", "compression.type"},
                                   {"--partitioner", "partitioner"},
                                   {"--isolation", "isolation.level"}}) {
    if (arguments.has_argument(flag)) overrides.emplace_back(name, *arguments.get_string(flag));
  }
  bool has_explicit_idempotence = client_config.properties.find_property("enable.idempotence") != nullptr;
  for (const auto& [name, value] : overrides) {
    MQ_TRY(client_config.set_config(name, value, role));
    has_explicit_idempotence |= name == "enable.idempotence";
    for (const auto& [config, flag] : {std::pair{"transaction.timeout.ms", "--transactional-id"},
                                       {"group.protocol", "--group"},
                                       {"session.timeout.ms", "--group"},
                                       {"auto.commit.interval.ms", "--group"}}) {
      if (name == config && (std::string_view(flag) == "--group" ? !has_group : !producer.transactional_id))
        return make_error(ErrorCode::bad_input, "-X {} has no effect without {}", name, flag);
    }
  }
  MQ_TRY(check_single_values(overrides));

  if (producer.transactional_id && role == ClientRole::both && !has_group)
    return make_error(ErrorCode::bad_input, "transactional.id needs --group with --to");
  if (producer.transactional_id == "") return make_error(ErrorCode::bad_input, "--transactional-id cannot be empty");
  if (producer.transactional_id && (producer.acks != -1 || !producer.is_idempotent)) {
    return make_error(ErrorCode::bad_input, "--transactional-id needs acks=all and idempotence");
  }
  if (has_explicit_idempotence && producer.is_idempotent && producer.acks != -1) {
    return make_error(ErrorCode::bad_input, "enable.idempotence=true needs acks=all");
  }
  return client_config;
}

Result<std::optional<Millis>> parse_deadline(const Arguments& arguments) {
  const std::optional<Millis> deadline = MQ_TRY(arguments.get_duration("--deadline"));
  if (deadline == 0ms) return make_error(ErrorCode::bad_input, "--deadline must be greater than 0");
  return deadline.transform([](Millis duration) { return std::min(duration, max_wait_time); });
}

Result<client::PartitionSelection> parse_partition_selection(const Arguments& arguments,
                                                             std::string_view topics_argument) {
  return client::PartitionSelection{
      arguments.get_all(topics_argument),
      MQ_TRY(arguments.get_integers("--partition", 0, std::numeric_limits<std::int32_t>::max()))};
}

client::ExecutionMode parse_execution_mode(const Arguments& arguments) {
  return arguments.has_argument("--dry-run") ? client::ExecutionMode::dry_run : client::ExecutionMode::apply;
}

ReportRow make_partition_row(const TopicPartition& topic_partition) {
  return ReportRow().add_field("topic", topic_partition.topic).add_field("partition", topic_partition.partition);
}

Result<int> print_report(const std::vector<ReportRow>& rows, const Arguments& arguments) {
  MQ_TRY(tools::print_rows(rows, parse_output_format(arguments)));
  if (arguments.has_argument("--dry-run")) print_diagnostic("this was a dry run: nothing has changed");
  return success;
}

Result<int> print_change(const std::vector<ReportRow>& rows, const Arguments& arguments,
                         std::string_view confirmation) {
  MQ_TRY(print_report(rows, arguments));
  if (!arguments.has_argument("--dry-run")) tools::print_confirmation(confirmation);
  return success;
}

Result<int> print_offset_changes(const std::vector<client::OffsetChange>& changes, const Arguments& arguments,
                                 std::string_view confirmation) {
  std::vector<ReportRow> rows;
  rows.reserve(changes.size());
  for (const auto& [topic_partition, old_offset, new_offset] : changes)
    rows.push_back(make_partition_row(topic_partition)
                       .add_field("from", make_value_if_valid(old_offset))
                       .add_field("to", new_offset));
  return print_change(rows, arguments, confirmation);
}

}  // namespace mq::cmd
