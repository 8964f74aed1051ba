#include "launcher/options.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "base/text.h"
#include "config/yaml_error.h"
#include "metadata/image.h"

namespace mq::launcher {
namespace {

constexpr std::string_view option_names[] = {"data-dir", "listen",          "advertise",      "node-id",
                                             "peers",    "cluster",         "insecure",       "topics",
                                             "manifest", "fault-injection", "schema-registry"};
constexpr std::int32_t max_local_cluster_size = 64;

Result<std::int32_t> parse_number(std::string_view name, std::string_view text, std::int32_t min_value,
                                  std::int32_t max_value) {
  const auto number = parse_integer<std::int32_t>(trim_whitespace(text));
  if (number && min_value <= *number && *number <= max_value) return *number;
  return make_error(ErrorCode::bad_input, "{} cannot be {}: it has to be a whole number from {} to {}", name,
                    quote(text), min_value, max_value);
}

Result<bool> parse_switch(std::string_view name, std::string_view text) {
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return make_error(ErrorCode::bad_input, "{} is true or false", name);
}

Result<NodeId> parse_node_id(std::string_view text) {
  return NodeId(MQ_TRY(parse_number("a node id", text, 0, std::numeric_limits<std::int32_t>::max())));
}

Result<std::map<NodeId, env::Address>> parse_peers(std::string_view text) {
  std::map<NodeId, env::Address> peers;
  for (const std::string_view entry : split_text(text, ',')) {
    const std::size_t separator_index = entry.find_first_of("=@");
    if (separator_index == std::string_view::npos) {
      return make_error(ErrorCode::bad_input, "{} is not a peer: write ID=HOST:PORT", quote(entry));
    }
    const NodeId node = MQ_TRY(parse_node_id(entry.substr(0, separator_index)));
    const env::Address address = MQ_TRY(env::Address::parse(entry.substr(separator_index + 1)));
    const auto is_conflicting_peer = [&](const auto& peer) { return peer.first == node || peer.second == address; };
    if (address.port == 0 || std::ranges::any_of(peers, is_conflicting_peer)) {
      return make_error(ErrorCode::bad_input, "the peer {} needs an id and a port of its own", quote(entry));
    }
    peers[node] = address;
  }
  return peers;
}

Result<broker::TopicToCreate> parse_topic(std::string_view text) {
  const std::size_t colon_index = text.find(':');
  broker::TopicToCreate topic{std::string(text.substr(0, colon_index))};
  if (const auto check_result = metadata::check_topic_name(topic.name);
      !check_result || metadata::is_internal(topic.name)) {
    return make_error(ErrorCode::bad_input, "{}",
                      check_result ? topic.name + " is an internal topic" : check_result.error().message);
  }
  if (colon_index == std::string_view::npos) return topic;
  topic.partitions =
      MQ_TRY(parse_number("a number of partitions", trim_whitespace(text.substr(colon_index + 1)), 1, 100'000));
  return topic;
}

// Checks what a broker would reject, so that an invalid manifest starts nothing.
Result<> add_declared_topics(Options& options, std::vector<tools::DeclaredTopic> topics) {
  for (tools::DeclaredTopic& topic : topics) {
    if (const auto result = parse_topic(topic.spec.name); !result)
      return make_error(ErrorCode::bad_input, "{}: {}", topic.location, result.error().message);
    for (const auto& [name, value] : topic.spec.configs) {
      if (const auto result = validate_config(ConfigScope::topic, name, value); !result)
        return make_error(ErrorCode::bad_input, "{}: {}", topic.config_locations.at(name), result.error().message);
    }
    if (topic.is_create_only) {
      options.topics.push_back({topic.spec.name, topic.spec.partitions.value_or(-1)});
    } else {
      options.declared_topics.push_back(std::move(topic));
    }
  }
  return {};
}

// Resolves aliases, such as log.retention.hours for log.retention.ms.
Result<std::string> get_canonical_name(std::string_view name) {
  if (find_config_key(ConfigScope::broker, name)) return std::string(name);
  // Every alias is numeric, and accepts this value.
  return MQ_TRY(validate_config(ConfigScope::broker, name, "1000")).first;
}

// Formats a list or a map in the syntax of the corresponding flag.
std::string format_as_flag_value(const YAML::Node& node, char pair_separator) {
  if (!node.IsMap() && !node.IsSequence()) return node.Scalar();
  std::string text;
  for (const auto& entry : node) {
    text += text.empty() ? "" : ",";
    if (node.IsSequence()) {
      text += format_as_flag_value(entry, pair_separator);
    } else {
      text +=
          entry.second.IsNull() ? entry.first.Scalar() : entry.first.Scalar() + pair_separator + entry.second.Scalar();
    }
  }
  return text;
}

// `topics` is the `topics:` entry of `mapping` as a manifest has it, or null.
Result<> read_mapping(Options& options, const YAML::Node& mapping, const env::Path& path, const tools::Yaml* topics) {
  const auto make_line_error = [&](const YAML::Node& node, std::string_view cause) {
    return make_error(ErrorCode::bad_input, "{}, line {}: {}", quote(path), node.Mark().line + 1, cause);
  };
  if (mapping.IsNull()) return {};
  if (!mapping.IsMap()) return make_line_error(mapping, "expected lines of NAME: VALUE");
  // `entries` is sorted by name, so the finer of two units takes precedence, as in Kafka: log.retention.ms overrides
  // log.retention.hours.
  std::map<std::string, std::pair<YAML::Node, YAML::Node>> entries;
  for (const auto& entry : mapping) {
    if (!entries.try_emplace(entry.first.Scalar(), entry.first, entry.second).second) {
      return make_line_error(entry.first, quote(entry.first.Scalar()) + " is given twice");
    }
  }
  for (const auto& [name, entry] : entries) {
    if (name == "settings") {
      MQ_TRY(read_mapping(options, entry.second, path, nullptr));
    } else if (name == "topics" && topics && !entry.second.IsScalar()) {
      MQ_TRY(add_declared_topics(options, MQ_TRY(tools::read_topics(*topics, path))));
    } else if (const auto result =
                   options.set_option(name, format_as_flag_value(entry.second, name == "peers" ? '=' : ':'));
               !result) {
      return make_line_error(entry.first, result.error().message);
    }
  }
  return {};
}

}  // namespace

bool Options::is_option_name(std::string_view name) { return std::ranges::contains(option_names, name); }

Result<> Options::set_option(std::string_view name, std::string_view value) {
  if (name == "data-dir") {
    if (value.empty()) return make_error(ErrorCode::bad_input, "data-dir cannot be empty");
    data_dir = value.substr(0, std::max<std::size_t>(value.find_last_not_of('/') + 1, 1));
  } else if (name == "listen") {
    listen = MQ_TRY(env::Address::parse(value));
  } else if (name == "advertise") {
    advertised_address = MQ_TRY(env::Address::parse(value));
  } else if (name == "node-id") {
    node_id = MQ_TRY(parse_node_id(value));
  } else if (name == "peers") {
    peers = MQ_TRY(parse_peers(value));
  } else if (name == "cluster") {
    cluster_size = MQ_TRY(parse_number(name, value, 1, max_local_cluster_size));
  } else if (name == "insecure") {
    allows_insecure = MQ_TRY(parse_switch(name, value));
  } else if (name == "fault-injection") {
    accepts_faults = MQ_TRY(parse_switch(name, value));
  } else if (name == "schema-registry") {
    serves_schema_registry = MQ_TRY(parse_switch(name, value));
  } else if (name == "manifest") {
    MQ_TRY(add_declared_topics(*this, MQ_TRY(tools::read_manifest(std::string(value)))));
  } else if (name == "topics") {
    for (const std::string_view topic : split_text(value, ',')) topics.push_back(MQ_TRY(parse_topic(topic)));
  } else if (auto validated_config = validate_config(ConfigScope::broker, name, value)) {
    configs[validated_config->first] = overrides[validated_config->first] = validated_config->second;
  } else if (const std::string suggestion = format_suggestion(name, option_names);
             !name.contains('.') && !suggestion.empty()) {
    return make_error(ErrorCode::bad_input, "unknown option {}{}", quote(name), suggestion);
  } else {
    return make_error(ErrorCode::bad_input, "{}", validated_config.error().message);
  }
  return {};
}

Result<> Options::unset_config(std::string_view name) {
  const auto canonical_name = get_canonical_name(name);
  if (!canonical_name) return make_error(ErrorCode::bad_input, "--unset: {}", canonical_name.error().message);
  unset_names.insert(*canonical_name);
  return {};
}

Result<> Options::read_file(const env::Path& path) {
  const auto text = env::get_system_disk().read_file(path);
  if (!text) {
    // An I/O error on a readable file may be transient, so it is not reported as a usage error.
    std::error_code ignored_error;
    const bool is_readable = std::filesystem::is_regular_file(path, ignored_error) && access(path.c_str(), R_OK) == 0;
    return make_error(is_readable ? ErrorCode::io_error : ErrorCode::bad_input, "{}", text.error().message);
  }
  if (is_properties_file(path, *text)) {
    MQ_TRY(read_server_properties(*this, *text, path));
    file_configs = std::exchange(overrides, {});
    return {};
  }
  const std::string source = normalize_yaml_line_ends(*text);
  try {
    bool has_document = false;
    for (const YAML::Node& document : YAML::LoadAll(source)) {
      if (document.IsNull()) continue;
      if (std::exchange(has_document, true)) {
        return make_error(ErrorCode::bad_input, "{}, line {}: a second document begins: merge the YAML documents",
                          quote(path), document.Mark().line + 1);
      }
      const bool has_topics = document.IsMap() && document["topics"];
      const tools::Yaml manifest = has_topics ? MQ_TRY(tools::Yaml::parse_text(source, path)) : tools::Yaml();
      MQ_TRY(read_mapping(*this, document, path, manifest.find("topics")));
    }
    file_configs = std::exchange(overrides, {});
    return {};
  } catch (const YAML::Exception& error) {
    const auto [line_number, message] = diagnose_yaml_error(source, {error.mark.line + 1, error.msg});
    return make_error(ErrorCode::bad_input, "{}, line {}: {}", quote(path), line_number, quote(message));
  }
}

Result<> Options::read_environment() {
  std::map<std::string, std::string_view> variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry;
    const std::size_t separator_index = variable.find('=');
    if (!variable.starts_with("MQ_") || separator_index + 1 == variable.size()) continue;
    variables[std::string(variable.substr(0, separator_index))] = variable.substr(separator_index + 1);
  }
  for (const auto& [variable, value] : variables) {
    const auto make_name = [&](char separator) {
      std::string name = variable.substr(3);
      for (char& character : name)
        character = character == '_' ? separator : std::tolower(static_cast<unsigned char>(character));
      return name;
    };
    const bool is_option = is_option_name(make_name('-'));
    // Other programs, and mq's own client commands, have MQ_ variables too.
    if (!is_option && !is_broker_config(make_name('.'))) continue;
    if (const auto result = set_option(make_name(is_option ? '-' : '.'), value); !result) {
      return make_error(ErrorCode::bad_input, "${}: {}", variable, result.error().message);
    }
  }
  return {};
}

std::string Options::encode_cluster_file() const {
  YAML::Node file;
  for (const auto& [node, address] : peers) file["peers"][std::to_string(node.value)] = address.to_string();
  if (listen) file["listen"] = env::Address{listen->host, 0}.to_string();
  if (allows_insecure) file["insecure"] = true;
  if (accepts_faults) file["fault-injection"] = true;
  for (const auto& [name, value] : configs) file["settings"][name] = value;
  return YAML::Dump(file) + '\n';
}

}  // namespace mq::launcher
