#include "protocol/messages/cluster.h"

#include "broker/access/authorization_filters.h"
#include "broker/features.h"
#include "broker/handlers/command_batch.h"
#include "broker/handlers/lookup.h"
#include "protocol/messages/faults.h"
#include "protocol/messages/topic_partitions.h"

// Cluster metadata, leader elections and reassignments.
namespace mq::broker {
namespace {

using namespace protocol;
using metadata::contains;

constexpr std::int32_t auto_create_timeout_ms = 2000;
constexpr std::int32_t max_described_partitions = 2000;

Task<ApiVersionsResponse> handle_api_versions(RequestContext& context, ApiVersionsRequest& request) {
  if (request.cluster_id.has_value() != request.node.is_valid())
    co_return ApiVersionsResponse{ErrorCode::invalid_request};
  // The cluster id is not known before the broker has begun to serve.
  if (request.cluster_id &&
      (request.node != context.broker.get_self() ||
       (context.broker.has_begun_serving && request.cluster_id != context.broker.cluster_id.to_string())))
    co_return ApiVersionsResponse{ErrorCode::rebootstrap_required};
  ApiVersionsResponse response;
  for (const Handler& entry : get_all_handlers()) {
    if (entry.api.key >= protocol::first_extension_api_key && request.software_name != "mq") continue;
    response.apis.push_back({entry.api.key, entry.api.versions.min_version, entry.api.versions.max_version});
  }
  response.supported_features.emplace();
  response.finalized_features.emplace();
  for (const auto& [name, level] : features) {
    response.supported_features->push_back({std::string(name), level, level});
    response.finalized_features->push_back({std::string(name), level, level});
  }
  response.finalized_features_epoch = 1;
  co_return response;
}

// Clients send admin requests to the returned broker. Any broker forwards admin requests, so the returned broker only
// has to be alive.
NodeId get_controller_for_clients(const BrokerState& broker_state, const metadata::Image& image) {
  return image.is_alive(broker_state.get_controller_id()) ? broker_state.get_controller_id() : broker_state.get_self();
}

// The responding broker is always listed, even if it is fenced.
bool is_listed(const BrokerState& broker_state, const metadata::Broker& broker) {
  return broker.is_alive() || broker.id == broker_state.get_self();
}

// Describes the partitions from index `first_index` up to, but not including, `end_index`.
template <class TopicResult>
TopicResult describe_topic(const metadata::Image& image, const metadata::Topic& topic, std::int32_t first_index,
                           std::int32_t end_index) {
  TopicResult result{.name = topic.name, .id = topic.id, .is_internal = metadata::is_internal(topic.name)};
  result.partitions.reserve(end_index - first_index);
  for (std::int32_t index = first_index; index < end_index; ++index) {
    const metadata::Partition& partition = *topic.partitions[index];
    const ErrorCode error = partition.leader.is_valid() ? ErrorCode::none : ErrorCode::leader_not_available;
    auto& partition_result = result.partitions.emplace_back(index, error, partition.leader, partition.leader_epoch,
                                                            partition.replicas, partition.isr);
    for (const NodeId node : partition.replicas) {
      const metadata::PartitionId id{topic.id, index};
      if (!image.can_serve(node, id) || std::ranges::binary_search(image.find_broker(node)->unwritable_replicas, id)) {
        partition_result.offline_replicas.push_back(node);
      }
    }
  }
  return result;
}

ErrorCode get_missing_topic_error(const std::string& topic) {
  return metadata::check_topic_name(topic) ? ErrorCode::unknown_topic_or_partition : ErrorCode::invalid_topic_exception;
}

// Returns an error code for each requested topic that did not exist.
Task<std::map<std::string, ErrorCode>> create_missing_topics(const RequestContext& context,
                                                             const MetadataRequest& request,
                                                             ControllerClient& controller_client) {
  std::map<std::string, ErrorCode> missing_topics;
  if (!request.topics || !request.allow_auto_create) co_return missing_topics;
  const metadata::ImagePtr image = context.broker.get_image();
  for (const MetadataRequest::Topic& requested_topic : *request.topics) {
    if (!requested_topic.id.is_valid() && requested_topic.name && !image->find_topic(*requested_topic.name) &&
        !context.broker.is_managed_topic(*requested_topic.name) && metadata::check_topic_name(*requested_topic.name))
      missing_topics[*requested_topic.name];
  }
  if (missing_topics.empty() || !context.broker.get_static_config().get<"auto.create.topics.enable">())
    co_return decltype(missing_topics)();

  CommandBatch batch(controller_client);
  for (const auto& [name, error] : missing_topics)
    batch.add_command(controller::CreateTopic{context.get_loop().get_clock().generate_uuid(), name});
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, auto_create_timeout_ms);
  for (auto command_result = command_results.begin(); auto& [name, error] : missing_topics) {
    error = command_result++->error;
    const bool may_be_created =
        error == ErrorCode::none || error == ErrorCode::topic_already_exists || is_retriable(error);
    if (may_be_created) error = ErrorCode::leader_not_available;
  }
  co_return missing_topics;
}

Task<MetadataResponse> handle_metadata(RequestContext& context, MetadataRequest& request,
                                       ControllerClient& controller_client) {
  if (context.get_version() == 0 && request.topics->empty()) request.topics.reset();
  const std::map<std::string, ErrorCode> creation_errors =
      co_await create_missing_topics(context, request, controller_client);

  const BrokerState& broker_state = context.broker;
  const metadata::ImagePtr image = broker_state.get_image();
  MetadataResponse response{.cluster_id = broker_state.cluster_id.to_string(),
                            .controller = get_controller_for_clients(broker_state, *image)};
  for (const auto& [id, broker] : image->get_brokers()) {
    if (is_listed(broker_state, broker)) response.brokers.push_back(get_endpoint(context, broker));
  }
  if (request.include_cluster_operations) response.operations = cluster_operations;
  const auto add_topic = [&](const metadata::Topic& topic) {
    response.topics.push_back(describe_topic<MetadataResponse::Topic>(*image, topic, 0, topic.size()));
    if (request.include_topic_operations) response.topics.back().operations = topic_operations;
  };
  if (!request.topics) {
    for (const metadata::Topic* topic : image->get_topics()) add_topic(*topic);
    co_return response;
  }
  // Each topic is described once, so that a short request cannot cause a huge response.
  std::set<Uuid> described_topic_ids;
  for (const MetadataRequest::Topic& requested_topic : *request.topics) {
    const bool is_id_lookup = requested_topic.id.is_valid() || !requested_topic.name;
    if (const metadata::Topic* topic =
            is_id_lookup ? image->find_topic(requested_topic.id) : image->find_topic(*requested_topic.name)) {
      if (described_topic_ids.insert(topic->id).second) add_topic(*topic);
    } else if (is_id_lookup) {
      response.topics.push_back({.id = requested_topic.id, .error = ErrorCode::unknown_topic_id});
    } else {
      const ErrorCode error = creation_errors.contains(*requested_topic.name)
                                  ? creation_errors.at(*requested_topic.name)
                                  : get_missing_topic_error(*requested_topic.name);
      response.topics.push_back({.name = requested_topic.name, .error = error});
    }
  }
  co_return response;
}

template <class Topic>
void filter_topics(RequestContext& context, std::vector<Topic>& topics) {
  std::erase_if(
      topics, [&](const Topic& topic) { return topic.name == "" || !can_describe(context, topic.name.value_or("")); });
  for (Topic& topic : topics) filter_operations(context, Resource::topic, topic.name.value_or(""), topic.operations);
}

bool authorize_request(RequestContext& context, MetadataRequest& request, MetadataResponse& denied_response) {
  if (!request.topics) return true;
  const metadata::ImagePtr image = context.broker.get_image();
  const bool allows_auto_creation =
      request.allow_auto_create && context.broker.get_static_config().get<"auto.create.topics.enable">();
  request.allow_auto_create = false;
  const auto authorize_item = [&](const MetadataRequest::Topic& requested_topic) {
    if (requested_topic.id.is_valid() || !requested_topic.name) {
      const metadata::Topic* topic = image->find_topic(requested_topic.id);
      return topic ? authorize_topic(context, Operation::describe, topic->name) : ErrorCode::unknown_topic_id;
    }
    const ErrorCode describe_error = authorize_topic(context, Operation::describe, *requested_topic.name);
    if (describe_error != ErrorCode::none || !allows_auto_creation || image->find_topic(*requested_topic.name))
      return describe_error;
    const ErrorCode create_error = authorize_topic_creation(context, *requested_topic.name);
    request.allow_auto_create |= create_error == ErrorCode::none;
    return create_error;
  };
  remove_unauthorized_items(*request.topics, denied_response.topics, authorize_item, [](const auto& requested_topic) {
    return MetadataResponse::Topic{requested_topic.name, requested_topic.id};
  });
  // In version 0 an empty list requests all topics, but the handler must still return the brokers.
  if (request.topics->empty() && !denied_response.topics.empty() && context.get_version() == 0)
    request.topics->push_back({""});
  return true;
}

void filter_response(RequestContext& context, const MetadataRequest& /*request*/, MetadataResponse& response) {
  filter_topics(context, response.topics);
  filter_operations(context, Resource::cluster, security::cluster_resource, response.operations);
}

// Returns one page of partitions, sorted by topic name (KIP-966).
Task<DescribeTopicPartitionsResponse> describe_partitions(RequestContext& context,
                                                          DescribeTopicPartitionsRequest& request) {
  using TopicResult = DescribeTopicPartitionsResponse::Topic;
  const metadata::ImagePtr image = context.broker.get_image();
  const PartitionCursor cursor = request.cursor.value_or(PartitionCursor{});
  std::set<std::string> names;
  for (auto& requested_topic : request.topics) names.insert(std::move(requested_topic.name));

  DescribeTopicPartitionsResponse response;
  if (cursor.index < 0 || (request.cursor && !names.empty() && !names.contains(cursor.topic))) {
    for (const std::string& name : names)
      response.topics.push_back({.name = name, .error = ErrorCode::invalid_request});
    co_return response;
  }
  if (names.empty()) {
    for (const metadata::Topic* topic : image->get_topics()) names.insert(topic->name);
  }
  std::int32_t remaining_count = std::clamp(request.limit, 1, max_described_partitions);
  for (auto name = names.lower_bound(cursor.topic); name != names.end() && !response.next_cursor; ++name) {
    const metadata::Topic* topic = image->find_topic(*name);
    if (remaining_count == 0) {
      response.next_cursor = PartitionCursor{*name};
    } else if (!topic) {
      response.topics.push_back(
          {.name = *name, .error = get_missing_topic_error(*name), .operations = topic_operations});
    } else {
      const std::int32_t first_index = *name == cursor.topic ? std::min(cursor.index, topic->size()) : 0;
      const std::int32_t end_index = first_index + std::min(remaining_count, topic->size() - first_index);
      TopicResult& result =
          response.topics.emplace_back(describe_topic<TopicResult>(*image, *topic, first_index, end_index));
      result.operations = topic_operations;
      for (auto& partition : result.partitions) {
        partition.eligible_leader_replicas = topic->find_partition(partition.index)->eligible_leader_replicas;
        partition.last_known_elr = topic->find_partition(partition.index)->last_known_elr;
      }
      remaining_count -= end_index - first_index;
      if (end_index < topic->size()) response.next_cursor = PartitionCursor{*name, end_index};
    }
  }
  co_return response;
}

// Lists the authorized topics explicitly, so that the next cursor cannot name an unauthorized topic.
bool authorize_request(RequestContext& context, DescribeTopicPartitionsRequest& request,
                       DescribeTopicPartitionsResponse& denied_response) {
  if (request.topics.empty()) {
    const metadata::ImagePtr image = context.broker.get_image();
    for (const metadata::Topic* topic : image->get_topics()) {
      if (can_describe(context, topic->name)) request.topics.push_back({topic->name});
    }
  }
  remove_unauthorized_items(
      request.topics, denied_response.topics,
      [&](const auto& requested_topic) { return authorize_topic(context, Operation::describe, requested_topic.name); },
      [](const auto& requested_topic) { return DescribeTopicPartitionsResponse::Topic{requested_topic.name}; });
  return !request.topics.empty();
}

void filter_response(RequestContext& context, const DescribeTopicPartitionsRequest& /*request*/,
                     DescribeTopicPartitionsResponse& response) {
  filter_topics(context, response.topics);
}

Task<DescribeClusterResponse> describe_cluster(RequestContext& context, DescribeClusterRequest& request) {
  DescribeClusterResponse response;
  if (request.endpoint_type != EndpointType::brokers) {
    const bool is_known_type = request.endpoint_type == EndpointType::controllers;
    response.error = is_known_type ? ErrorCode::mismatched_endpoint_type : ErrorCode::unsupported_endpoint_type;
    response.message = "mq has only broker endpoints";
    co_return response;
  }
  const metadata::ImagePtr image = context.broker.get_image();
  if (request.include_operations) response.operations = cluster_operations;
  response.cluster_id = context.broker.cluster_id.to_string();
  response.controller = get_controller_for_clients(context.broker, *image);
  for (const auto& [id, broker] : image->get_brokers()) {
    if (!is_listed(context.broker, broker) && !request.include_fenced) continue;
    const BrokerEndpoint endpoint = get_endpoint(context, broker);
    response.brokers.push_back({id, endpoint.host, endpoint.port, broker.rack, !broker.is_alive()});
    if (!broker.is_alive()) continue;  // The alerts of a fenced broker may be stale.
    for (const auto& [kind, message] : broker.alerts) response.brokers.back().alerts.push_back({kind, message});
  }
  response.lacks_quorum_contact = !context.broker.get_controller_id().is_valid() ||
                                  !context.broker.quorum_contact.is_valid(context.get_loop().now());
  co_return response;
}

void filter_response(RequestContext& context, const DescribeClusterRequest& /*request*/,
                     DescribeClusterResponse& response) {
  filter_operations(context, Resource::cluster, security::cluster_resource, response.operations);
  if (context.get_authorizer().is_authorized(Operation::describe, Resource::cluster, security::cluster_resource))
    return;
  // A message may name topics and paths.
  for (auto& broker : response.brokers) {
    for (auto& alert : broker.alerts)
      alert.message = "the alert message requires the Describe permission on the cluster";
  }
}

Task<UnregisterBrokerResponse> unregister_broker(RequestContext& context, UnregisterBrokerRequest& request,
                                                 ControllerClient& controller_client) {
  CommandBatch batch(controller_client);
  batch.add_command(controller::RemoveBroker{request.node});
  UnregisterBrokerResponse response;
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  set_error(response, command_results.front());
  co_return response;
}

Result<metadata::PartitionId> find_partition_id(const metadata::Image& image, const std::string& name,
                                                std::int32_t index) {
  const metadata::Topic* topic = image.find_topic(name);
  if (!topic || !topic->find_partition(index))
    return make_error(ErrorCode::unknown_topic_or_partition, "no such partition");
  return metadata::PartitionId{topic->id, index};
}

// `topics` must already have a partition for each result.
void set_partition_errors(std::vector<TopicOf<PartitionResult>>& topics,
                          const std::vector<controller::CommandResult>& command_results) {
  auto command_result = command_results.begin();
  for (auto& topic : topics) {
    for (PartitionResult& partition : topic.partitions) set_error(partition, *command_result++);
  }
}

Task<ElectLeadersResponse> elect_leaders(RequestContext& context, ElectLeadersRequest& request,
                                         ControllerClient& controller_client) {
  const metadata::ImagePtr image = context.broker.get_image();
  ElectLeadersResponse response;
  if (request.election != Election::preferred && request.election != Election::unclean) {
    response.error = ErrorCode::invalid_request;
  }
  // The partitions of a request for all partitions depend on the image, so a retry cannot be matched to the results of
  // the first attempt.
  if (!request.topics) request.request_id = {};
  CommandBatch batch(controller_client);
  for (const TopicIndexes& topic : request.topics ? *request.topics : list_all_partitions(*image)) {
    for (const std::int32_t index : topic.partitions) {
      get_or_add_partitions(response.topics, topic.name).push_back({index});
      const auto id =
          response.error == ErrorCode::none ? find_partition_id(*image, topic.name, index) : make_error(response.error);
      id ? batch.add_command(controller::ElectLeader{*id, request.election == Election::unclean})
         : batch.add_command(make_error(id.error()));
    }
  }
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  set_partition_errors(response.topics, command_results);
  if (request.topics) co_return response;
  for (auto& topic : response.topics) {
    std::erase_if(topic.partitions, [](const auto& entry) { return entry.error == ErrorCode::election_not_needed; });
  }
  co_return response;
}

bool authorize_request(RequestContext& context, ElectLeadersRequest& request, ElectLeadersResponse& denied_response) {
  if (set_error_if_denied(authorize_cluster(context, Operation::alter), denied_response)) return true;
  if (request.topics)
    remove_unauthorized_partitions(*request.topics, denied_response.topics,
                                   [&](const auto&) { return denied_response.error; });
  return false;
}

Result<controller::Command> make_reassignment_command(
    const metadata::Image& image, const std::string& topic,
    const AlterPartitionReassignmentsRequest::Partition& requested_partition, bool may_resize) {
  const metadata::PartitionId id = MQ_TRY(find_partition_id(image, topic, requested_partition.index));
  if (!requested_partition.replicas) return controller::ReassignPartition{id};
  if (requested_partition.replicas->empty())
    return make_error(ErrorCode::invalid_replica_assignment, "the replica list is empty");
  const metadata::Partition& current_partition = *image.find_partition(id);
  if (!may_resize &&
      requested_partition.replicas->size() !=
          (current_partition.target_replicas.empty() ? current_partition.replicas : current_partition.target_replicas)
              .size()) {
    return make_error(ErrorCode::invalid_replication_factor,
                      "the request does not allow the replication factor to change to {}",
                      requested_partition.replicas->size());
  }
  return controller::ReassignPartition{id, *requested_partition.replicas};
}

Task<AlterPartitionReassignmentsResponse> alter_reassignments(RequestContext& context,
                                                              AlterPartitionReassignmentsRequest& request,
                                                              ControllerClient& controller_client) {
  const metadata::ImagePtr image = context.broker.get_image();
  AlterPartitionReassignmentsResponse response{.allow_replica_count_change = request.allow_replica_count_change};
  CommandBatch batch(controller_client);
  for (const auto& topic : request.topics) {
    for (const auto& requested_partition : topic.partitions) {
      get_or_add_partitions(response.topics, topic.name).push_back({requested_partition.index});
      batch.add_command(
          make_reassignment_command(*image, topic.name, requested_partition, request.allow_replica_count_change));
    }
  }
  const std::vector<controller::CommandResult> command_results =
      co_await batch.submit_commands(context, request, response);
  set_partition_errors(response.topics, command_results);
  co_return response;
}

Task<ListPartitionReassignmentsResponse> list_reassignments(RequestContext& context,
                                                            ListPartitionReassignmentsRequest& request) {
  const metadata::ImagePtr image = context.broker.get_image();
  ListPartitionReassignmentsResponse response;
  for (const TopicIndexes& topic : request.topics ? *request.topics : list_all_partitions(*image)) {
    for (const std::int32_t index : topic.partitions) {
      const auto id = find_partition_id(*image, topic.name, index);
      if (!id || image->find_partition(*id)->target_replicas.empty()) continue;
      const metadata::Partition& partition = *image->find_partition(*id);
      auto& reassignment = get_or_add_partitions(response.topics, topic.name).emplace_back(index, partition.replicas);
      for (const NodeId node : partition.replicas) {
        if (!contains(partition.original_replicas, node)) reassignment.adding_replicas.push_back(node);
        if (!contains(partition.target_replicas, node)) reassignment.removing_replicas.push_back(node);
      }
    }
  }
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<ApiVersionsRequest> api) {
  return make_handler(api, handle_api_versions, allow_all, whole_request);
}

Handler apis::bind_handler(ApiTag<MetadataRequest> api) {
  return make_handler(api, handle_metadata, authorize_request, &MetadataResponse::topics, filter_response);
}

Handler apis::bind_handler(ApiTag<DescribeTopicPartitionsRequest> api) {
  return make_handler(api, describe_partitions, authorize_request, &DescribeTopicPartitionsResponse::topics,
                      filter_response);
}

Handler apis::bind_handler(ApiTag<DescribeClusterRequest> api) {
  return make_handler(api, describe_cluster, allow_all, whole_request, filter_response);
}

Handler apis::bind_handler(ApiTag<UnregisterBrokerRequest> api) {
  return make_handler(api, unregister_broker, require_on_cluster<Operation::alter>, whole_request);
}

Handler apis::bind_handler(ApiTag<ElectLeadersRequest> api) {
  return make_handler(api, elect_leaders, authorize_request, whole_request);
}

Handler apis::bind_handler(ApiTag<AlterPartitionReassignmentsRequest> api) {
  return make_handler(api, alter_reassignments, require_on_cluster<Operation::alter>, whole_request);
}

Handler apis::bind_handler(ApiTag<ListPartitionReassignmentsRequest> api) {
  return make_handler(api, list_reassignments, require_on_cluster<Operation::describe>, whole_request);
}

}  // namespace mq::broker
