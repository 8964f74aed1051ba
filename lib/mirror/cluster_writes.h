#pragma once
#include "client/coordinator.h"
#include "mirror/config_reconciler.h"

// The steps that are the same for mq and Kafka as a destination.
namespace mq::mirror {

// Creates `topic` with `initial_configs`, or adds the partitions that `existing_topic` lacks. Then loads its metadata.
Task<Result<>> create_or_extend_topic(client::Cluster& cluster, Topic topic, std::optional<Topic> existing_topic,
                                      std::optional<std::int16_t> replication_factor, Configs initial_configs);

// Applies those of `changes` that differ from `entries`, the current configs of `topic`. Sends no request if none does.
Task<Result<>> apply_config_changes(client::Cluster& cluster, std::string topic, client::ConfigEntries entries,
                                    ConfigChanges changes);

// Commits for the group of `coordinator`, which rejects that with unknown_member_id if the group has members.
Task<Result<>> commit_offsets(client::Cluster& cluster, client::Coordinator& coordinator, Commits commits);

}  // namespace mq::mirror
