#include "protocol/messages/topics.h"

#include "base/text.h"
#include "broker/access/authorization_filters.h"
#include "broker/handlers/command_batch.h"
#include "broker/handlers/lookup.h"
#include "broker/handlers/topic_creation.h"

namespace mq::broker {
namespace {

using namespace protocol;
using controller::Command;
using controller::CommandResult;

// The response lists all configs of each topic.
constexpr std::size_t max_created_topics = 10'000;

// Kafka executes none of the items that name the same topic.
std::unexpected<Error> make_duplicate_topic_error() {
  return make_error(ErrorCode::invalid_request, "duplicate topic in the request");
}

// A command that cannot succeed counts as none, so that a mistake does not use up the quota.
std::int64_t count_mutated_partitions(const BrokerState& broker, const Command& command) {
  const metadata::ImagePtr image = broker.get_image();
  if (const auto* deletion = std::get_if<controller::DeleteTopic>(&command)) {
    const metadata::Topic* topic = image->find_topic(deletion->id);
    return topic ? topic->size() : 0;
  }
  std::int64_t count = 0;
  if (const auto* expansion = std::get_if<controller::CreatePartitions>(&command)) {
    if (const metadata::Topic* topic = image->find_topic(expansion->id))
      count = std::int64_t{expansion->partitions} - topic->size();
  } else if (const auto& creation = std::get<controller::CreateTopic>(command); !image->find_topic(creation.name)) {
    count = !creation.assignment.empty() ? std::ssize(creation.assignment)
            : creation.partitions == -1  ? broker.get_static_config().get<"num.partitions">()
                                         : creation.partitions;
  }
  return count < 0 || count > broker.get_static_config().get<"max.partitions">() ? 0 : count;
}

// Returns `command`, after recording its partitions in the controller mutation quota (KIP-599). From
// `first_rejecting_version` on, a client that has exceeded the quota gets an error, and before that it is throttled.
template <class Request>
Result<Command> apply_mutation_quota(RequestContext& context, const Request& request, Version first_rejecting_version,
                                     Result<Command> command) {
  TokenBucket* const bucket = context.connection->quotas.find_bucket(QuotaType::controller_mutation);
  if (!bucket || !command) return command;
  if constexpr (requires { request.validate_only; }) {
    if (request.validate_only) return command;
  }
  const double partition_count = static_cast<double>(count_mutated_partitions(context.broker, *command));
  if (context.get_version() < first_rejecting_version) {
    context.connection->quotas.record_usage(QuotaType::controller_mutation, partition_count, context.start);
    return command;
  }
  if (const Instant retry_time = bucket->consume_tokens(0, context.start); retry_time > context.start) {
    context.retry_time = retry_time;
    return make_error(ErrorCode::throttling_quota_exceeded, "controller_mutation_rate={} is exceeded",
                      bucket->get_rate());
  }
  bucket->consume_tokens(partition_count, context.start);
  return command;
}

// `mq mirror` creates the topic of the schema registry in the form that the registry needs.
bool is_mirrored_schemas_topic(const CreateTopicsRequest::Topic& topic) {
  const auto has_config = [&](std::string_view name, std::string_view value) {
    return std::ranges::any_of(topic.configs,
                               [&](const auto& config) { return config.name == name && config.value == value; });
  };
  return topic.name == metadata::schemas_topic && topic.partitions == 1 && has_config("cleanup.policy", "compact") &&
         has_config("mirror.state", "copying");
}

Result<Command> make_create_command(const RequestContext& context, const CreateTopicsRequest::Topic& requested_topic,
                                    Uuid id) {
  if (context.broker.is_managed_topic(requested_topic.name) && !is_mirrored_schemas_topic(requested_topic)) {
    return make_error(ErrorCode::invalid_request, "{} is an internal topic, which the brokers create on first use",
                      requested_topic.name);
  }
  controller::CreateTopic command{id, requested_topic.name, requested_topic.partitions, requested_topic.replicas};
  if (!requested_topic.assignments.empty() && (requested_topic.partitions != -1 || requested_topic.replicas != -1)) {
    return make_error(ErrorCode::invalid_request,
                      "with a manual assignment, the partition count and the replication factor must be -1");
  }
  command.assignment.resize(requested_topic.assignments.size());
  for (const auto& [index, replicas] : requested_topic.assignments) {
    if (index < 0 || index >= std::ssize(command.assignment) || !command.assignment[index].empty()) {
      return make_error(ErrorCode::invalid_replica_assignment,
                        "the partition indexes of an assignment must be consecutive from 0, without duplicates");
    }
    command.assignment[index] = replicas;
  }
  for (const auto& [name, value] : requested_topic.configs) {
    if (!value) return make_error(ErrorCode::invalid_config, "the config {} has no value", quote(name));
    command.configs.push_back({name, *value});
  }
  return command;
}

std::vector<CreateTopicsResponse::Config> describe_new_topic_configs(const BrokerState& broker_state,
                                                                     const CreateTopicsRequest::Topic& requested_topic,
                                                                     std::int32_t replica_count) {
  metadata::Topic topic;
  for (const auto& [name, value] : requested_topic.configs) {
    if (auto validation_result = validate_config(ConfigScope::topic, name, value.value_or("")))
      topic.configs.insert(std::move(*validation_result));
  }
  const metadata::ImagePtr image = broker_state.get_image();
  const LayeredConfig config_layers =
      image->get_config(broker_state.get_self(), broker_state.config.static_configs, &topic);
  std::vector<CreateTopicsResponse::Config> configs;
  for (const ConfigKey& config_key : get_config_keys()) {
    if (config_key.topic_name.empty()) continue;
    configs.push_back({.name = std::string(config_key.topic_name),
                       .value = get_display_value(config_layers, config_key, replica_count),
                       .source = static_cast<ConfigSource>(config_layers.get_value(config_key).source)});
  }
  return configs;
}

}  // namespace

Task<CreateTopicsResponse> create_topics(RequestContext& context, CreateTopicsRequest& request,
                                         ControllerClient& controller_client) {
  const std::set<std::string> duplicates = remove_duplicates(request.topics, &CreateTopicsRequest::Topic::name);
  CreateTopicsResponse response;
  CommandBatch batch(controller_client);
  for (const CreateTopicsRequest::Topic& requested_topic : request.topics) {
    const Uuid id =
        response.topics.emplace_back(requested_topic.name, context.get_loop().get_clock().generate_uuid()).id;
    if (request.topics.size() > max_created_topics) {
      batch.add_command(
          make_error(ErrorCode::policy_violation, "a request creates at most {} topics", max_created_topics));
    } else {
      batch.add_command(
          duplicates.contains(requested_topic.name)
              ? make_duplicate_topic_error()
              : apply_mutation_quota(context, request, 6, make_create_command(context, requested_topic, id)));
    }
  }
  const std::vector<CommandResult> command_results = co_await batch.submit_commands(context, request, response);
  for (std::size_t i = 0; i < command_results.size(); ++i) {
    CreateTopicsResponse::Topic& result = response.topics[i];
    set_error(result, command_results[i]);
    result.partitions = command_results[i].partitions;
    result.replicas = command_results[i].replication_factor;
    if (result.error != ErrorCode::none) {
      result.id = {};
      result.configs.emplace();
    } else {
      result.configs = describe_new_topic_configs(context.broker, request.topics[i], result.replicas);
    }
  }
  co_return response;
}

namespace {

bool authorize_request(RequestContext& context, CreateTopicsRequest& request, CreateTopicsResponse& denied_response) {
  return remove_unauthorized_items(
      request.topics, denied_response.topics,
      [&](const auto& requested_topic) { return authorize_topic_creation(context, requested_topic.name); },
      [](const auto& requested_topic) { return CreateTopicsResponse::Topic{requested_topic.name}; });
}

void filter_response(RequestContext& context, const CreateTopicsRequest& /*request*/, CreateTopicsResponse& response) {
  for (auto& topic : response.topics) {
    if (!context.get_authorizer().is_authorized(Operation::describe_configs, Resource::topic, topic.name))
      topic.configs.emplace();
  }
}

Result<Command> make_delete_command(const RequestContext& context, const metadata::Image& image,
                                    DeleteTopicsResponse::Topic& requested_topic) {
  if (!context.broker.get_static_config().get<"delete.topic.enable">()) {
    return make_error(ErrorCode::topic_deletion_disabled, "delete.topic.enable is false");
  }
  if (requested_topic.name.has_value() == requested_topic.id.is_valid()) {
    return make_error(ErrorCode::invalid_request, "exactly one of the topic name and the topic id must be set");
  }
  const metadata::Topic* topic =
      requested_topic.name ? image.find_topic(*requested_topic.name) : image.find_topic(requested_topic.id);
  if (!topic)
    return make_error(requested_topic.name ? ErrorCode::unknown_topic_or_partition : ErrorCode::unknown_topic_id);
  if (context.broker.is_managed_topic(topic->name)) {
    return make_error(ErrorCode::invalid_request, "{} is an internal topic and cannot be deleted", topic->name);
  }
  requested_topic.name = topic->name;
  requested_topic.id = topic->id;
  return controller::DeleteTopic{topic->id};
}

Task<DeleteTopicsResponse> delete_topics(RequestContext& context, DeleteTopicsRequest& request,
                                         ControllerClient& controller_client) {
  for (std::string& name : request.names) request.topics.push_back({std::move(name)});
  const metadata::ImagePtr image = context.broker.get_image();
  const auto duplicates = remove_duplicates(
      request.topics, [](const auto& requested_topic) { return std::pair(requested_topic.name, requested_topic.id); });
  DeleteTopicsResponse response;
  CommandBatch batch(controller_client);
  for (const auto& [name, id] : request.topics) {
    auto& result = response.topics.emplace_back(name, id);
    batch.add_command(duplicates.contains({name, id})
                          ? make_duplicate_topic_error()
                          : apply_mutation_quota(context, request, 5, make_delete_command(context, *image, result)));
  }
  const std::vector<CommandResult> command_results = co_await batch.submit_commands(context, request, response);
  for (std::size_t i = 0; i < command_results.size(); ++i) set_error(response.topics[i], command_results[i]);
  co_return response;
}

bool authorize_request(RequestContext& context, DeleteTopicsRequest& request, DeleteTopicsResponse& denied_response) {
  for (std::string& name : std::exchange(request.names, {})) request.topics.push_back({std::move(name)});
  const metadata::ImagePtr image = context.broker.get_image();
  const auto authorize_item = [&](const DeleteTopicsRequest::Topic& requested_topic) {
    if (requested_topic.name) return authorize_topic(context, Operation::erase, *requested_topic.name);
    const metadata::Topic* topic = image->find_topic(requested_topic.id);
    return topic ? authorize_topic(context, Operation::erase, topic->name) : ErrorCode::unknown_topic_id;
  };
  return remove_unauthorized_items(request.topics, denied_response.topics, authorize_item,
                                   [](const auto& requested_topic) {
                                     return DeleteTopicsResponse::Topic{requested_topic.name, requested_topic.id};
                                   });
}

Result<Command> make_create_partitions_command(const RequestContext& context, const metadata::Image& image,
                                               const CreatePartitionsRequest::Topic& requested_topic) {
  const metadata::Topic* topic = image.find_topic(requested_topic.name);
  if (!topic) return make_error(ErrorCode::unknown_topic_or_partition);
  if (context.broker.is_managed_topic(topic->name)) {
    return make_error(ErrorCode::invalid_request, "the partition count of the internal topic {} cannot be changed",
                      topic->name);
  }
  if (requested_topic.count <= topic->size()) {
    return make_error(ErrorCode::invalid_partitions,
                      "topic '{}' has {} partitions, and the partition count can only be increased", topic->name,
                      topic->size());
  }
  controller::CreatePartitions command{topic->id, requested_topic.count};
  if (!requested_topic.assignments) return command;
  if (requested_topic.assignments->empty())
    return make_error(ErrorCode::invalid_replica_assignment, "the list of replica assignments is empty");
  for (const auto& assignment : *requested_topic.assignments) command.assignment.push_back(assignment.replicas);
  return command;
}

Task<CreatePartitionsResponse> create_partitions(RequestContext& context, CreatePartitionsRequest& request,
                                                 ControllerClient& controller_client) {
  const std::set<std::string> duplicates = remove_duplicates(request.topics, &CreatePartitionsRequest::Topic::name);
  const metadata::ImagePtr image = context.broker.get_image();
  CreatePartitionsResponse response;
  CommandBatch batch(controller_client);
  for (const auto& requested_topic : request.topics)
    batch.add_command(duplicates.contains(requested_topic.name)
                          ? make_duplicate_topic_error()
                          : apply_mutation_quota(context, request, 3,
                                                 make_create_partitions_command(context, *image, requested_topic)));
  const std::vector<CommandResult> command_results = co_await batch.submit_commands(context, request, response);
  for (std::size_t i = 0; i < command_results.size(); ++i) {
    set_error(response.topics.emplace_back(request.topics[i].name), command_results[i]);
  }
  co_return response;
}

bool authorize_request(RequestContext& context, CreatePartitionsRequest& request,
                       CreatePartitionsResponse& denied_response) {
  return remove_unauthorized_items(
      request.topics, denied_response.topics,
      [&](const auto& requested_topic) { return authorize_topic(context, Operation::alter, requested_topic.name); },
      [](const auto& requested_topic) { return CreatePartitionsResponse::Topic{requested_topic.name}; });
}

}  // namespace

Handler apis::bind_handler(ApiTag<CreateTopicsRequest> api) {
  return make_handler(api, create_topics, authorize_request, &CreateTopicsResponse::topics, filter_response);
}

Handler apis::bind_handler(ApiTag<DeleteTopicsRequest> api) {
  return make_handler(api, delete_topics, authorize_request, &DeleteTopicsResponse::topics);
}

Handler apis::bind_handler(ApiTag<CreatePartitionsRequest> api) {
  return make_handler(api, create_partitions, authorize_request, &CreatePartitionsResponse::topics);
}

}  // namespace mq::broker
