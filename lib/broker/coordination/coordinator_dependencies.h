#pragma once
#include "broker/broker_state.h"
#include "broker/monitoring/counters.h"
#include "replication/replica_manager.h"

namespace mq::broker {

class ControllerClient;
class TransactionMarkerChannel;

struct CoordinatorDependencies {
  const BrokerState& broker;
  const BrokerEnvironment& environment;
  const Counters& counters;
  replication::ReplicaManager& replicas;
  ControllerClient& controller;
  TransactionMarkerChannel& marker_channel;
};

}  // namespace mq::broker
