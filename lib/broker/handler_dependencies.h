#pragma once
#include <tuple>

#include "broker/config.h"
#include "broker/monitoring/counters.h"
#include "replication/replica_manager.h"

namespace mq::broker {

class AddPartitionsToTxnManager;
class ControllerClient;
class FaultTable;
struct FetchResources;
class GroupRuntime;
class RecordValidator;
class ShareChannel;
class SharePartitionManager;
class ShareRuntime;
class TransactionMarkerChannel;
class TransactionRuntime;
template <class Runtime>
class CoordinatorRuntimes;

// The components that a handler may declare as parameters after its request. They are matched by type.
using HandlerDependencies =
    std::tuple<replication::ReplicaManager&, ControllerClient&, CoordinatorRuntimes<GroupRuntime>&,
               CoordinatorRuntimes<TransactionRuntime>&, AddPartitionsToTxnManager&, TransactionMarkerChannel&,
               CoordinatorRuntimes<ShareRuntime>&, ShareChannel&, SharePartitionManager&, FetchResources&, FaultTable&,
               RecordValidator&, Counters&, const BrokerEnvironment&>;

}  // namespace mq::broker
