#include "client/admin/group_descriptions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "protocol/messages/share_groups.h"
#include "protocol/messages/streams_groups.h"

namespace mq::client {
namespace {

// Bounds the work that the timeout of one request has to cover.
constexpr std::size_t max_groups_per_request = 250;

template <class Topics>
std::vector<TopicPartition> list_assigned_partitions(const Topics& topics) {
  std::vector<TopicPartition> partitions;
  for (const auto& topic : topics) {
    for (const std::int32_t index : topic.partitions) partitions.push_back({topic.name, index});
  }
  std::ranges::sort(partitions);
  return partitions;
}

GroupDescription make_group_description(const protocol::ConsumerGroupDescribeResponse::Group& group) {
  GroupDescription description{group.group, group.state, "consumer", group.assignor};
  description.epoch = group.epoch;
  description.assignment_epoch = group.assignment_epoch;
  for (const auto& member : group.members) {
    description.members.push_back({member.member, member.client_id, member.client_host, member.instance,
                                   list_assigned_partitions(member.assignment.topics),
                                   list_assigned_partitions(member.target.topics), member.member_epoch,
                                   member.type < 0 ? std::nullopt : std::optional(member.type == 1)});
  }
  return description;
}

GroupDescription make_group_description(const protocol::ShareGroupDescribeResponse::Group& group) {
  GroupDescription description{.name = group.group,
                               .state = group.state,
                               .protocol = "share",
                               .assignor = group.assignor,
                               .epoch = group.epoch,
                               .assignment_epoch = group.assignment_epoch};
  for (const auto& member : group.members) {
    description.members.push_back({.id = member.member,
                                   .client_id = member.client_id,
                                   .host = member.client_host,
                                   .partitions = list_assigned_partitions(member.assignment.topics),
                                   .epoch = member.member_epoch});
  }
  return description;
}

// A member's partitions are those of its active tasks.
GroupDescription make_group_description(const protocol::StreamsGroupDescribeResponse::Group& group) {
  std::map<std::string, std::vector<std::string>> input_topics;
  if (group.topology && group.topology->subtopologies) {
    for (const auto& entry : *group.topology->subtopologies)
      input_topics[entry.id] = protocol::list_input_topics(entry);
  }
  const auto list_partitions = [&](const protocol::TaskAssignment& assignment) {
    std::vector<protocol::TopicIndexes> topics;
    for (const auto& [subtopology, partitions] : assignment.active_tasks) {
      for (const std::string& name : input_topics[subtopology]) topics.push_back({name, partitions});
    }
    return list_assigned_partitions(topics);
  };
  GroupDescription description{group.group, group.state, "streams", group.assignor.value_or("")};
  description.epoch = group.epoch;
  description.assignment_epoch = group.assignment_epoch;
  for (const auto& member : group.members) {
    description.members.push_back({member.member, member.client_id, member.client_host, member.instance,
                                   list_partitions(member.assignment), list_partitions(member.target),
                                   member.member_epoch});
  }
  return description;
}

GroupDescription make_group_description(const protocol::DescribeGroupsResponse::Group& group) {
  GroupDescription description{group.group, group.state, "classic", group.protocol};
  for (const auto& member : group.members) {
    description.members.push_back({member.member, member.client_id, member.client_host, member.instance});
    // The assignment is opaque to the broker, so it may not be decodable.
    const auto assignment = protocol::decode_blob<protocol::ConsumerAssignment>(member.assignment);
    if (assignment && group.protocol_type == "consumer")
      description.members.back().partitions = list_assigned_partitions(assignment->topics);
  }
  return description;
}

std::unexpected<Error> make_describe_group_error(const std::string& name, const Error& cause) {
  return make_action_error("describe group " + quote(name), cause);
}

// One attempt to describe some groups of one coordinator.
class GroupBatch {
 public:
  GroupBatch(Cluster& cluster, NodeId coordinator, Connection::RequestOptions request_options)
      : cluster_(cluster), coordinator_(coordinator), request_options_(request_options) {}

  static Task<GroupDescriptions> describe_batch(GroupBatch batch, std::vector<std::string> names) {
    const std::vector<std::string> classic_names = co_await batch.describe_consumer_groups(std::move(names));
    if (!classic_names.empty()) co_await batch.describe_classic_groups(classic_names);
    NamesByType other_names = co_await batch.list_other_group_types();
    const std::vector<std::string>& streams_names = other_names["streams"];
    const std::vector<std::string>& share_names = other_names["share"];
    if (!streams_names.empty()) co_await batch.describe_streams_groups(streams_names);
    co_await batch.fetch_offsets();
    if (!share_names.empty()) co_await batch.describe_share_groups(share_names);
    co_return std::move(batch.groups_);
  }

 private:
  using NamesByType = std::map<std::string, std::vector<std::string>>;

  void set_errors(const std::vector<std::string>& names, const Error& cause) {
    for (const std::string& name : names) groups_.insert_or_assign(name, make_describe_group_error(name, cause));
  }

  void add_description(GroupDescription description) {
    description.coordinator = coordinator_;
    const std::string name = description.name;
    groups_.insert_or_assign(name, std::move(description));
  }

  void add_offsets(const std::string& name, const auto& offsets) {
    const auto entry = groups_.find(name);
    if (entry == groups_.end() || !entry->second) return;
    const ErrorCode error = offsets.error != ErrorCode::none ? offsets.error : find_first_error(offsets.topics);
    if (error != ErrorCode::none) {
      entry->second = make_action_error("read the offsets of group " + quote(name), make_broker_error(error));
      return;
    }
    for (const auto& topic : offsets.topics) {
      for (const auto& partition : topic.partitions) {
        const TopicPartition key{topic.name, partition.index};
        if constexpr (requires { partition.lag; }) {
          if (partition.start_offset.is_valid()) entry->second->committed_offsets[key] = {partition.start_offset};
          if (partition.lag >= 0) entry->second->reported_lags[key] = partition.lag;
        } else if (partition.offset.is_valid()) {
          entry->second->committed_offsets[key] = {partition.offset, partition.epoch};
          if (partition.metadata && !partition.metadata->empty())
            entry->second->commit_metadata[key] = *partition.metadata;
        }
      }
    }
  }

  // Returns those of `names` that do not use KIP-848.
  Task<std::vector<std::string>> describe_consumer_groups(std::vector<std::string> names) {
    set_errors(names, {ErrorCode::unknown_server_error, "the coordinator's response omits the group"});
    const protocol::ConsumerGroupDescribeRequest request{names};
    const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
    std::vector<std::string> classic_names;
    if (!response) {
      if (!is_transient(response.error().code)) co_return names;
      set_errors(names, response.error());
      co_return classic_names;
    }
    for (const auto& group : response->groups) {
      if (group.error == ErrorCode::none) {
        add_description(make_group_description(group));
      } else if (is_transient(group.error) || group.error == ErrorCode::topic_authorization_failed) {
        set_errors({group.group}, make_broker_error(group.error));
      } else {
        classic_names.push_back(group.group);
      }
    }
    co_return classic_names;
  }

  Task<> describe_classic_groups(const std::vector<std::string>& names) {
    const protocol::DescribeGroupsRequest request{names};
    const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
    if (!response) co_return set_errors(names, response.error());
    for (const auto& group : response->groups) {
      if (group.error == ErrorCode::group_id_not_found || (group.error == ErrorCode::none && group.state == "Dead")) {
        groups_.insert_or_assign(group.group, make_unknown_group_error(group.group));
      } else if (group.error != ErrorCode::none) {
        set_errors({group.group}, make_broker_error(group.error));
      } else {
        add_description(make_group_description(group));
      }
    }
  }

  // Kafka responds in the same way for a missing group, a share group and a Streams group.
  Task<NamesByType> list_other_group_types() {
    NamesByType names;
    const auto is_missing = [](const auto& entry) {
      return get_error_code(entry.second) == ErrorCode::group_id_not_found;
    };
    if (std::ranges::none_of(groups_, is_missing)) co_return names;
    const protocol::ListGroupsRequest request{.types = {"share", "streams"}};
    const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
    if (!response) co_return names;
    for (const auto& group : response->groups) {
      if (groups_.contains(group.group)) names[group.type].push_back(group.group);
    }
    co_return names;
  }

  void add_described_group(const auto& group) {
    group.error == ErrorCode::none ? add_description(make_group_description(group))
                                   : set_errors({group.group}, make_broker_error(group.error));
  }

  Task<> describe_streams_groups(const std::vector<std::string>& names) {
    const protocol::StreamsGroupDescribeRequest request{names};
    const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
    if (!response) co_return set_errors(names, response.error());
    for (const auto& group : response->groups) add_described_group(group);
  }

  Task<> describe_share_groups(const std::vector<std::string>& names) {
    const protocol::ShareGroupDescribeRequest request{names};
    const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
    if (!response) co_return set_errors(names, response.error());
    protocol::DescribeShareGroupOffsetsRequest offsets_request;
    for (const auto& group : response->groups) {
      add_described_group(group);
      offsets_request.groups.push_back({group.group});
    }
    const auto offsets = co_await cluster_.send_request(coordinator_, offsets_request, request_options_);
    if (!offsets) co_return set_errors(names, offsets.error());
    for (const auto& group : offsets->groups) add_offsets(group.group, group);
  }

  Task<> fetch_offsets() {
    std::vector<std::string> names;
    protocol::OffsetFetchRequest request;
    for (const auto& [name, group] : groups_) {
      if (!group) continue;
      names.push_back(name);
      request.groups.push_back({name});
    }
    // Before Kafka 3.0, a request has only `single_group`, so each group needs its own.
    for (const std::string& name : names) {
      request.single_group.group = name;
      const auto response = co_await cluster_.send_request(coordinator_, request, request_options_);
      if (!response) co_return set_errors(names, response.error());
      for (const auto& offsets : response->groups) add_offsets(offsets.group, offsets);
      if (!response->groups.empty()) co_return;
      add_offsets(name, response->single_group);
    }
  }

  Cluster& cluster_;
  NodeId coordinator_;
  Connection::RequestOptions request_options_;
  GroupDescriptions groups_;
};

using GroupsByCoordinator = std::map<NodeId, std::vector<std::string>>;

// Adds each of `names` to `located_groups`, or its error to `groups`.
Task<> locate_groups(Cluster& cluster, std::vector<std::string> names, GroupsByCoordinator& located_groups,
                     GroupDescriptions& groups) {
  const auto add_result = [&](const std::string& name, const protocol::FindCoordinatorResponse::Coordinator& result) {
    if (result.error == ErrorCode::none) return located_groups[result.id].push_back(name);
    groups.insert_or_assign(name, make_describe_group_error(name, make_broker_error(result.error, result.message)));
  };
  protocol::FindCoordinatorRequest request{.keys = names};
  // Before Kafka 3.0, a request has only `key`, so each group needs its own.
  for (auto name = names.begin(); name != names.end(); ++name) {
    request.key = *name;
    const auto response = co_await cluster.call_any_broker(request);
    if (!response) {
      for (; name != names.end(); ++name)
        groups.insert_or_assign(*name, make_describe_group_error(*name, response.error()));
      co_return;
    }
    for (const auto& result : response->coordinators) add_result(result.key, result);
    if (!response->coordinators.empty()) co_return;
    add_result(*name, response->single_coordinator);
  }
}

}  // namespace

std::unexpected<Error> make_unknown_group_error(std::string_view group) {
  return make_error(ErrorCode::group_id_not_found, "there is no group {}; 'mq group list' shows those that exist",
                    quote(group));
}

std::unexpected<Error> make_non_empty_group_error(std::string_view group) {
  return make_error(ErrorCode::non_empty_group, "group {} has members: stop them first", quote(group));
}

Task<GroupDescriptions> describe_groups(Cluster& cluster, std::vector<std::string> names) {
  GroupDescriptions groups;
  for (const std::string& name : names) {
    groups.try_emplace(name, make_describe_group_error(name, make_broker_error(ErrorCode::coordinator_not_available)));
  }
  RetryState retry(cluster);
  for (bool is_first_attempt = true;; is_first_attempt = false) {
    names.clear();
    for (const auto& [name, group] : groups) {
      if (is_transient(get_error_code(group))) names.push_back(name);
    }
    if (names.empty() || (!is_first_attempt && retry.should_stop())) co_return groups;
    if (!is_first_attempt) {
      cluster.refresh_metadata();
      co_await retry.wait_for_backoff();
    }
    GroupsByCoordinator located_groups;
    for (const auto chunk : names | std::views::chunk(max_groups_per_request))
      co_await locate_groups(cluster, std::ranges::to<std::vector>(chunk), located_groups, groups);
    const Connection::RequestOptions request_options = retry.next_request_options();
    std::vector<Task<GroupDescriptions>> batches;
    for (const auto& [coordinator, coordinated_names] : located_groups) {
      for (const auto chunk : coordinated_names | std::views::chunk(max_groups_per_request)) {
        batches.push_back(GroupBatch::describe_batch(GroupBatch(cluster, coordinator, request_options),
                                                     std::ranges::to<std::vector>(chunk)));
      }
    }
    auto results = co_await async::gather_results(cluster.get_scope().get_loop(), std::move(batches));
    for (GroupDescriptions& batch : results) {
      for (auto& [name, group] : batch) groups.insert_or_assign(name, std::move(group));
    }
  }
}

Task<Result<GroupDescription>> describe_group(Cluster& cluster, std::string name) {
  MQ_AWAIT(load_result, cluster.load_brokers());
  GroupDescriptions groups = co_await describe_groups(cluster, std::vector{name});
  co_return std::move(groups.at(name));
}

}  // namespace mq::client
