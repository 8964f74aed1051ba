#pragma once
#include "broker/coordination/add_partitions_to_txn_manager.h"
#include "broker/coordination/coordinator_runtimes.h"
#include "broker/coordination/transaction_marker_channel.h"
#include "broker/share/share_partition_manager.h"

namespace mq::broker {

// A broker's group, transaction and share coordinators, and their requests to and from other brokers.
struct Coordinators {
  Coordinators(const BrokerState& broker, const BrokerEnvironment& environment, const Counters& counters,
               replication::ReplicaManager& replicas, ControllerClient& controller, Peers& peers, Uuid incarnation)
      : dependencies{broker, environment, counters, replicas, controller, marker_channel},
        groups(dependencies),
        transactions(dependencies),
        add_partitions_manager(broker, environment.control_loop, replicas, peers, transactions),
        marker_channel(broker, environment.control_loop, replicas, peers, groups, transactions, incarnation),
        shares(dependencies),
        share_channel(dependencies, peers, shares),
        share_partitions(dependencies, share_channel) {}

  void apply_image(const metadata::ImagePtr& image) {
    groups.apply_image(image);
    transactions.apply_image(image);
    shares.apply_image(image);
  }

  const CoordinatorDependencies dependencies;
  GroupRuntimes groups;
  TransactionRuntimes transactions;
  AddPartitionsToTxnManager add_partitions_manager;
  TransactionMarkerChannel marker_channel;
  ShareRuntimes shares;
  ShareChannel share_channel;
  SharePartitionManager share_partitions;
};

}  // namespace mq::broker
