#pragma once
#include <optional>
#include <vector>

#include "async/limited_executor.h"
#include "broker/access/authorizer.h"
#include "broker/controller_client.h"
#include "broker/schema/registry_log.h"
#include "replication/replica_manager.h"

namespace mq::broker {

// Executes requests to the schema registry on the leader of _schemas, which may be any broker. Its coroutines run on
// the control loop, and the requests one at a time on the pool.
class SchemaRegistry {
 public:
  struct Dependencies {
    const BrokerState& broker;
    const BrokerEnvironment& environment;
    Counters& counters;
    replication::ReplicaManager& replicas;
    ControllerClient& controller;
    Peers& peers;
  };

  explicit SchemaRegistry(Dependencies dependencies);

  // May be called from any loop. Retries through a change of leader, and has the status 500 after a timeout.
  Task<coordinator::RegistryResponse> submit_request(env::Loop& loop, coordinator::RegistryRequest request,
                                                     Principal principal);

 private:
  struct Attempt {
    enum class State : std::int8_t { completed, not_executed, unknown };
    State state = State::completed;
    coordinator::RegistryResponse response;  // Unless the attempt is completed, its body is the cause as text.
    void visit_fields(auto& f) { f(state)(response); }
  };
  struct ForwardedRequest {
    using Response = Attempt;
    coordinator::RegistryRequest request;
    Principal principal;
    void visit_fields(auto& f) { f(request)(principal); }
  };
  // The request and the response by which a broker learns another's leader epoch of _schemas.
  struct EpochMessage {
    using Response = EpochMessage;
    LeaderEpoch epoch;  // Invalid if the topic does not exist.
    void visit_fields(auto& f) { f(epoch); }
  };
  struct Execution {
    Attempt attempt;
    Offset end_offset;  // Must be committed before the response is sent.
    bool has_records = false;
    bool is_immutable = false;
  };

  Task<coordinator::RegistryResponse> submit_with_retries(ForwardedRequest message);
  Task<Attempt> route_request(const ForwardedRequest& message);
  Task<Attempt> execute_as_leader(ForwardedRequest message);
  Task<Attempt> execute_without_topic(const ForwardedRequest& message);
  Task<Execution> execute_on_pool(const ForwardedRequest& message, RegistryLog::Leadership leadership,
                                  Result<> writability);
  // Returns true if all `nodes` respond, and none knows a leader epoch after `epoch`.
  Task<bool> confirm_epoch(std::vector<NodeId> nodes, LeaderEpoch epoch);
  Task<Result<EpochMessage>> fetch_epoch(NodeId node);
  [[nodiscard]] LeaderEpoch get_local_epoch() const;
  [[nodiscard]] Result<> check_topic_config(const metadata::Image& image, const metadata::Topic& topic) const;
  [[nodiscard]] static Attempt make_failed_attempt(Attempt::State state, std::string cause) {
    return {state, {.body = {std::move(cause)}}};
  }

  Dependencies dependencies_;
  env::Loop& loop_;
  RegistryLog log_;  // Used only on `executor_`.
  async::LimitedExecutor executor_;
  std::size_t queued_request_count_ = 0;
};

}  // namespace mq::broker
