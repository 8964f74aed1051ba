#include "protocol/messages/configs.h"

#include "base/text.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/command_batch.h"
#include "broker/handlers/lookup.h"

namespace mq::broker {
namespace {

using namespace protocol;
using controller::AlterConfigs;

// Identifies a topic, one broker or a group. If no field is set, it identifies all brokers.
struct ConfigResource {
  const metadata::Topic* topic = nullptr;
  NodeId node;
  std::string group;
};

Result<ConfigResource> find_config_resource(const metadata::Image& image, ResourceType type, const std::string& name) {
  if (type == ResourceType::topic) {
    MQ_TRY(metadata::check_topic_name(name));
    if (const metadata::Topic* topic = image.find_topic(name)) return ConfigResource{topic};
    return make_error(ErrorCode::unknown_topic_or_partition, "topic '{}' does not exist", name);
  }
  if (type == ResourceType::group) {
    if (name.empty()) return make_error(ErrorCode::invalid_request, "the group id cannot be empty");
    return ConfigResource{.group = name};
  }
  if (type != ResourceType::broker)
    return make_error(ErrorCode::invalid_request, "only topics, brokers and groups have configs");
  const NodeId node(parse_integer<std::int32_t>(name).value_or(-1));
  if (!name.empty() && !image.find_broker(node))
    return make_error(ErrorCode::invalid_request, "there is no broker {}", quote(name));
  return ConfigResource{.node = node};
}

ConfigType get_config_type(const ConfigKey& config_key) {
  using enum ConfigKey::Kind;
  switch (config_key.kind) {
    case flag:
      return ConfigType::boolean;
    case ratio:
      return ConfigType::real;
    case choices:
      return ConfigType::list;
    case text:
      return config_key.name.ends_with(".replicas") ? ConfigType::list : ConfigType::string;
    case choice:
      return ConfigType::string;
    default:
      return config_key.max_value <= std::numeric_limits<std::int32_t>::max() ? ConfigType::int32 : ConfigType::int64;
  }
}

// Returns the value in each layer that sets `config_key`, in order of precedence.
std::vector<DescribeConfigsResponse::Synonym> list_synonyms(LayeredConfig config_layers, const ConfigKey& config_key) {
  std::vector<DescribeConfigsResponse::Synonym> synonyms;
  for (const ConfigValues** layer :
       {&config_layers.topic, &config_layers.group, &config_layers.dynamic_broker, &config_layers.dynamic_default,
        &config_layers.static_broker, static_cast<const ConfigValues**>(nullptr)}) {
    const auto [text, source] = config_layers.get_value(config_key);
    if (synonyms.empty() || synonyms.back().source != static_cast<ConfigSource>(source)) {
      const std::string_view name = source == LayeredConfig::Source::topic   ? config_key.topic_name
                                    : source == LayeredConfig::Source::group ? config_key.get_group_name()
                                                                             : config_key.name;
      synonyms.push_back({std::string(name), std::string(text), static_cast<ConfigSource>(source)});
    }
    if (layer) *layer = nullptr;
  }
  return synonyms;
}

// Returns the Kafka configs that are options in mq. Tools look them up by their Kafka names.
std::vector<DescribeConfigsResponse::Config> list_read_only_node_configs(const Config& config) {
  const auto make_read_only_config = [](const char* name, std::string value, ConfigType type) {
    return DescribeConfigsResponse::Config{.name = name,
                                           .value = std::move(value),
                                           .read_only = true,
                                           .source = static_cast<ConfigSource>(LayeredConfig::Source::static_broker),
                                           .type = type};
  };
  std::string listeners;
  for (const ListenerConfig& entry : config.listeners) {
    const std::string protocol = fmt::format("{}{}", entry.sasl ? "SASL_" : "", entry.tls ? "SSL" : "PLAINTEXT");
    listeners += fmt::format("{}{}://{}", listeners.empty() ? "" : ",", entry.name.empty() ? protocol : entry.name,
                             (listeners.empty() ? config.advertised : entry.advertised).to_string());
  }
  return {make_read_only_config("node.id", std::to_string(config.self.value), ConfigType::int32),
          make_read_only_config("broker.id", std::to_string(config.self.value), ConfigType::int32),
          make_read_only_config("advertised.listeners", listeners, ConfigType::list),
          make_read_only_config("log.dirs", config.directory, ConfigType::list)};
}

Result<> describe_resource(const BrokerState& broker_state, const DescribeConfigsRequest& request,
                           const DescribeConfigsRequest::Resource& requested_resource,
                           DescribeConfigsResponse::Resource& result) {
  const metadata::ImagePtr image = broker_state.get_image();
  const auto [topic, broker, group] =
      MQ_TRY(find_config_resource(*image, requested_resource.type, requested_resource.name));
  if (broker.is_valid() && broker != broker_state.get_self()) {
    return make_error(ErrorCode::invalid_request, "the configs of broker {} must be requested from that broker",
                      broker);
  }
  const ConfigScope scope = topic ? ConfigScope::topic : group.empty() ? ConfigScope::broker : ConfigScope::group;
  const bool is_cluster_default = scope == ConfigScope::broker && !broker.is_valid();
  const LayeredConfig config_layers = scope == ConfigScope::group
                                          ? image->get_group_config(group, broker_state.config.static_configs)
                                          : image->get_config(is_cluster_default ? NodeId{} : broker_state.get_self(),
                                                              broker_state.config.static_configs, topic);
  const std::int32_t replica_count =
      topic ? topic->partitions.front()->replicas.size() : std::min<std::size_t>(3, image->get_brokers().size());

  for (const ConfigKey& config_key : get_config_keys()) {
    const std::string name(get_name_in_scope(scope, config_key));
    const LayeredConfig::Source source = config_layers.get_value(config_key).source;
    if (name.empty() || name == "advertised.listeners" ||
        (is_cluster_default && source != LayeredConfig::Source::dynamic_default))
      continue;
    DescribeConfigsResponse::Config& config =
        result.configs.emplace_back(name, get_display_value(config_layers, config_key, replica_count));
    config.read_only = scope == ConfigScope::broker && !config_key.is_dynamic();
    config.is_default = source == LayeredConfig::Source::default_value;
    config.source = static_cast<ConfigSource>(source);
    config.type = get_config_type(config_key);
    if (request.include_synonyms) config.synonyms = list_synonyms(config_layers, config_key);
    if (request.include_documentation) config.documentation = config_key.help;
  }
  if (broker.is_valid())
    std::ranges::move(list_read_only_node_configs(broker_state.config), std::back_inserter(result.configs));
  if (requested_resource.keys && !requested_resource.keys->empty()) {
    std::erase_if(result.configs,
                  [&](const auto& config) { return !metadata::contains(*requested_resource.keys, config.name); });
  }
  return {};
}

Task<DescribeConfigsResponse> describe_configs(RequestContext& context, DescribeConfigsRequest& request) {
  remove_duplicates(request.resources, [](const auto& requested_resource) {
    return std::pair(requested_resource.type, requested_resource.name);
  });
  DescribeConfigsResponse response;
  for (const DescribeConfigsRequest::Resource& requested_resource : request.resources) {
    auto& result = response.resources.emplace_back(requested_resource.type, requested_resource.name);
    if (const auto describe_result = describe_resource(context.broker, request, requested_resource, result);
        !describe_result) {
      set_error(result, {describe_result.error().code, describe_result.error().message});
    }
  }
  co_return response;
}

template <Operation operation, class Response>
bool authorize_resources(RequestContext& context, auto& request, Response& denied_response) {
  const auto authorize_item = [&](const auto& requested_resource) {
    return requested_resource.type == ResourceType::topic ? authorize_topic(context, operation, requested_resource.name)
           : requested_resource.type == ResourceType::group
               ? authorize_group(context, operation, requested_resource.name)
               : authorize_cluster(context, operation);
  };
  return remove_unauthorized_items(
      request.resources, denied_response.resources, authorize_item, [](const auto& requested_resource) {
        return typename Response::Resource{requested_resource.type, requested_resource.name};
      });
}

// Any other policy would let retention delete schemas.
Result<> check_compaction_is_kept(const AlterConfigs& command) {
  const auto edit = std::ranges::find(command.edits, "cleanup.policy", &AlterConfigs::Edit::name);
  if (edit == command.edits.end() ? !command.replace_all
                                  : edit->operation == AlterConfigs::Operation::set && edit->value == "compact")
    return {};
  return make_error(ErrorCode::invalid_config, "{} holds the schema registry, so its cleanup.policy must be compact",
                    metadata::schemas_topic);
}

template <class Config>
Result<controller::Command> make_alter_command(const BrokerState& broker_state, const metadata::Image& image,
                                               const ResourceOf<Config>& requested_resource) {
  const auto [topic, broker, group] =
      MQ_TRY(find_config_resource(image, requested_resource.type, requested_resource.name));
  constexpr bool replace_all = std::same_as<Config, ConfigValue>;
  AlterConfigs command{.topic = topic ? topic->id : Uuid{}, .node = broker, .replace_all = replace_all};
  std::set<std::string_view> names;
  for (const Config& config : requested_resource.configs) {
    auto operation = AlterConfigs::Operation::set;
    if constexpr (!replace_all) operation = static_cast<AlterConfigs::Operation>(config.operation);
    if (!names.insert(config.name).second)
      return make_error(ErrorCode::invalid_request, "{} is given twice", quote(config.name));
    if (operation < AlterConfigs::Operation::set || operation > AlterConfigs::Operation::subtract) {
      return make_error(ErrorCode::invalid_request, "unknown operation on {}", quote(config.name));
    }
    if (!config.value && operation != AlterConfigs::Operation::unset) {
      return make_error(ErrorCode::invalid_request, "the config {} has no value", quote(config.name));
    }
    command.edits.push_back({operation, config.name, config.value.value_or("")});
  }
  if (topic && topic->name == metadata::schemas_topic && broker_state.is_managed_topic(topic->name))
    MQ_TRY(check_compaction_is_kept(command));
  if (!group.empty()) return controller::AlterGroupConfigs{group, replace_all, std::move(command.edits)};
  return command;
}

template <class Request>
Task<AlterConfigsResponse> alter_configs(RequestContext& context, Request& request,
                                         ControllerClient& controller_client) {
  const metadata::ImagePtr image = context.broker.get_image();
  CommandBatch batch(controller_client);
  for (const auto& requested_resource : request.resources)
    batch.add_command(make_alter_command(context.broker, *image, requested_resource));
  AlterConfigsResponse response;
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  for (std::size_t i = 0; i < command_results.size(); ++i) {
    set_error(response.resources.emplace_back(request.resources[i].type, request.resources[i].name),
              command_results[i]);
  }
  co_return response;
}

Task<ListConfigResourcesResponse> list_config_resources(RequestContext& context, ListConfigResourcesRequest& request) {
  const auto is_known = [](ResourceType type) {
    using enum ResourceType;
    return type == topic || type == broker || type == broker_logger || type == metrics || type == group;
  };
  if (!std::ranges::all_of(request.types, is_known)) {
    co_return ListConfigResourcesResponse{.error = ErrorCode::unsupported_version};
  }
  remove_duplicates(request.types);
  const auto is_requested = [&](ResourceType type) {
    return context.get_version() > 0 && (request.types.empty() || metadata::contains(request.types, type));
  };
  const metadata::ImagePtr image = context.broker.get_image();
  ListConfigResourcesResponse response;
  for (const metadata::Topic* topic : image->get_topics()) {
    if (is_requested(ResourceType::topic)) response.resources.push_back({ResourceType::topic, topic->name});
  }
  for (const auto& [id, broker] : image->get_brokers()) {
    if (is_requested(ResourceType::broker))
      response.resources.push_back({ResourceType::broker, std::to_string(id.value)});
  }
  for (const auto& [group, values] : image->get_group_configs()) {
    if (is_requested(ResourceType::group)) response.resources.push_back({ResourceType::group, group});
  }
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<DescribeConfigsRequest> api) {
  return make_handler(api, describe_configs, authorize_resources<Operation::describe_configs>,
                      &DescribeConfigsResponse::resources);
}

Handler apis::bind_handler(ApiTag<AlterConfigsRequest> api) {
  return make_handler(api, alter_configs<AlterConfigsRequest>, authorize_resources<Operation::alter_configs>,
                      &AlterConfigsResponse::resources);
}

Handler apis::bind_handler(ApiTag<IncrementalAlterConfigsRequest> api) {
  return make_handler(api, alter_configs<IncrementalAlterConfigsRequest>, authorize_resources<Operation::alter_configs>,
                      &AlterConfigsResponse::resources);
}

Handler apis::bind_handler(ApiTag<ListConfigResourcesRequest> api) {
  return make_handler(api, list_config_resources, require_on_cluster<Operation::describe_configs>, whole_request);
}

}  // namespace mq::broker
