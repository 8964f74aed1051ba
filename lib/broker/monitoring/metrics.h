#pragma once
#include "broker/broker_server.h"

namespace mq::broker {

// Returns the broker's metrics in Prometheus's text format. Starts and resumes on `loop`.
Task<std::string> collect_metrics(BrokerServer& server, env::Loop& loop);

// Lets other brokers request the high watermarks that they need for the lag of their groups.
void register_watermarks_handler(BrokerServer& server);

}  // namespace mq::broker
