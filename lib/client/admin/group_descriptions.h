#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/transaction_manager.h"

namespace mq::client {

// The state of a group, as its coordinator reports it. A classic group has none of the optional epochs.
struct GroupDescription {
  struct Member {
    std::string id;
    std::string client_id;
    std::string host;
    std::optional<std::string> instance_id;
    std::vector<TopicPartition> partitions;
    std::vector<TopicPartition> target_partitions;
    std::optional<std::int32_t> epoch;
    std::optional<bool> uses_consumer_protocol;
  };

  std::string name;
  std::string state;
  std::string protocol;  // "classic", "consumer", "share" or "streams".
  std::string assignor;
  NodeId coordinator;
  std::optional<std::int32_t> epoch;
  std::optional<std::int32_t> assignment_epoch;
  std::vector<Member> members;
  EpochOffsets committed_offsets;                         // Excludes offsets that are pending in a transaction.
  std::map<TopicPartition, std::string> commit_metadata;  // Has only the non-empty values.
  // A share group's committed offsets are its start offsets, and the coordinator computes its lag.
  std::map<TopicPartition, std::int64_t> reported_lags;

  [[nodiscard]] bool is_share_group() const { return protocol == "share"; }
  [[nodiscard]] bool is_rebalancing() const { return state != "Stable" && state != "Empty"; }
};
using GroupDescriptions = std::map<std::string, Result<GroupDescription>>;

// Describes `names` with batched requests, and retries transient errors. The brokers of `cluster` must be loaded. Each
// group succeeds or fails on its own; a missing group has ErrorCode::group_id_not_found.
Task<GroupDescriptions> describe_groups(Cluster& cluster, std::vector<std::string> names);
Task<Result<GroupDescription>> describe_group(Cluster& cluster, std::string name);

[[nodiscard]] std::unexpected<Error> make_unknown_group_error(std::string_view group);
[[nodiscard]] std::unexpected<Error> make_non_empty_group_error(std::string_view group);

}  // namespace mq::client
