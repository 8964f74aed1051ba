#pragma once
#include <deque>

#include "async/task.h"
#include "broker/metadata_log.h"

namespace mq::broker {

// Sends commands to the current controller, with retries. May be called from any loop.
class ControllerClient {
 public:
  ControllerClient(env::Loop& control_loop, Peers& peers, const MetadataLog& log);

  // Returns a result for each command, on `loop`, once every live broker has applied the changes.
  Task<std::vector<controller::CommandResult>> submit_commands(env::Loop& loop, controller::Commands commands,
                                                               Duration timeout);
  // Like submit_commands(), but also returns the context of the attempt that was executed, which may have come through
  // another broker.
  Task<Result<controller::Commands::Response>> execute_commands(env::Loop& loop, controller::Commands commands,
                                                                Duration timeout);
  Task<Result<quorum::QuorumStatus>> fetch_quorum_status(env::Loop& loop);
  Task<Result<ProducerId>> allocate_producer_id(env::Loop& loop);
  // Runs on the control loop. Prefetched ids let producers start while there is no controller.
  void prefetch_producer_ids();

 private:
  Task<Result<controller::Commands::Response>> submit_with_retries(controller::Commands commands, Instant deadline);
  void assign_producer_ids();

  env::Loop& control_loop_;
  Peers& peers_;
  const MetadataLog& log_;

  std::deque<ProducerId> producer_ids_;
  std::deque<Callback<Result<ProducerId>>> producer_id_callbacks_;
  bool is_prefetching_ = false;
};

}  // namespace mq::broker
