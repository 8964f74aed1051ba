#include "client/admin/share_groups.h"

#include "base/text.h"
#include "client/admin/group_descriptions.h"
#include "protocol/messages/share_groups.h"

namespace mq::client {
namespace {

template <class Request>
Task<Result<>> change_share_offsets(Cluster& cluster, Request request, std::string action, auto get_topic_error) {
  Coordinator coordinator(cluster, protocol::CoordinatorKind::group, request.group);
  const auto response = co_await coordinator.send_checked_request(request, cluster.get_request_options());
  if (get_error_code(response) == ErrorCode::non_empty_group) co_return make_non_empty_group_error(request.group);
  if (!response) co_return make_action_error(action, response.error());
  if (const Error error = get_topic_error(response->topics); error.code != ErrorCode::none)
    co_return make_action_error(action, error);
  co_return Result<>();
}

}  // namespace

Task<Result<>> alter_share_group_offsets(Cluster& cluster, std::string group, Offsets offsets) {
  protocol::AlterShareGroupOffsetsRequest request{group};
  for (const auto& [partition, offset] : offsets)
    protocol::get_or_add_partitions(request.topics, partition.topic).push_back({partition.partition, offset});
  return change_share_offsets(cluster, std::move(request), "reset the offsets of group " + quote(group),
                              [](const auto& topics) { return make_broker_error(find_first_error(topics)); });
}

Task<Result<>> delete_share_group_offsets(Cluster& cluster, std::string group, std::string topic) {
  protocol::DeleteShareGroupOffsetsRequest request{std::move(group), {{topic}}};
  return change_share_offsets(cluster, std::move(request), "delete the offsets of topic " + quote(topic),
                              [](const auto& topics) {
                                return topics.empty() ? make_broker_error(ErrorCode::unknown_server_error)
                                                      : make_broker_error(topics.front().error, topics.front().message);
                              });
}

}  // namespace mq::client
