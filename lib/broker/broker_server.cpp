#include "broker/broker_server.h"

#include <ranges>

#include "async/await.h"
#include "async/wait_until.h"
#include "base/log.h"
#include "base/text.h"
#include "broker/connection_manager.h"
#include "broker/coordination/coordinators.h"
#include "broker/monitoring/metrics.h"
#include "broker/schema/record_validator.h"
#include "broker/schema/schema_registry.h"
#include "metadata/retention_configs.h"

namespace mq::broker {
namespace {

constexpr Duration controlled_shutdown_timeout = 3s;
constexpr Duration final_checkpoint_timeout = 200ms;
constexpr Duration health_check_interval = 1s;
// A wait is logged at its second health check, and then once per this many checks.
constexpr int checks_per_wait_message = 30;

}  // namespace

BrokerServer::BrokerServer(Config config, BrokerEnvironment environment, Events events)
    : state_{.config = std::move(config)},
      environment_(std::move(environment)),
      events_(std::move(events)),
      incarnation_(environment_.control_loop.get_clock().generate_uuid()),
      replicas_(make_replica_dependencies()),
      peers_(state_.config, environment_.control_loop, incarnation_),
      log_(state_.config, environment_, peers_,
           {.on_change = [this] { on_metadata_change(); },
            .on_failure = [this](Error error) { fail_with_error(std::move(error)); }}),
      controller_(environment_.control_loop, peers_, log_),
      clock_monitor_(state_.config.self, environment_.control_loop, peers_, log_, state_.clock_skew,
                     [this] { on_metadata_change(); }),
      lifecycle_(state_.config, environment_.control_loop, peers_, log_, replicas_, clock_monitor_,
                 state_.quorum_contact),
      coordinators_(std::make_unique<Coordinators>(state_, environment_, counters_, replicas_, controller_, peers_,
                                                   incarnation_)),
      schema_registry_(std::make_unique<SchemaRegistry>(
          SchemaRegistry::Dependencies{state_, environment_, counters_, replicas_, controller_, peers_})),
      record_validator_(std::make_unique<RecordValidator>(state_, environment_.pool, *schema_registry_)) {
  const HandlerDependencies handler_dependencies{replicas_,
                                                 controller_,
                                                 coordinators_->groups,
                                                 coordinators_->transactions,
                                                 coordinators_->add_partitions_manager,
                                                 coordinators_->marker_channel,
                                                 coordinators_->shares,
                                                 coordinators_->share_channel,
                                                 coordinators_->share_partitions,
                                                 fetch_resources_,
                                                 faults_,
                                                 *record_validator_,
                                                 counters_,
                                                 environment_};
  connections_ = std::make_unique<ConnectionManager>(
      ConnectionManager::Dependencies{state_, environment_, authentication_, peers_, replicas_, handler_dependencies});
}

BrokerServer::~BrokerServer() = default;

replication::ReplicaManager::Dependencies BrokerServer::make_replica_dependencies() {
  return {
      .self = state_.config.self,
      .directory = state_.config.directory,
      .static_configs = state_.config.static_configs,
      // Connections get half of the descriptor limit, and an eighth is for open files outside the cache.
      .max_open_files = state_.config.descriptor_limit * 3 / 8,
      .disk = environment_.disk,
      .pool = environment_.pool,
      .loops = environment_.network,
      .clock_skew = state_.clock_skew,
      .route_to = [this](NodeId leader) { return peers_.make_route(leader, PeerHello::LinkType::replication); },
      .propose_isr_change =
          [this](controller::IsrChange change) {
            environment_.control_loop.post(
                [this, proposal = std::move(change)] { lifecycle_.propose_isr_change(proposal); });
          },
      .on_status_change = [this] { environment_.control_loop.post([this] { lifecycle_.send_status(); }); },
      .has_quorum_contact = [this] { return state_.quorum_contact.is_valid(environment_.control_loop.now()); },
  };
}

Result<> BrokerServer::start_broker() {
  MQ_TRY(load_meta_properties());
  const replication::WatermarkFile watermark_file = MQ_TRY(replicas_.load_watermarks());
  stored_generation_ = watermark_file.generation;
  has_lost_write_ahead_log_ = meta_properties_.format == MetaProperties::current_format &&
                              watermark_file.has_lost_write_ahead_log(environment_.disk, state_.config.directory);
  if (has_lost_write_ahead_log_) {
    log::warn("{} is missing after a crash, so this broker's replicas may have lost records",
              quote(storage::get_write_ahead_marker_path(state_.config.directory)));
  }
  MQ_TRY(log_.open(meta_properties_.cluster, watermark_file.metadata_index));
  clock_monitor_.check_downtime(watermark_file.write_time);
  clock_monitor_.update_skew();
  health_timer_->set_deadline(environment_.control_loop.now() + health_check_interval, [this] { check_health(); });
  register_watermarks_handler(*this);
  peers_.on_connected = [this](NodeId node) {
    clock_monitor_.poll_clock(node);
    faults_.send_faults(node);
    lifecycle_.send_status();
  };
  for (const auto& [node, address] : state_.config.peers) peers_.add_peer(node, address);

  using RecoveryResult = Result<std::vector<metadata::PartitionId>>;
  replicas_.recover_logs(
      meta_properties_.has_unsynced_data, has_lost_write_ahead_log_,
      environment_.control_loop.bind_callback<RecoveryResult>([this](RecoveryResult recovery_result) {
        if (is_stopping_) return void(lost_replicas_.emplace());
        if (!recovery_result) return fail_with_error(recovery_result.error());
        lost_replicas_ = std::move(*recovery_result);
        on_metadata_change();
      }));
  return {};
}

Result<> BrokerServer::load_meta_properties() {
  env::Disk& disk = environment_.disk;
  const auto stored_properties = MQ_TRY(MetaProperties::read(disk, state_.config.directory));
  if (!stored_properties) {
    meta_properties_ = {.node = state_.config.self, .directory = environment_.control_loop.get_clock().generate_uuid()};
    MQ_TRY(disk.make_directory(state_.config.directory));
    return disk.sync_directory(env::get_parent_path(state_.config.directory));
  }
  meta_properties_ = *stored_properties;
  if (meta_properties_.node != state_.config.self) {
    return make_error(ErrorCode::bad_input, "{} belongs to node {}, not to node {}", quote(state_.config.directory),
                      meta_properties_.node, state_.config.self);
  }
  const env::Path fence_path = get_fence_path(state_.config.directory);
  if (const auto reason = disk.read_file(fence_path)) {
    return make_error(ErrorCode::bad_input, "{}. If the cause has been removed in another way, delete {}",
                      trim_whitespace(*reason), quote(fence_path));
  }
  const auto metadata_log = disk.open(state_.config.directory + "/metadata/log", env::OpenMode::read);
  if (get_error_code(metadata_log) == ErrorCode::not_found && meta_properties_.cluster.is_valid() &&
      state_.config.peers.size() == 1) {
    return make_error(
        ErrorCode::bad_input,
        "{} has lost its metadata log: name the other brokers with --peers or, if there are none, rebuild it "
        "from the partition directories with `mq broker --recover-quorum`",
        quote(state_.config.directory));
  }
  // A killed process may have renamed the file without syncing the directory.
  return disk.sync_directory(state_.config.directory);
}

Result<> BrokerServer::create_write_ahead_directory() {
  const env::Path marker_path = storage::get_write_ahead_marker_path(state_.config.directory);
  MQ_TRY(environment_.disk.make_directory(env::get_parent_path(marker_path)));
  MQ_TRY(environment_.disk.open(marker_path, env::OpenMode::write));
  MQ_TRY(environment_.disk.sync_directory(env::get_parent_path(marker_path)));
  return environment_.disk.sync_directory(state_.config.directory);
}

Result<> BrokerServer::upgrade_data_format() {
  if (meta_properties_.format == MetaProperties::current_format) return {};
  MetaProperties upgraded_properties = meta_properties_;
  upgraded_properties.format = MetaProperties::current_format;
  const auto result = create_write_ahead_directory().and_then(
      [&] { return upgraded_properties.write(environment_.disk, state_.config.directory); });
  if (result) meta_properties_ = upgraded_properties;
  if (get_error_code(result) != ErrorCode::disk_full) return result;
  // The broker has to start on a full disk, so that topics can be deleted.
  log::warn("{}; the write-ahead log is disabled until the next start", result.error().message);
  return replicas_.disable_write_ahead_log();
}

void BrokerServer::on_metadata_change() {
  state_.controller_id = log_.get_quorum().get_leader().value_or(NodeId{});
  if (!state_.clock_skew.get_offset()) clock_monitor_.update_skew();
  // Brokers of an earlier release do not report their clocks, so the wait for the clock comparison ends at the first
  // health check.
  if (!is_joining_ && !is_stopping_ && lost_replicas_ && log_.get_quorum().is_bootstrapped() &&
      (waiting_check_count_ > 0 || clock_monitor_.has_compared_clocks())) {
    is_joining_ = true;
    if (auto join_result = register_broker(); !join_result) return fail_with_error(std::move(join_result.error()));
  }
  lifecycle_.on_metadata_change();
  if (log_.get_index() == applied_index_ || is_applying_) return;

  for (const auto& [node, broker] : log_.get_image().get_brokers()) peers_.add_peer(node, broker.address);
  for (const NodeId node : log_.get_image().get_removed_brokers()) peers_.stop_reconnecting(node);
  // A removed node votes until the other nodes tell it to stop, but no longer applies images, so it cannot serve.
  if (log_.get_image().get_removed_brokers().contains(get_self())) return void(state_.is_removed = true);
  // Until the registration is applied, the metadata about this node refers to an earlier process.
  if (lifecycle_.find_registration()) return apply_newest_image();
  if (state_.has_begun_serving)
    fail_with_error({ErrorCode::bad_input, fmt::format("another process has registered as node {}", get_self())});
}

Result<> BrokerServer::register_broker() {
  const Uuid cluster = *log_.get_quorum().get_cluster_id();
  if (meta_properties_.cluster.is_valid() && meta_properties_.cluster != cluster) {
    return make_error(ErrorCode::bad_input, "{} belongs to cluster {}, and its peers to {}: check --peers",
                      quote(state_.config.directory), meta_properties_.cluster.to_string(), cluster.to_string());
  }
  state_.cluster_id = cluster;
  MQ_TRY(upgrade_data_format());
  if (const auto result = has_lost_write_ahead_log_ ? Result<>{} : create_write_ahead_directory();
      get_error_code(result) != ErrorCode::disk_full) {
    MQ_TRY(result);
  }
  const bool has_lost_unsynced_data = meta_properties_.has_unsynced_data || has_lost_write_ahead_log_;
  if (!meta_properties_.cluster.is_valid() ||
      (!meta_properties_.has_unsynced_data && !state_.get_static_config().get<"log.sync">())) {
    meta_properties_.cluster = cluster;
    meta_properties_.has_unsynced_data = !state_.get_static_config().get<"log.sync">();
    MQ_TRY(meta_properties_.write(environment_.disk, state_.config.directory));
  }

  metadata::Broker broker{.id = get_self(), .incarnation = incarnation_, .directory = meta_properties_.directory};
  broker.address = state_.config.advertised;
  broker.generation = stored_generation_;
  broker.serves_schema_registry = metadata::is_schema_registry_enabled(state_.get_static_config());
  broker.retention_configs = metadata::list_retention_configs(state_.config.static_configs);
  for (const ListenerConfig& listener : state_.config.listeners) {
    if (listener.name.empty()) continue;
    if (!broker.endpoints) broker.endpoints.emplace();
    broker.endpoints->push_back({listener.name, listener.advertised});
  }
  if (const std::string_view rack = state_.get_static_config().get<"broker.rack">(); !rack.empty()) broker.rack = rack;
  lifecycle_.join_cluster({std::move(broker), has_lost_unsynced_data, *lost_replicas_});
  return {};
}

void BrokerServer::apply_newest_image() {
  is_applying_ = true;
  peers_.set_broker_epoch(lifecycle_.find_registration()->epoch);
  const std::set<Uuid>& recorded_deletions = log_.get_deleted_topics();
  std::set<Uuid> deleted_topics;
  if (applied_index_ == 0) deleted_topics = recorded_deletions;
  const metadata::ImagePtr served_image = get_image();
  for (const metadata::Topic* topic : log_.get_image().get_topics_removed_since(*served_image)) {
    if (recorded_deletions.contains(topic->id)) deleted_topics.insert(topic->id);
  }
  environment_.pool.post([this, image = std::make_shared<const metadata::Image>(log_.get_image()),
                          index = log_.get_index(), deleted_topics = std::move(deleted_topics)] {
    // The image is published last, so that a client that the image directs to this broker finds the partition ready.
    if (const auto apply_result = replicas_.apply_image(image, index, deleted_topics); !apply_result) {
      return environment_.control_loop.post([this, error = apply_result.error()] { fail_with_error(error); });
    }
    coordinators_->apply_image(image);
    environment_.pool.continue_with([this, image, index] {
      state_.image.set_image(image);
      environment_.control_loop.post([this, index] { on_applied(index); });
    });
  });
}

void BrokerServer::on_applied(quorum::Index index) {
  is_applying_ = false;
  applied_index_ = index;
  lifecycle_.on_applied(index);
  if (!state_.has_begun_serving && !is_stopping_) {
    if (auto serving_result = begin_serving(); !serving_result)
      return fail_with_error(std::move(serving_result.error()));
  }
  on_metadata_change();
}

Result<> BrokerServer::begin_serving() {
  const auto security_image = get_image()->get_security_image();
  if (!state_.config.security.is_enabled && !state_.config.security.may_be_disabled &&
      !(security_image->acls.empty() && security_image->users.empty())) {
    return make_error(
        ErrorCode::bad_input,
        "this cluster has users or ACLs, which are not enforced without authentication: give the broker its "
        "security.protocol again, or accept that with --insecure");
  }
  // The controller has recorded the crash, so its evidence is no longer needed.
  if (has_lost_write_ahead_log_) std::ignore = create_write_ahead_directory();
  if (meta_properties_.has_unsynced_data && state_.get_static_config().get<"log.sync">()) {
    meta_properties_.has_unsynced_data = false;
    MQ_TRY(meta_properties_.write(environment_.disk, state_.config.directory));
  }
  state_.has_begun_serving = true;
  controller_.prefetch_producer_ids();
  spawn(become_ready());
  return {};
}

void BrokerServer::check_health() {
  if (is_stopping_) return;
  health_timer_->set_deadline(environment_.control_loop.now() + health_check_interval, [this] { check_health(); });
  clock_monitor_.poll_voters();
  // If the data directory has been removed, writes to its open files would be lost at the next start.
  for (const char* name : {"meta.properties", "metadata/log"}) {
    const env::Path path = fmt::format("{}/{}", state_.config.directory, name);
    if (state_.has_begun_serving &&
        get_error_code(environment_.disk.open(path, env::OpenMode::read)) == ErrorCode::not_found) {
      return fail_with_error({ErrorCode::io_error, fmt::format("{} has been removed", quote(path))});
    }
  }
  const bool is_waiting = !state_.is_removed && (!is_ready_ || !log_.get_quorum().get_leader());
  waiting_check_count_ = is_waiting ? waiting_check_count_ + 1 : 0;
  if (waiting_check_count_ % checks_per_wait_message == 2) {
    log::warn("{}: {}", is_ready_ ? "there is no controller" : "waiting to start", describe_wait_reason());
  }
}

std::string BrokerServer::describe_wait_reason() const {
  if (!log_.get_quorum().is_bootstrapped() || !log_.get_quorum().get_leader())
    return log_.get_quorum().describe_wait_reason();
  if (!lost_replicas_) return "the partition logs are being recovered";
  if (!lifecycle_.find_registration())
    return fmt::format("controller {} has not registered this broker yet", state_.controller_id.load());
  if (!state_.has_begun_serving) return "the partitions are being opened";
  return "the other brokers have to register, and the partitions that this broker leads have to be in sync";
}

Task<> BrokerServer::become_ready() {
  co_await wait_until_stable();
  controller::Commands commands;
  for (const auto& [name, partitions] : state_.config.topics) {
    if (get_image()->find_topic(name)) continue;
    commands.commands.emplace_back(
        controller::CreateTopic{environment_.control_loop.get_clock().generate_uuid(), name, partitions});
  }
  const std::vector<controller::CommandResult> results =
      co_await controller_.submit_commands(environment_.control_loop, std::move(commands), 60s);
  for (const controller::CommandResult& result : results) {
    if (result.error == ErrorCode::none || result.error == ErrorCode::topic_already_exists) continue;
    co_return fail_with_error({result.error, "cannot create the configured topics: " + result.message});
  }
  co_await wait_until_stable();
  if (events_.prepare && !is_stopping_) {
    const Result<> prepare_result = co_await async::wait_for<Result<>>(
        environment_.control_loop, [this](Callback<Result<>> on_complete) { events_.prepare(std::move(on_complete)); });
    if (!prepare_result && !is_stopping_) co_return fail_with_error(prepare_result.error());
  }
  is_ready_ = !is_stopping_;
  if (!is_stopping_) events_.on_ready();
}

Task<> BrokerServer::wait_until_stable() {
  // Peers that are also starting may still move leaderships. An unresponsive peer is fenced within this timeout.
  const Instant peer_deadline =
      environment_.control_loop.now() + 2 * state_.get_static_config().get<"broker.session.timeout.ms">();
  co_await async::wait_until(environment_.control_loop, async::Backoff(200us, 100ms, 1.125), [&] {
    return is_stopping_ || is_stable(environment_.control_loop.now() < peer_deadline);
  });
}

bool BrokerServer::is_stable(bool wait_for_peers) {
  const metadata::ImagePtr image = get_image();
  for (const auto& [node, address] : state_.config.peers) {
    const metadata::Broker* broker = image->find_broker(node);
    if (image->get_removed_brokers().contains(node)) continue;
    // While brokers are being added, a configured peer may not have been started yet.
    if (!broker && !wait_for_peers && !peers_.is_connected(node)) continue;
    if (!broker) return false;
    const bool is_current = peers_.is_process_down(node)
                                ? !broker->is_alive()
                                : broker->is_alive() && broker->incarnation == peers_.get_incarnation(node);
    if (!is_current && (wait_for_peers || node == get_self())) return false;
  }
  for (const metadata::Topic* topic : image->get_topics()) {
    for (std::int32_t index = 0; index < topic->size(); ++index) {
      const metadata::Partition& partition = *topic->partitions[index];
      const auto can_serve = [&](NodeId node) { return image->can_serve(node, {topic->id, index}); };
      if (partition.leader != get_self() || std::ranges::count_if(partition.replicas, can_serve) < partition.min_isr) {
        continue;
      }
      const auto replica = replicas_.find({topic->id, index});
      if (!replica || !replica->get_offsets().is_high_watermark_current ||
          (partition.is_below_min_isr() && wait_for_peers))
        return false;
    }
  }
  return true;
}

void BrokerServer::serve_connection(std::size_t loop_index, std::unique_ptr<env::Socket> socket,
                                    std::uint64_t connection_number, std::size_t listener_index) {
  connections_->add_connection(loop_index, std::move(socket), connection_number,
                               state_.config.listeners[listener_index]);
}

void BrokerServer::set_isolated(bool is_isolated) {
  peers_.set_isolated(is_isolated);
  for (std::size_t index = 0; is_isolated && index < environment_.network.size(); ++index)
    environment_.network[index]->post([this, index] { connections_->close_peer_connections(index); });
}

std::int64_t BrokerServer::get_connection_count() const { return connections_->get_count(); }

void BrokerServer::stop(Callback<Result<>> on_complete) {
  if (std::exchange(is_stopping_, true)) return;
  is_ready_ = false;
  spawn(shut_down(), std::move(on_complete));
}

bool BrokerServer::can_reach_quorum() const {
  const std::vector<NodeId> voters = log_.get_quorum().get_voters();
  return 2 * std::ranges::count_if(voters, [this](NodeId node) { return peers_.is_connected(node); }) >
         std::ssize(voters);
}

Task<Result<>> BrokerServer::shut_down() {
  env::Loop& loop = environment_.control_loop;
  const Instant deadline = loop.now() + controlled_shutdown_timeout;
  if (lifecycle_.find_registration() && log_.get_image().get_brokers().size() > 1) {
    const auto has_shutdown_response = std::make_shared<bool>(false);
    const metadata::BrokerEpoch epoch = lifecycle_.find_registration()->epoch;
    // Once the controller has recorded the final generation, any copy that was made before this stop is recognized as
    // old.
    const auto is_stored = std::make_shared<std::atomic<bool>>(false);
    replicas_.checkpoint_watermarks([is_stored] { *is_stored = true; });
    const Instant checkpoint_deadline = loop.now() + final_checkpoint_timeout;
    co_await async::wait_until(loop, 200us, [&] { return is_stored->load(); }, checkpoint_deadline);
    const controller::Commands shutdown_command{
        {controller::ControlledShutdown{get_self(), epoch, replicas_.get_status().generation}}};
    spawn(controller_.submit_commands(loop, shutdown_command, controlled_shutdown_timeout),
          [has_shutdown_response](const auto&) { *has_shutdown_response = true; });
    co_await async::wait_until(loop, 1ms, [&] { return *has_shutdown_response || !can_reach_quorum(); });
    log_.transfer_leadership();
    const Instant transfer_deadline = std::min(deadline, loop.now() + 100ms);
    co_await async::wait_until(
        loop, 1ms, [this] { return log_.get_quorum().get_leader() != get_self(); }, transfer_deadline);
  }

  replicas_.interrupt_recovery();
  co_await async::wait_until(loop, 1ms, [this] { return lost_replicas_.has_value(); });
  Result<> close_result = co_await async::wait_for<Result<>>(
      loop, [&](Callback<Result<>> on_complete) { replicas_.close(std::move(on_complete)); });
  // Before the broker has served, the flag may record a crash that the controller does not know of.
  if (close_result && state_.has_begun_serving && meta_properties_.has_unsynced_data) {
    meta_properties_.has_unsynced_data = false;
    close_result = meta_properties_.write(environment_.disk, state_.config.directory);
  }
  co_return close_result;
}

void BrokerServer::fail_with_error(Error error) {
  // Without the peer that has proved the divergence, a restart would serve the wrong history again.
  if (error.code == ErrorCode::diverged && events_.on_failure) {
    const auto write_result =
        environment_.disk.replace_file(get_fence_path(state_.config.directory), error.message + '\n');
    if (!write_result) log::error("{}", write_result.error().message);
    error.code = ErrorCode::bad_input;
  }
  if (auto on_failed = std::exchange(events_.on_failure, nullptr)) on_failed(std::move(error));
}

}  // namespace mq::broker
