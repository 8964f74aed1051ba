#include "tools/client_properties.h"

#include <algorithm>
#include <utility>

#include "base/diagnostics.h"
#include "base/json.h"
#include "base/text.h"
#include "env/pipes.h"
#include "tools/client_security.h"

namespace mq::tools {
namespace {

using Role = ClientConfig::ClientRole;

constexpr std::size_t max_client_file_size = 4 << 20;

// Maps librdkafka's names to Java's.
constexpr std::pair<std::string_view, std::string_view> client_property_aliases[] = {
    {"metadata.broker.list", "bootstrap.servers"},
    {"sasl.mechanisms", "sasl.mechanism"},
    {"request.required.acks", "acks"},
    {"compression.codec", "compression.type"},
    {"queue.buffering.max.ms", "linger.ms"},
    {"message.timeout.ms", "delivery.timeout.ms"},
    {"message.max.bytes", "max.request.size"},
    {"max.in.flight", "max.in.flight.requests.per.connection"},
    {"fetch.wait.max.ms", "fetch.max.wait.ms"},
    {"fetch.message.max.bytes", "max.partition.fetch.bytes"},
    {"auto.commit.enable", "enable.auto.commit"},
};

constexpr std::string_view consume_command_names[] = {"group.id", "auto.offset.reset", "enable.auto.commit"};

constexpr PropertyRule producer_rules[] = {
    {"partitioner.class", "*.defaultpartitioner", "mq loads no Java classes; see --partitioner"},
    {"partitioner.ignore.keys", "false", "mq partitions by key; see --partition"},
};

constexpr PropertyRule consumer_rules[] = {
    {"group.instance.id", "", "mq consume joins a group as a dynamic member"},
    {"exclude.internal.topics", "true", "--include matches no internal topic; give its name as TOPIC"},
};

constexpr PropertyRule common_client_rules[] = {
    {"config.providers*", "", "mq resolves no ${...} references; use sasl.password.file or $MQ_SASL_PASSWORD"},
    {"bootstrap.controllers", "", "mq connects to brokers; use bootstrap.servers"},
    // An interceptor may encrypt or redact records.
    {"interceptor.classes plugin.library.paths", "*monitoring*interceptor*", "mq loads no plugins"},
    // Kafka's console tools replace the serializers too.
    {"key.serializer value.serializer key.deserializer value.deserializer schema.registry.* basic.auth.* bearer.auth.* "
     "auto.register.schemas use.latest.version specific.avro.reader confluent.monitoring.*"},
    // These tune a client, and do not change which records it reads or writes.
    {"retries retry.backoff.* message.send.max.retries reconnect.backoff.* socket.* send.buffer.bytes "
     "receive.buffer.bytes connections.max.idle.ms default.api.timeout.ms max.block.ms client.dns.lookup client.rack "
     "bootstrap.resolve.timeout.ms metadata.* topic.metadata.* metric.reporters metrics.* enable.metrics.push "
     "auto.include.jmx.reporter buffer.memory.allocation.strategy compression.*level partitioner.adaptive.* "
     "partitioner.availability.* partitioner.rack.aware sticky.partitioning.linger.ms max.poll.* heartbeat.interval.ms "
     "partition.assignment.strategy group.remote.assignor allow.auto.create.topics share.* internal.* "
     "transaction.two.phase.commit.enable api.version.* broker.version.fallback broker.address.* debug log_level log.* "
     "statistics.interval.ms queue.buffering.* queued.* batch.num.messages receive.message.max.bytes "
     "message.copy.max.bytes fetch.error.backoff.ms fetch.queue.backoff.ms enable.partition.eof "
     "enable.auto.offset.store offset.store.* coordinator.query.interval.ms delivery.report.only.error"},
};

bool is_librdkafka_file(const Properties& properties) {
  const auto has_match = [&](std::string_view patterns) {
    return std::ranges::any_of(properties.entries,
                               [&](const auto& entry) { return matches_any_pattern(entry.first, patterns); });
  };
  return has_match("sasl.username sasl.password sasl.oauthbearer.client.secret ssl.key.location") &&
         !has_match("sasl.jaas.config ssl.truststore.* ssl.keystore.type ssl.*.pem");
}

Result<Properties> read_client_file(const std::string& path) {
  const std::string text = MQ_TRY(env::Input::read_all(path, max_client_file_size));
  const std::string source_name = escape_unprintable(path);
  auto properties = Properties::parse_text(text, source_name, PropertySyntax::librdkafka);
  return properties && is_librdkafka_file(*properties) ? properties : Properties::parse_text(text, source_name);
}

void add_client_property(Properties& properties, Property property) {
  for (const auto& [alias, name] : client_property_aliases) {
    // kcat's files name topic-level properties with this prefix too.
    if (property.name == alias || property.name == fmt::format("topic.{}", alias)) property.name = name;
  }
  if (matches_any_pattern(property.name, "topic.acks topic.auto.offset.reset topic.partitioner topic.compression.type"))
    property.name.erase(0, property.name.find('.') + 1);
  properties.set_property(std::move(property));
}

// Returns the value of `property` in the syntax of -X.
std::string convert_client_value(const Property& property) {
  if (property.name == "client.id") return property.value;
  std::string value = property.get_lower_case_value();
  if (property.name == "partitioner" && value.starts_with("consistent")) return "crc32";
  if (property.name == "partitioner" && value.starts_with("murmur2")) return "round-robin";
  // Files use the greatest integer for "no limit", which exceeds the greatest size that mq accepts.
  constexpr std::int64_t max_size = 1 << 30;
  const bool is_size = matches_any_pattern(property.name, "*.bytes *.size buffer.memory");
  return is_size && parse_integer<std::int64_t>(value) > max_size ? std::to_string(max_size) : value;
}

// Returns the role that `name` applies to, or nullopt if it is not a property that mq reads.
std::optional<Role> find_property_role(std::string_view name) {
  if (std::ranges::contains(consume_command_names, name) || find_property_rule(consumer_rules, name))
    return Role::consumer;
  if (name == "transactional.id" || find_property_rule(producer_rules, name)) return Role::producer;
  return ClientConfig::find_config_role(name);
}

Result<> apply_client_property(ClientConfig& config, const Property& property, Role role) {
  if (const PropertyRule* rule = find_property_rule(producer_rules, property.name)) return rule->check_value(property);
  if (const PropertyRule* rule = find_property_rule(consumer_rules, property.name)) return rule->check_value(property);
  if (property.value.empty() || std::ranges::contains(consume_command_names, property.name)) return {};
  if (property.name == "transactional.id") {
    config.producer.transactional_id = property.value;
    return {};
  }
  const Result<> result = config.set_config(property.name, convert_client_value(property), role);
  return result ? result : property.make_located_error(result.error().message);
}

// Succeeds if the unknown `property` can be ignored.
Result<> check_unknown_client_property(const Property& property) {
  MQ_TRY(check_property_name(property));
  std::vector<std::string_view> known_names = ClientConfig::list_config_names();
  known_names.append_range(consume_command_names);
  known_names.insert(known_names.end(), {"bootstrap.servers", "security.protocol", "transactional.id"});
  const std::string suggestion = format_suggestion(property.name, known_names);
  const bool is_about_security = matches_any_pattern(to_lower_case(property.name), security_name_patterns);
  if (!property.is_from_flag && suggestion.empty() && !is_about_security) return {};
  return property.make_located_error(fmt::format("unknown property {}{}", quote(property.name), suggestion));
}

}  // namespace

Result<Properties> load_client_properties(const std::optional<std::string>& file,
                                          const std::vector<std::string>& assignments) {
  Properties properties;
  if (file) {
    for (auto& [name, property] : MQ_TRY(read_client_file(*file)).entries)
      add_client_property(properties, std::move(property));
  }
  for (const std::string& assignment : assignments) {
    const std::size_t separator_index = assignment.find('=');
    // The argument is not quoted, because it may be a secret.
    if (separator_index == 0 || separator_index == std::string::npos)
      return make_error(ErrorCode::bad_input, "--command-property takes NAME=VALUE");
    add_client_property(properties,
                        {std::string(trim_whitespace(std::string_view(assignment).substr(0, separator_index))),
                         assignment.substr(separator_index + 1), "--command-property", true});
  }
  return properties;
}

Result<> apply_client_properties(ClientConfig& config, ClientConfig::ClientRole role) {
  std::string unknown_names;
  for (const auto& [name, property] : config.properties.entries) {
    if (name == "bootstrap.servers" || is_client_security_property(name)) continue;
    if (const std::optional<Role> property_role = find_property_role(name)) {
      if (role == Role::both || property_role == Role::both || property_role == role) {
        MQ_TRY(apply_client_property(config, property, role));
      } else if (property.is_from_flag) {  // One file often serves producers, consumers and admin commands.
        return property.make_located_error(fmt::format("{} has no effect on this command: it is a {} property", name,
                                                       property_role == Role::producer ? "producer" : "consumer"));
      }
    } else if (const PropertyRule* rule = find_property_rule(common_client_rules, name)) {
      if (role != Role::admin || name != "interceptor.classes") MQ_TRY(rule->check_value(property));
    } else {
      MQ_TRY(check_unknown_client_property(property));
      unknown_names += (unknown_names.empty() ? "" : ", ") + name;
    }
  }
  if (!unknown_names.empty()) print_diagnostic("ignoring unknown properties: " + unknown_names);
  return {};
}

}  // namespace mq::tools
