#include "client/cluster.h"

#include "base/text.h"

namespace mq::client {
namespace {

constexpr Duration hedge_delay = 50ms;
constexpr Duration max_refresh_backoff = 50ms;
constexpr ErrorCode rebootstrap_required{129};

}  // namespace

struct Cluster::HedgedRequest {
  Attempt attempt;
  Callback<Error> on_all_failed;
  std::vector<env::Address> addresses;
  std::size_t started_count = 0;
  std::size_t failed_count = 0;
  bool has_succeeded = false;
};

Cluster::Cluster(env::Loop& loop, ClusterOptions options) : scope_(loop), options_(std::move(options)) {
  MQ_CHECK(!options_.bootstrap.empty());
}

const Cluster::Partition* Cluster::find_partition(const TopicPartition& topic_partition) const {
  const auto topic = topics_.find(topic_partition.topic);
  if (topic == topics_.end() || topic_partition.partition < 0 ||
      topic_partition.partition >= std::ssize(topic->second.partitions))
    return nullptr;
  return &topic->second.partitions[topic_partition.partition];
}

Connection* Cluster::get_connection(NodeId node, ConnectionType connection_type) {
  const auto broker = brokers_.find(node);
  return broker == brokers_.end() ? nullptr : &get_connection(broker->second, connection_type);
}

Connection& Cluster::get_connection(const env::Address& address, ConnectionType connection_type) {
  auto& connection = connections_[{address, connection_type}];
  if (!connection && connection_type == ConnectionType::data) {
    // Reusing the metadata connection saves a short command a second handshake.
    const auto control_entry = connections_.find({address, ConnectionType::control});
    if (control_entry != connections_.end() && control_entry->second->get_pending_count() == 0) {
      connection = std::move(connections_.extract(control_entry).mapped());
    }
  }
  if (!connection) connection = make_connection(address);
  return *connection;
}

std::shared_ptr<Connection> Cluster::make_connection(const env::Address& address) {
  return std::make_shared<Connection>(scope_.get_loop(), address, options_.client_id, options_.security_config,
                                      std::bind_front(&Cluster::check_cluster_id, this),
                                      !std::ranges::contains(options_.bootstrap, address));
}

std::vector<env::Address> Cluster::get_candidate_addresses() {
  std::vector<env::Address> addresses;
  addresses.reserve(brokers_.size());
  if (!is_rebootstrapping_) {
    for (const auto& [node, address] : brokers_) addresses.push_back(address);
  }
  if (!addresses.empty()) std::ranges::rotate(addresses, addresses.begin() + rotation_index_ % addresses.size());
  for (const env::Address& address : options_.bootstrap) {
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  }

  const auto get_response_wait_time = [&](const env::Address& address, ConnectionType connection_type) {
    const auto entry = connections_.find({address, connection_type});
    return entry == connections_.end() ? Duration{} : entry->second->get_response_wait_time();
  };
  // Brokers with an overdue response sort last. The order is otherwise stable.
  std::multimap<std::tuple<bool, bool, bool>, env::Address> ranked_addresses;
  for (const env::Address& address : addresses) {
    ranked_addresses.emplace(
        std::tuple(get_response_wait_time(address, ConnectionType::control) >= hedge_delay,
                   get_response_wait_time(address, ConnectionType::data) >= metadata_refresh_threshold,
                   address != preferred_address_),
        address);
  }
  addresses.clear();
  for (auto& [rank, address] : ranked_addresses) addresses.push_back(std::move(address));
  return addresses;
}

void Cluster::send_hedged_request(Attempt attempt, Callback<Error> on_all_failed) {
  if (!status_)
    return scope_.post([this, on_all_failed = std::move(on_all_failed)]() mutable { on_all_failed(status_.error()); });
  start_next_attempt(std::make_shared<HedgedRequest>(
      HedgedRequest{std::move(attempt), std::move(on_all_failed), get_candidate_addresses()}));
}

void Cluster::start_next_attempt(const std::shared_ptr<HedgedRequest>& hedged_request) {
  if (hedged_request->has_succeeded || hedged_request->started_count == hedged_request->addresses.size()) return;
  const std::size_t index = hedged_request->started_count++;
  hedged_request->attempt(get_connection(hedged_request->addresses[index]),
                          [this, hedged_request, index](Result<> result) {
                            if (hedged_request->has_succeeded) return;
                            if (result) {
                              hedged_request->has_succeeded = true;
                              preferred_address_ = hedged_request->addresses[index];
                            } else if (++hedged_request->failed_count == hedged_request->addresses.size()) {
                              hedged_request->on_all_failed(std::move(result.error()));
                            } else {
                              start_next_attempt(hedged_request);
                            }
                          });
  if (hedged_request->started_count == hedged_request->addresses.size()) return;
  scope_.post_after(hedge_delay, [this, hedged_request, index] {
    if (hedged_request->started_count == index + 1) start_next_attempt(hedged_request);
  });
}

protocol::MetadataRequest Cluster::make_metadata_request(const Names& names, MissingTopicPolicy missing_topic_policy) {
  protocol::MetadataRequest request{.allow_auto_create = missing_topic_policy == MissingTopicPolicy::create};
  request.topics.emplace();
  for (const std::string& name : names) request.topics->push_back({.name = name});
  return request;
}

// REBOOTSTRAP_REQUIRED (KIP-1102) means that the known brokers are obsolete, even though they respond.
Task<ResponseResult<protocol::MetadataRequest>> Cluster::request_metadata(protocol::MetadataRequest request) {
  MQ_AWAIT(response, call_any_broker(std::move(request)));
  is_rebootstrapping_ = response->error == rebootstrap_required;
  if (is_rebootstrapping_) {
    preferred_address_.reset();
    // A new connection resolves the name again.
    for (const env::Address& address : options_.bootstrap)
      get_connection(address).abort_connection("the broker returned REBOOTSTRAP_REQUIRED");
    co_return make_error(ErrorCode::broker_not_available, "{}", get_error_name(rebootstrap_required));
  }
  if (response->brokers.empty()) co_return make_error(ErrorCode::broker_not_available, "no broker is ready");
  co_return response;
}

Task<Result<>> Cluster::fetch_metadata(protocol::MetadataRequest request) {
  for (RetryState retry(*this, has_received_metadata_ ? options_.request_timeout : options_.bootstrap_timeout);;) {
    auto response = co_await request_metadata(request);
    if (response) {
      apply_metadata(std::move(*response));
    }
    if (response || !status_) co_return status_;
    if (response.error().code == ErrorCode::sasl_authentication_failed) co_return make_error(response.error());
    if (retry.should_stop(response.error().code)) {
      co_return make_error(response.error().code, "{}; start a broker with 'mq broker', or name one with -b HOST:PORT",
                           response.error().message);
    }
    co_await retry.wait_for_backoff();
  }
}

bool Cluster::is_topic_deleted(std::string_view name) const {
  constexpr Duration propagation_timeout = 2s;
  const auto entry = topics_.find(name);
  return entry != topics_.end() && entry->second.error == ErrorCode::unknown_topic_or_partition &&
         scope_.now() - entry->second.error_time > propagation_timeout;
}

Task<Result<>> Cluster::load_metadata(Names names, MissingTopicPolicy missing_topic_policy) {
  for (const std::string& name : names) {
    if (auto check_result = check_topic_name(name); !check_result) co_return check_result;
  }
  if (missing_topic_policy == MissingTopicPolicy::create) missing_topic_policy_ = missing_topic_policy;
  const protocol::MetadataRequest request = make_metadata_request(names, missing_topic_policy);
  // Kafka reports UNKNOWN_TOPIC_OR_PARTITION during auto-creation, and also when auto-creation is disabled.
  const RetryState creation_retry(*this, missing_topic_policy == MissingTopicPolicy::create ? 4s : 0s);
  for (RetryState retry(*this);;) {
    MQ_AWAIT(fetch_result, fetch_metadata(request));
    const auto unavailable_topic = std::ranges::find_if(names, [&](const std::string& name) {
      return topics_[name].error != ErrorCode::none || topics_[name].partitions.empty();
    });
    if (unavailable_topic == names.end()) break;
    ErrorCode code = topics_[*unavailable_topic].error;
    if (code == ErrorCode::none) code = ErrorCode::leader_not_available;
    if (code == ErrorCode::unknown_topic_or_partition && creation_retry.should_stop())
      co_return make_unknown_topic_error(*unavailable_topic);
    if (retry.should_stop(code))
      co_return make_action_error("use topic " + quote(*unavailable_topic), make_broker_error(code));
    co_await retry.wait_for_backoff();
  }
  tracked_topics_.insert(names.begin(), names.end());
  co_return Result<>();
}

Task<Result<>> Cluster::load_all_topics() {
  const protocol::MetadataRequest request{.allow_auto_create = false};
  MQ_AWAIT(fetch_result, fetch_metadata(request));
  std::erase_if(topics_, [](const auto& entry) { return entry.second.partitions.empty(); });
  for (const auto& [name, topic] : topics_) tracked_topics_.insert(name);
  co_return Result<>();
}

void Cluster::refresh_metadata() {
  is_refresh_requested_ = true;
  if (!std::exchange(is_refreshing_, true)) spawn(run_refresh_loop());
}

Task<> Cluster::run_refresh_loop() {
  if (scope_.now() - last_refresh_time_ > metadata_refresh_threshold) refresh_backoff_.reset();
  while (std::exchange(is_refresh_requested_, false)) {
    // Rotate brokers, because a broker that is partitioned from the cluster responds quickly with stale metadata.
    preferred_address_.reset();
    ++rotation_index_;
    const protocol::MetadataRequest request =
        make_metadata_request({tracked_topics_.begin(), tracked_topics_.end()}, missing_topic_policy_);
    auto response = co_await request_metadata(request);
    const bool has_metadata = response.has_value();
    if (has_metadata) apply_metadata(std::move(*response));
    if ((has_metadata || !status_) && on_metadata_) on_metadata_();
    co_await scope_.sleep(std::min(refresh_backoff_.get_next_delay(), max_refresh_backoff));
  }
  last_refresh_time_ = scope_.now();
  is_refreshing_ = false;
}

Result<> Cluster::check_cluster_id(const protocol::OptionalString& reported_id) {
  const std::string cluster_id = reported_id.value_or("");
  if (id_.empty()) id_ = cluster_id;
  if (status_ && !cluster_id.empty() && cluster_id != id_) {
    status_ = make_error(ErrorCode::inconsistent_cluster_id,
                         "the cluster id has changed from {} to {}: a broker was started on an empty directory and "
                         "bootstrapped a new cluster, or the broker addresses belong to different clusters",
                         quote(id_), quote(cluster_id));
  }
  return status_;
}

void Cluster::apply_metadata(protocol::MetadataResponse response) {
  has_received_metadata_ = true;
  if (!check_cluster_id(response.cluster_id)) return;
  controller_ = response.controller;
  brokers_.clear();
  for (auto& broker : response.brokers) {
    brokers_[broker.id] = {std::move(broker.host), static_cast<std::uint16_t>(broker.port)};
  }
  for (auto& topic_metadata : response.topics) {
    Topic& topic = topics_[topic_metadata.name.value_or("")];
    if (std::exchange(topic.error, topic_metadata.error) != topic_metadata.error) topic.error_time = scope_.now();
    if (topic_metadata.error != ErrorCode::none) continue;
    if (topic_metadata.id != topic.id) topic = {.id = topic_metadata.id};
    topic.internal = topic_metadata.is_internal;
    topic.partitions.resize(std::max(topic.partitions.size(), topic_metadata.partitions.size()));
    for (Partition& partition : topic_metadata.partitions) {
      if (partition.index < 0 || partition.index >= std::ssize(topic.partitions)) continue;
      Partition& cached_partition = topic.partitions[partition.index];
      if (partition.epoch >= cached_partition.epoch || !partition.epoch.is_valid())
        cached_partition = std::move(partition);
    }
  }
}

}  // namespace mq::client
