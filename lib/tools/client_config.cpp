#include "tools/client_config.h"

#include "base/text.h"
#include "base/units.h"

namespace mq::tools {
namespace {

using ClientRole = ClientConfig::ClientRole;
constexpr std::int64_t max_config_value = std::numeric_limits<std::int32_t>::max();

Result<std::int64_t> check_range(Result<std::int64_t> number, std::int64_t min_value,
                                 std::int64_t max_value = max_config_value) {
  if (number && (*number < min_value || *number > max_value))
    return make_error(ErrorCode::bad_input, "the value must be from {} to {}", min_value, max_value);
  return number;
}

// Each accessor below parses `text` into `field` if `text` is present, and returns the formatted value of `field`.
using OptionalText = std::optional<std::string_view>;

template <class Time>
Result<std::string> access_duration(Time& field, OptionalText text, std::int64_t min_value = 1) {
  if (text) {
    const auto milliseconds = parse_integer<std::int64_t>(*text);
    field =
        Millis(MQ_TRY(check_range(milliseconds ? *milliseconds : MQ_TRY(parse_duration(*text)).count(), min_value)));
  }
  return format_duration(std::chrono::duration_cast<Millis>(field));
}

template <class Integer>
Result<std::string> access_size(Integer& field, OptionalText text, std::int64_t min_value = 1) {
  if (text) field = MQ_TRY(check_range(parse_size(*text), min_value, std::int64_t{1} << 30));
  return field < 1024        ? std::to_string(field)
         : field < (1 << 20) ? fmt::format("{}KiB", field >> 10)
                             : fmt::format("{}MiB", field >> 20);
}

template <class T>
Result<std::string> access_choice(T& field, OptionalText text,
                                  std::initializer_list<std::pair<std::string_view, std::type_identity_t<T>>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (text ? *text == name : field == value) {
      field = value;
      return std::string(name);
    }
    names.append(names.empty() ? "" : ", ").append(name);
  }
  return make_error(ErrorCode::bad_input, "expected {}, not {}", names, quote(*text));
}

Result<std::string> access_boolean(bool& field, OptionalText text) {
  return access_choice(field, text, {{"true", true}, {"false", false}});
}

struct ClientConfigKey {
  std::string_view name;
  ClientRole role;
  std::string_view help;
  Result<std::string> (*access)(ClientConfig&, OptionalText);
};

constexpr auto client_config_keys = std::to_array<ClientConfigKey>({
    {"client.id", ClientRole::both, "the client id sent to brokers",
     [](ClientConfig& config, OptionalText text) -> Result<std::string> {
       return config.cluster.client_id = text.value_or("mq");
     }},
    {"request.timeout.ms", ClientRole::both, "timeout of one request",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.cluster.request_timeout, text); }},

    {"acks", ClientRole::producer, "as --acks",
     [](ClientConfig& config, OptionalText text) {
       return access_choice(config.producer.acks, text, {{"all", -1}, {"-1", -1}, {"0", 0}, {"1", 1}});
     }},
    {"enable.idempotence", ClientRole::producer, "no duplicates from retries; needs acks=all",
     [](ClientConfig& config, OptionalText text) { return access_boolean(config.producer.is_idempotent, text); }},
    {"compression.type", ClientRole::producer, "as --compression",
     [](ClientConfig& config, OptionalText text) {
       using enum record::Compression;
       return access_choice(config.producer.compression, text,
                            {{"none", none}, {"gzip", gzip}, {"snappy", snappy}, {"lz4", lz4}, {"zstd", zstd}});
     }},
    {"partitioner", ClientRole::producer, "as --partitioner",
     [](ClientConfig& config, OptionalText text) {
       using enum client::Partitioner;
       return access_choice(config.producer.partitioner, text,
                            {{"round-robin", round_robin}, {"sticky", sticky}, {"crc32", crc32}});
     }},
    {"batch.size", ClientRole::producer, "maximum batch size, before compression",
     [](ClientConfig& config, OptionalText text) { return access_size(config.producer.batch_size, text, 0); }},
    {"linger.ms", ClientRole::producer, "maximum batching delay under continuous input",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.producer.linger, text, 0); }},
    {"buffer.memory", ClientRole::producer, "maximum unacknowledged bytes",
     [](ClientConfig& config, OptionalText text) { return access_size(config.producer.buffer_memory, text); }},
    {"max.request.size", ClientRole::producer, "maximum record size",
     [](ClientConfig& config, OptionalText text) { return access_size(config.producer.max_record_size, text); }},
    {"max.in.flight.requests.per.connection", ClientRole::producer, "limited to 5 with idempotence",
     [](ClientConfig& config, OptionalText text) { return access_size(config.producer.max_in_flight, text); }},
    {"delivery.timeout.ms", ClientRole::producer, "timeout for retries of a record",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.producer.delivery_timeout, text); }},
    {"metadata.max.age.ms", ClientRole::producer, "metadata refresh interval",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.producer.metadata_max_age, text); }},
    {"transaction.timeout.ms", ClientRole::producer, "timeout of an open transaction",
     [](ClientConfig& config, OptionalText text) {
       return access_duration(config.producer.transaction_timeout, text);
     }},

    {"isolation.level", ClientRole::consumer, "as --isolation",
     [](ClientConfig& config, OptionalText text) {
       using enum protocol::Isolation;
       return access_choice(config.consumer.isolation, text,
                            {{"read_committed", read_committed}, {"read_uncommitted", read_uncommitted}});
     }},
    {"check.crcs", ClientRole::consumer, "stop at a corrupt batch",
     [](ClientConfig& config, OptionalText text) { return access_boolean(config.consumer.check_crcs, text); }},
    {"fetch.min.bytes", ClientRole::consumer, "minimum bytes per fetch",
     [](ClientConfig& config, OptionalText text) { return access_size(config.consumer.min_bytes, text); }},
    {"fetch.max.wait.ms", ClientRole::consumer, "maximum wait for fetch.min.bytes",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.consumer.max_wait, text); }},
    {"fetch.max.bytes", ClientRole::consumer, "maximum bytes per fetch",
     [](ClientConfig& config, OptionalText text) { return access_size(config.consumer.max_bytes, text); }},
    {"max.partition.fetch.bytes", ClientRole::consumer, "maximum bytes per partition in a fetch",
     [](ClientConfig& config, OptionalText text) { return access_size(config.consumer.partition_max_bytes, text); }},
    {"group.protocol", ClientRole::consumer, "or classic, or consumer (KIP-848)",
     [](ClientConfig& config, OptionalText text) {
       using enum client::GroupProtocol;
       return access_choice(config.group.protocol, text,
                            {{"auto", automatic}, {"classic", classic}, {"consumer", consumer}});
     }},
    {"session.timeout.ms", ClientRole::consumer, "heartbeat timeout in a classic group",
     [](ClientConfig& config, OptionalText text) {
       config.group.has_explicit_session_timeout |= text.has_value();
       return access_duration(config.group.session_timeout, text);
     }},
    {"auto.commit.interval.ms", ClientRole::consumer, "the time between commits",
     [](ClientConfig& config, OptionalText text) { return access_duration(config.commit_interval, text); }},
});

bool applies_to_role(const ClientConfigKey& config_key, ClientRole role) {
  return role == ClientRole::both || config_key.role == ClientRole::both || config_key.role == role;
}

}  // namespace

std::optional<ClientRole> ClientConfig::find_config_role(std::string_view name) {
  const auto* const config_key = std::ranges::find(client_config_keys, name, &ClientConfigKey::name);
  return config_key == client_config_keys.end() ? std::nullopt : std::optional(config_key->role);
}

std::vector<std::string_view> ClientConfig::list_config_names() {
  std::vector<std::string_view> names;
  names.reserve(client_config_keys.size());
  for (const ClientConfigKey& config_key : client_config_keys) names.push_back(config_key.name);
  return names;
}

Result<> ClientConfig::set_config(std::string_view name, std::string_view value, ClientRole role) {
  std::vector<std::string_view> names;
  for (const ClientConfigKey& config_key : client_config_keys) {
    if (!applies_to_role(config_key, role)) continue;
    names.push_back(config_key.name);
    if (config_key.name != name) continue;
    const auto result = config_key.access(*this, value);
    if (!result) return make_error(ErrorCode::bad_input, "{}: {}", name, result.error().message);
    return {};
  }
  const std::string hint = format_suggestion(name, names);
  return make_error(ErrorCode::bad_input, "unknown config {}{}", quote(name),
                    hint.empty() ? "; --help lists them" : hint);
}

std::string ClientConfig::describe_configs(ClientRole role) {
  ClientConfig defaults;
  std::string lines;
  for (const ClientConfigKey& config_key : client_config_keys) {
    if (!applies_to_role(config_key, role)) continue;
    lines += fmt::format("  {:<41}{}\n", fmt::format("{}={}", config_key.name, *config_key.access(defaults, {})),
                         config_key.help);
  }
  return lines;
}

}  // namespace mq::tools
