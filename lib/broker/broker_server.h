#pragma once
#include "broker/access/sasl.h"
#include "broker/broker_lifecycle_manager.h"
#include "broker/broker_state.h"
#include "broker/controller_client.h"
#include "broker/faults/fault_table.h"
#include "broker/handlers/fetch_resources.h"
#include "broker/meta_properties.h"
#include "broker/monitoring/counters.h"

namespace mq::broker {

class ConnectionManager;
struct Coordinators;
class RecordValidator;
class SchemaRegistry;

// One broker: owns its components, and starts and stops them. It is created, started and stopped on the control loop,
// and destroyed only after all threads of its environment have stopped.
class BrokerServer {
 public:
  struct Events {
    Job on_ready;                // Every partition that can have a leader has a leader.
    Callback<Error> on_failure;  // Called with a fatal error.
    // If set, it is called once the broker serves its topics. The broker is ready after it has called back, which it
    // may do on any thread.
    std::move_only_function<void(Callback<Result<>>)> prepare;
  };

  BrokerServer(Config config, BrokerEnvironment environment, Events events);
  ~BrokerServer();

  [[nodiscard]] Result<> start_broker();
  // Transfers this broker's leaderships, syncs all logs, and calls `on_complete`.
  void stop(Callback<Result<>> on_complete);
  // Disconnects this node from the other brokers, but not from clients, or reverts that.
  void set_isolated(bool is_isolated);
  // Must be called in the order in which connections are accepted, which coordinator::ConnectionFence relies on.
  [[nodiscard]] std::uint64_t assign_connection_number() { return ++counters_.accepted_connections; }
  // Must be called on get_environment().network[loop_index]. `listener_index` is an index into Config::listeners.
  void serve_connection(std::size_t loop_index, std::unique_ptr<env::Socket> socket, std::uint64_t connection_number,
                        std::size_t listener_index = 0);

  // The following accessors serve monitoring and the process that runs this broker, and may be called on any thread.
  [[nodiscard]] NodeId get_self() const { return state_.get_self(); }
  [[nodiscard]] const Config& get_config() const { return state_.config; }
  [[nodiscard]] const BrokerEnvironment& get_environment() const { return environment_; }
  [[nodiscard]] metadata::ImagePtr get_image() const { return state_.get_image(); }
  [[nodiscard]] bool is_serving() const { return state_.is_serving(); }
  // Returns true if the broker has completed its startup, is not stopping, and is not fenced.
  [[nodiscard]] bool is_ready() const { return is_ready_ && !state_.is_removed && get_image()->is_alive(get_self()); }
  [[nodiscard]] std::int64_t get_connection_count() const;
  [[nodiscard]] const env::ClockSkew& get_clock_skew() const { return state_.clock_skew; }
  [[nodiscard]] const Counters& get_counters() const { return counters_; }
  [[nodiscard]] NodeId get_controller_id() const { return state_.get_controller_id(); }
  [[nodiscard]] AuthenticationContext& get_authentication_context() { return authentication_; }
  [[nodiscard]] replication::ReplicaManager& get_replicas() { return replicas_; }
  [[nodiscard]] ControllerClient& get_controller() { return controller_; }
  [[nodiscard]] Coordinators& get_coordinators() { return *coordinators_; }
  [[nodiscard]] SchemaRegistry& get_schema_registry() { return *schema_registry_; }
  [[nodiscard]] Peers& get_peers() { return peers_; }

 private:
  [[nodiscard]] replication::ReplicaManager::Dependencies make_replica_dependencies();
  [[nodiscard]] Result<> load_meta_properties();
  [[nodiscard]] Result<> create_write_ahead_directory();
  [[nodiscard]] Result<> upgrade_data_format();
  void on_metadata_change();
  [[nodiscard]] Result<> register_broker();
  void apply_newest_image();
  void on_applied(quorum::Index index);
  [[nodiscard]] Result<> begin_serving();
  void check_health();
  [[nodiscard]] std::string describe_wait_reason() const;
  Task<> become_ready();
  Task<> wait_until_stable();
  [[nodiscard]] bool is_stable(bool wait_for_peers);
  Task<Result<>> shut_down();
  [[nodiscard]] bool can_reach_quorum() const;
  void fail_with_error(Error error);

  BrokerState state_;
  const BrokerEnvironment environment_;
  Events events_;
  const Uuid incarnation_;
  Counters counters_;
  AuthenticationContext authentication_{state_, counters_, environment_.pool};
  // Declared before the components that hold pending requests, because a fetch session returns its capacity.
  FetchResources fetch_resources_{state_.get_static_config().get<"fetch.max.bytes">()};
  MetaProperties meta_properties_;
  bool has_lost_write_ahead_log_ = false;
  replication::ReplicaManager replicas_;
  Peers peers_;
  FaultTable faults_{state_, environment_.control_loop, peers_, incarnation_};
  MetadataLog log_;
  ControllerClient controller_;
  ClockMonitor clock_monitor_;
  BrokerLifecycleManager lifecycle_;
  std::unique_ptr<ConnectionManager> connections_;
  std::unique_ptr<Coordinators> coordinators_;  // Declared after `connections_`, because it holds their requests.
  std::unique_ptr<SchemaRegistry> schema_registry_;
  std::unique_ptr<RecordValidator> record_validator_;

  std::optional<std::vector<metadata::PartitionId>> lost_replicas_;  // Set once the logs are recovered.
  std::int64_t stored_generation_ = 0;
  std::unique_ptr<env::Timer> health_timer_ = environment_.control_loop.make_timer();
  int waiting_check_count_ = 0;  // Consecutive health checks at which the broker was not ready or had no controller.
  bool is_joining_ = false;
  bool is_applying_ = false;
  bool is_stopping_ = false;
  quorum::Index applied_index_ = 0;
  std::atomic<bool> is_ready_ = false;
};

}  // namespace mq::broker
