#pragma once
#include "client/cluster.h"
#include "protocol/messages/faults.h"

// Injected faults, which only mq's brokers support. The client id of `cluster` must be
// protocol::fault_control_client_id. When an operation returns, every running broker shows its effect.
namespace mq::client {

Task<Result<protocol::Fault>> add_fault(Cluster& cluster, protocol::FaultRule rule);
// Returns the faults that have not been cleared, in the order in which they were added.
Task<Result<std::vector<protocol::Fault>>> list_faults(Cluster& cluster);
Task<Result<>> clear_faults(Cluster& cluster, std::vector<protocol::Fault> faults);

}  // namespace mq::client
