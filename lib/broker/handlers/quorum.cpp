#include "protocol/messages/quorum.h"

#include "base/text.h"
#include "broker/access/authorization_filters.h"
#include "broker/controller_client.h"
#include "broker/features.h"
#include "broker/handlers/lookup.h"

// The metadata quorum and the cluster's features.
namespace mq::broker {
namespace {

using namespace protocol;

constexpr std::string_view metadata_topic_name = "__cluster_metadata";

// An offset is the number of Raft entries before it.
DescribeQuorumResponse::Partition describe_metadata_partition(const quorum::QuorumStatus& status,
                                                              const metadata::Image& image, Timestamp now) {
  DescribeQuorumResponse::Partition partition{.leader = status.leader,
                                              .leader_epoch = static_cast<std::int32_t>(status.term),
                                              .high_watermark = static_cast<std::int64_t>(status.commit_index)};
  for (const auto& [node, is_voter, last_index, contact_age_ms] : status.members) {
    const metadata::Broker* broker = image.find_broker(node);
    const Timestamp contact_time = contact_age_ms < 0 ? -1 : now - contact_age_ms;
    (is_voter ? partition.voters : partition.observers)
        .push_back({node, broker ? broker->directory : Uuid(), static_cast<std::int64_t>(last_index), contact_time,
                    last_index >= status.commit_index ? contact_time : -1});
  }
  return partition;
}

Task<DescribeQuorumResponse> describe_quorum(RequestContext& context, DescribeQuorumRequest& request,
                                             ControllerClient& controller_client) {
  DescribeQuorumResponse response;
  const auto& topics = request.topics;
  if (topics.size() != 1 || topics[0].name != metadata_topic_name || topics[0].partitions.size() != 1 ||
      topics[0].partitions[0].index != 0) {
    remove_unauthorized_partitions(request.topics, response.topics,
                                   [](const auto& /*topic*/) { return ErrorCode::unknown_topic_or_partition; });
    co_return response;
  }
  const Result<quorum::QuorumStatus> status = co_await controller_client.fetch_quorum_status(context.get_loop());
  if (!status) co_return DescribeQuorumResponse{status.error().code, status.error().message};
  const metadata::ImagePtr image = context.broker.get_image();
  response.topics.push_back(
      {topics[0].name, {describe_metadata_partition(*status, *image, context.get_loop().get_clock().get_wall_time())}});
  for (const auto& member : status->members) {
    const metadata::Broker* broker = image->find_broker(member.node);
    if (broker && member.is_voter)
      response.nodes.push_back({member.node, {{"CONTROLLER", broker->address.host, broker->address.port}}});
  }
  co_return response;
}

Task<UpdateFeaturesResponse> update_features(RequestContext& /*context*/, UpdateFeaturesRequest& request) {
  UpdateFeaturesResponse response;
  for (const UpdateFeaturesRequest::Feature& update : request.features) {
    const Feature* feature = std::ranges::find(features, update.name, &Feature::name);
    const int level = feature == std::end(features) ? 0 : feature->level;
    if (update.level != level) {
      co_return UpdateFeaturesResponse{
          .error = ErrorCode::invalid_update_version,
          .message = fmt::format("mq supports only level {} of the feature {}", level, quote(update.name))};
    }
    response.results.push_back({update.name});
  }
  co_return response;
}

}  // namespace

Handler apis::bind_handler(ApiTag<DescribeQuorumRequest> api) {
  return make_handler(api, describe_quorum, require_on_cluster<Operation::describe>, whole_request);
}

Handler apis::bind_handler(ApiTag<UpdateFeaturesRequest> api) {
  return make_handler(api, update_features, require_on_cluster<Operation::alter>, whole_request);
}

}  // namespace mq::broker
