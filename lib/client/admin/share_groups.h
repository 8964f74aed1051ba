#pragma once
#include <string>

#include "client/transaction_manager.h"

// Changing the start offsets of a share group that has no members.
namespace mq::client {

Task<Result<>> alter_share_group_offsets(Cluster& cluster, std::string group, Offsets offsets);
Task<Result<>> delete_share_group_offsets(Cluster& cluster, std::string group, std::string topic);

}  // namespace mq::client
