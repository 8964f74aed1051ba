#include "common/consumer_flags.h"

#include <optional>
#include <string>

#include "base/text.h"
#include "tools/properties.h"

namespace mq::cmd {
namespace {

// A flag overrides a file, but conflicts with --command-property.
Result<> apply_group_id(const tools::Property& property, tools::ConsumeJob& job) {
  if (!job.partitions.empty()) return property.make_located_error("group.id and --partition cannot be used together");
  if (job.group && job.group != property.value && property.is_from_flag)
    return property.make_located_error(fmt::format("group.id differs from --group {}", quote(*job.group)));
  job.group = job.group.value_or(property.value);
  return {};
}

Result<> check_kcat_offsets(const Arguments& arguments, bool has_group) {
  for (const std::string& value : arguments.get_all("-o")) {
    if (value == "stored" && !has_group) return make_error(ErrorCode::bad_input, "-o stored needs --group");
    if (value != "stored" && !value.starts_with("e@") && has_group) {
      return make_error(
          ErrorCode::bad_input,
          "-o {} is not supported with --group: 'mq group reset' moves a group, and --from starts a new one", value);
    }
  }
  return {};
}

Result<OffsetSpec> parse_auto_offset_reset(const tools::Property& property) {
  const std::string value = property.get_lower_case_value();
  if (value == "earliest" || value == "smallest" || value == "beginning") return OffsetSpec{OffsetSpec::Kind::earliest};
  if (value == "latest" || value == "largest" || value == "end") return OffsetSpec{OffsetSpec::Kind::latest};
  return property.make_located_error(
      fmt::format("auto.offset.reset takes earliest or latest, not {}; for a duration, use --from '1h ago'",
                  quote(property.value)));
}

Result<OffsetSpec> parse_start_spec(const Arguments& arguments, const tools::ConsumeJob& job,
                                    const tools::Property* reset_property) {
  std::optional<OffsetSpec> flag_spec = MQ_TRY(arguments.get_offset_spec("--from"));
  if (arguments.has_argument("--from-beginning")) flag_spec = {OffsetSpec::Kind::earliest};
  // Kafka's tool seeks to the end of a --partition, whatever the property says.
  const bool is_overridden = flag_spec || (job.has_kafka_semantics && !job.partitions.empty());
  // With a file's "latest", -e would print nothing and --expect-count 0 would always succeed.
  const bool has_end = job.is_bounded() || job.expected_count;
  if (reset_property && (reset_property->is_from_flag || (!is_overridden && !has_end))) {
    const OffsetSpec spec = MQ_TRY(parse_auto_offset_reset(*reset_property));
    if (!is_overridden) return spec;
    if (flag_spec.value_or(OffsetSpec()).kind != spec.kind)
      return reset_property->make_located_error(
          "auto.offset.reset conflicts with --from-beginning, --from or --partition");
  }
  const bool starts_at_earliest = has_end || (job.group && !job.has_kafka_semantics);
  return flag_spec.value_or(OffsetSpec{starts_at_earliest ? OffsetSpec::Kind::earliest : OffsetSpec::Kind::latest});
}

// A file may also serve consumer groups, so only its enable.auto.commit=false is rejected: records would be accepted.
Result<> check_share_group_configs(const Arguments& arguments, const tools::Properties& properties) {
  constexpr std::string_view unused_configs =
      "isolation.level auto.offset.reset enable.auto.commit group.id check.crcs fetch.* max.partition.fetch.bytes";
  const auto describe_config = [](std::string_view name) {
    const bool is_group_config = name == "isolation.level" || name == "auto.offset.reset";
    return fmt::format("{} has no effect with --share-group{}", name,
                       is_group_config ? fmt::format(": set share.{} with 'mq config set --group'", name) : "");
  };
  for (const auto& [name, value] : MQ_TRY(arguments.get_pairs("--set"))) {
    if (tools::matches_any_pattern(name, unused_configs))
      return make_error(ErrorCode::bad_input, "-X {}", describe_config(name));
  }
  for (const auto& [name, property] : properties.entries) {
    const bool disables_commits = name == "enable.auto.commit" && property.get_lower_case_value() == "false";
    if (disables_commits || (property.is_from_flag && tools::matches_any_pattern(name, unused_configs)))
      return property.make_located_error(describe_config(name));
  }
  return {};
}

}  // namespace

KafkaSyntax make_console_consumer_syntax() {
  return {
      .flags = {{"--consumer.config", "FILE", "--command-config"},
                {"--consumer-property", "NAME=VALUE", "--command-property"},
                {"--formatter-property", "NAME=VALUE", "--property"},
                {"--formatter-config", "FILE"},
                {"--formatter", "CLASS"},
                {"--key-deserializer", "CLASS"},
                {"--value-deserializer", "CLASS"},
                {"--skip-message-on-error"},
                {"--whitelist", "REGEX", "--include"}},
      .rejected_flags = {{"--enable-systest-events",
                          "it serves Kafka's system tests; wait for the exit status instead"},
                         {"--new-consumer,--blacklist,--delete-consumer-offsets,--csv-reporter-enabled,--metrics-dir",
                          "Kafka 2.0 removed it with the Scala consumer; see --include and 'mq group delete'"}},
      .shared_spellings =
          "--topic,--include,--partition,--offset,--from-beginning,--group,--max-messages,--timeout-ms,"
          "--isolation-level,--property"};
}

bool is_rejected_by_console_consumer(const Arguments& arguments) {
  const std::size_t partition_count = arguments.get_all("--partition").size();
  return arguments.get_all("TOPIC").size() + arguments.get_all("--include").size() > 1 || partition_count > 1 ||
         (arguments.has_argument("--from") && partition_count == 0);
}

Result<> translate_kcat_offsets(Arguments& arguments) {
  for (const std::string& value : arguments.get_all("-o")) {
    if (value == "stored") continue;
    const bool is_time = value.starts_with("s@") || value.starts_with("e@");
    const std::string_view number = std::string_view(value).substr(is_time ? 2 : 0);
    if (value != "beginning" && value != "end" && !parse_integer<std::int64_t>(number))
      return make_error(ErrorCode::bad_input, "-o takes beginning, end, stored, N, -N, s@MS or e@MS, not {}",
                        quote(value));
    const std::string_view flag = value.starts_with("e@") ? "--until" : "--from";
    if (arguments.has_argument(flag) || (flag == "--from" && arguments.has_argument("--from-beginning")))
      return make_error(ErrorCode::bad_input, "-o {} sets {}, which is already given", value, flag);
    arguments.add_value(flag, value.substr(is_time ? 1 : 0));
  }
  return {};
}

Result<> apply_consumer_properties(const Arguments& arguments, tools::ConsumeJob& job,
                                   tools::ClientConfig& client_config) {
  const tools::Properties& properties = client_config.properties;
  if (job.share_group) MQ_TRY(check_share_group_configs(arguments, properties));
  if (const tools::Property* property = properties.find_property("group.id")) MQ_TRY(apply_group_id(*property, job));
  MQ_TRY(check_kcat_offsets(arguments, job.group.has_value()));
  job.start_spec = MQ_TRY(parse_start_spec(arguments, job, properties.find_property("auto.offset.reset")));
  if (const tools::Property* property = properties.find_property("enable.auto.commit")) {
    const std::string value = property->get_lower_case_value();
    if (value != "true" && value != "false")
      return property->make_located_error("enable.auto.commit takes true or false, not " + quote(property->value));
    // As in Kafka's clients, a transaction commits offsets regardless.
    job.commits_offsets = value == "true" || client_config.producer.transactional_id;
  }
  if (job.has_kafka_semantics && !arguments.has_argument("--isolation") && !properties.find_property("isolation.level"))
    client_config.consumer.isolation = protocol::Isolation::read_uncommitted;
  return {};
}

}  // namespace mq::cmd
