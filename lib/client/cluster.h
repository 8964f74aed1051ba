#pragma once
#include <map>
#include <set>

#include "client/connection.h"
#include "client/errors.h"

namespace mq::client {

struct ClusterOptions {
  std::vector<env::Address> bootstrap;
  std::string client_id = "mq";
  Duration request_timeout = 30s;   // This timeout also limits the retries of a call.
  Duration bootstrap_timeout = 3s;  // Applies until the first metadata response.
  security::ClientSecurityConfig security_config;
};

// After this long without a response, the client refreshes metadata from other brokers to detect a leader change.
inline constexpr Duration metadata_refresh_threshold = 250ms;

// A broker serves one request per connection at a time, so requests that can block use a separate connection.
enum class ConnectionType { control, data };

// Caches broker and topic metadata, and owns the broker connections. It is confined to one loop, and must not be
// destroyed from its own callbacks. Destroying it cancels all pending operations.
class Cluster {
 public:
  using Partition = protocol::MetadataResponse::Partition;
  struct Topic {
    Uuid id;
    bool internal = false;
    // Indexed by partition. The entries are retained if a later response has an error.
    std::vector<Partition> partitions;
    ErrorCode error = ErrorCode::none;
    Instant error_time;  // When `error` last changed.
  };
  enum class MissingTopicPolicy { reject, create };
  using Names = std::vector<std::string>;

  Cluster(env::Loop& loop, ClusterOptions options);

  [[nodiscard]] const async::Scope& get_scope() const { return scope_; }
  [[nodiscard]] const ClusterOptions& get_options() const { return options_; }
  [[nodiscard]] Connection::RequestOptions get_request_options() const { return {options_.request_timeout}; }
  [[nodiscard]] const std::map<NodeId, env::Address>& get_brokers() const { return brokers_; }
  [[nodiscard]] NodeId get_controller() const { return controller_; }
  [[nodiscard]] const std::string& get_id() const { return id_; }
  [[nodiscard]] const std::map<std::string, Topic, std::less<>>& get_topics() const { return topics_; }
  // Holds an error once a broker has reported a cluster id that differs from the initial id. Every call then fails.
  [[nodiscard]] const Result<>& get_status() const { return status_; }
  // Returns null if the partition is not in the metadata.
  [[nodiscard]] const Partition* find_partition(const TopicPartition& topic_partition) const;
  // Returns true if the metadata has lacked a loaded topic for longer than the propagation of a new topic takes.
  [[nodiscard]] bool is_topic_deleted(std::string_view name) const;

  // Loads the metadata of the brokers and of `names`, which refresh_metadata() then updates. Fails if a topic is
  // missing.
  Task<Result<>> load_metadata(Names names, MissingTopicPolicy missing_topic_policy = MissingTopicPolicy::reject);
  Task<Result<>> load_topic(const std::string& name,
                            MissingTopicPolicy missing_topic_policy = MissingTopicPolicy::reject) {
    return load_metadata({name}, missing_topic_policy);
  }
  Task<Result<>> load_brokers() { return load_metadata({}); }
  Task<Result<>> load_all_topics();
  // Requests metadata in the background, rotating through the brokers. Repeated calls back off.
  void refresh_metadata();
  // `job` is called after each response to refresh_metadata().
  void on_metadata(Job job) { on_metadata_ = std::move(job); }

  // Returns null if broker `node` is not in the metadata.
  [[nodiscard]] Connection* get_connection(NodeId node, ConnectionType connection_type = ConnectionType::control);
  [[nodiscard]] Connection& get_connection(const env::Address& address,
                                           ConnectionType connection_type = ConnectionType::control);

  // Returns an unshared connection, which must not outlive this object.
  [[nodiscard]] std::shared_ptr<Connection> make_connection(const env::Address& address);

  template <class Request>
  Task<ResponseResult<Request>> send_request(NodeId node, Request request, Connection::RequestOptions request_options) {
    if (!status_) co_return make_error(status_.error());
    Connection* target_connection = get_connection(node);
    if (!target_connection) co_return make_error(ErrorCode::broker_not_available, "broker {} is down", node);
    co_return co_await target_connection->send_request(std::move(request), request_options);
  }

  // Sends `request` to one broker, and to the next broker whenever an attempt fails or is slow. `on_complete` receives
  // the first response.
  template <class Request>
  void send_to_any(Request request, std::type_identity_t<Callback<ResponseResult<Request>>> on_complete) {
    auto shared_callback = std::make_shared<Callback<ResponseResult<Request>>>(std::move(on_complete));
    send_hedged_request(
        [this, request = std::move(request), shared_callback](Connection& target_connection,
                                                              Callback<Result<>> on_attempt_complete) {
          target_connection.submit_request(request, get_request_options(),
                                           [shared_callback, on_attempt_complete = std::move(on_attempt_complete)](
                                               ResponseResult<Request> response) mutable {
                                             if (!response)
                                               return on_attempt_complete(make_error(std::move(response.error())));
                                             on_attempt_complete({});
                                             if (auto pending_callback = std::exchange(*shared_callback, nullptr))
                                               pending_callback(std::move(response));
                                           });
        },
        [shared_callback](Error cause) { std::exchange(*shared_callback, nullptr)(make_error(std::move(cause))); });
  }

  template <class Request>
  Task<ResponseResult<Request>> call_any_broker(Request request) {
    co_return co_await await_callback<ResponseResult<Request>>([&](Callback<ResponseResult<Request>> on_complete) {
      send_to_any(std::move(request), std::move(on_complete));
    });
  }

  // Sends `request` to all brokers concurrently. Responses are in the order of get_brokers().
  template <class Request>
  Task<std::vector<ResponseResult<Request>>> call_all_brokers(const Request& request,
                                                              Connection::RequestOptions request_options) {
    std::vector<Task<ResponseResult<Request>>> calls;
    calls.reserve(brokers_.size());
    for (const auto& [node, address] : brokers_) calls.push_back(send_request(node, request, request_options));
    return async::gather_results(scope_.get_loop(), std::move(calls));
  }

  [[nodiscard]] static protocol::MetadataRequest make_metadata_request(
      const Names& names, MissingTopicPolicy missing_topic_policy = MissingTopicPolicy::reject);

 private:
  using Attempt = std::move_only_function<void(Connection&, Callback<Result<>>)>;
  struct HedgedRequest;

  void send_hedged_request(Attempt attempt, Callback<Error> on_all_failed);
  void start_next_attempt(const std::shared_ptr<HedgedRequest>& hedged_request);
  [[nodiscard]] std::vector<env::Address> get_candidate_addresses();
  Task<ResponseResult<protocol::MetadataRequest>> request_metadata(protocol::MetadataRequest request);
  Task<Result<>> fetch_metadata(protocol::MetadataRequest request);
  Task<> run_refresh_loop();
  [[nodiscard]] Result<> check_cluster_id(const protocol::OptionalString& reported_id);
  void apply_metadata(protocol::MetadataResponse response);

  async::Scope scope_;
  ClusterOptions options_;
  bool has_received_metadata_ = false;
  bool is_rebootstrapping_ = false;  // While true, only the bootstrap addresses are candidates.
  std::string id_;
  Result<> status_;
  NodeId controller_;
  std::map<NodeId, env::Address> brokers_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::set<std::string> tracked_topics_;
  MissingTopicPolicy missing_topic_policy_ = MissingTopicPolicy::reject;
  Job on_metadata_;
  bool is_refreshing_ = false;
  bool is_refresh_requested_ = false;
  Instant last_refresh_time_;
  async::Backoff refresh_backoff_;
  std::optional<env::Address> preferred_address_;  // The last broker to respond, which is tried first.
  std::size_t rotation_index_ = 0;
  std::map<std::pair<env::Address, ConnectionType>, std::shared_ptr<Connection>> connections_;
};

// The deadline and backoff for the retries of one call.
class RetryState {
 public:
  explicit RetryState(const Cluster& cluster) : RetryState(cluster, cluster.get_options().request_timeout) {}
  RetryState(const Cluster& cluster, Duration timeout)
      : scope_(cluster.get_scope()), deadline_(scope_.now() + timeout) {}

  [[nodiscard]] bool should_stop() const { return scope_.now() >= deadline_; }
  [[nodiscard]] bool should_stop(ErrorCode code) const { return !is_transient(code) || should_stop(); }
  [[nodiscard]] auto wait_for_backoff() { return scope_.sleep(backoff_.get_next_delay()); }
  // The timeout starts short, to detect a failed broker quickly, and doubles with each attempt, to allow for a slow
  // broker.
  [[nodiscard]] Connection::RequestOptions next_request_options() {
    return {timeout_ = std::min<Duration>(2 * timeout_, 16s)};
  }

 private:
  const async::Scope& scope_;
  Instant deadline_;
  async::Backoff backoff_;
  Duration timeout_ = 500ms;
};

}  // namespace mq::client
