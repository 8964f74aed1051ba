#include "client/admin/groups.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "client/admin/controller_requests.h"
#include "client/admin/group_descriptions.h"
#include "client/coordinator.h"

namespace mq::client {
namespace {

constexpr auto get_group_error = [](const auto& response) {
  return response.groups.empty() ? ErrorCode::unknown_server_error : response.groups.front().error;
};

}  // namespace

Task<Result<>> delete_group(Cluster& cluster, std::string name) {
  MQ_AWAIT(load_brokers_result, cluster.load_brokers());
  Coordinator coordinator(cluster, protocol::CoordinatorKind::group, name);
  const protocol::DeleteGroupsRequest request{{coordinator.get_key()},
                                              cluster.get_scope().get_loop().get_clock().generate_uuid()};
  const auto response =
      co_await coordinator.send_checked_request(request, cluster.get_request_options(), get_group_error);
  if (get_error_code(response) == ErrorCode::group_id_not_found)
    co_return make_unknown_group_error(coordinator.get_key());
  if (get_error_code(response) == ErrorCode::non_empty_group)
    co_return make_non_empty_group_error(coordinator.get_key());
  if (!response) co_return make_action_error("delete group " + quote(coordinator.get_key()), response.error());
  co_return Result<>();
}

Task<Result<std::vector<protocol::ListGroupsResponse::Group>>> list_groups(Cluster& cluster) {
  const protocol::ListGroupsRequest request;
  auto responses = co_await query_all_coordinators(cluster, request);
  if (!responses) co_return make_action_error("list groups", responses.error());
  std::vector<protocol::ListGroupsResponse::Group> groups;
  for (auto& response : *responses) std::ranges::move(response.groups, std::back_inserter(groups));
  std::ranges::sort(groups, {}, &protocol::ListGroupsResponse::Group::group);
  co_return groups;
}

Result<> check_group_coordinators(const Cluster& cluster) {
  const auto topic = cluster.get_topics().find("__consumer_offsets");
  if (topic == cluster.get_topics().end()) return {};
  // The list of brokers may be more recent than the leaders.
  const auto offline_count = std::ranges::count_if(topic->second.partitions, [&](const Cluster::Partition& partition) {
    return !cluster.get_brokers().contains(partition.leader);
  });
  if (offline_count == 0) return {};
  return make_error(ErrorCode::coordinator_not_available, "cannot list all groups: {} has {} without a leader",
                    topic->first, format_count(offline_count, "partition"));
}

bool is_consumer_group(const protocol::ListGroupsResponse::Group& group) {
  // A group that has only ever committed offsets has no protocol type.
  return (group.protocol_type == "consumer" || group.protocol_type.empty()) && group.type != "share" &&
         group.type != "streams";
}

Task<Result<std::vector<std::string>>> list_consumer_group_names(Cluster& cluster) {
  MQ_AWAIT(groups, list_groups(cluster));
  std::vector<std::string> names;
  for (const auto& group : *groups) {
    if (is_consumer_group(group)) names.push_back(group.group);
  }
  co_return names;
}

}  // namespace mq::client
