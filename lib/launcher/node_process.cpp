#include "launcher/node_process.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "broker/monitoring/monitor.h"
#include "broker/schema/registry_endpoint.h"
#include "env/system_loop.h"
#include "launcher/directory_lock.h"
#include "oauth/token_validator.h"
#include "protocol/messages/faults.h"

namespace mq::launcher {
namespace {

// Five group commits, three maintenance tasks, a metadata update and an uncached read can run at the same time.
constexpr std::size_t pool_thread_count = 10;

std::int64_t get_default_network_thread_count() {
  cpu_set_t cpu_set;
  return sched_getaffinity(0, sizeof cpu_set, &cpu_set) == 0 ? std::clamp(CPU_COUNT(&cpu_set) / 2, 1, 8) : 1;
}

// Runs a broker on operating system threads. The calling thread runs its control loop.
class BrokerRuntime {
 public:
  BrokerRuntime(NodePlan plan, const ReadyCallback& report_ready) : plan_(std::move(plan)) {
    const LayeredConfig configs{.static_broker = &plan_.config.static_configs};
    broker::BrokerEnvironment environment{
        plan_.is_ephemeral ? env::get_scratch_disk() : env::get_system_disk(), *control_loop_, {}, *pool_};
    network_loops_.resize(configs.get<"num.network.threads">().value_or(get_default_network_thread_count()));
    for (auto& loop : network_loops_) environment.network.push_back((loop = env::SystemLoop::make()).get());

    const auto on_ready = [this, report_ready] {
      log::info("ready on {}, with data in {}", plan_.config.advertised.to_string(), quote(plan_.config.directory));
      if (!plan_.reports_ready_early) report_ready();
    };
    broker::BrokerServer::Events events{on_ready, [this](Error error) { stop_with_result(make_error(error)); }};
    if (!plan_.declared_topics.empty())
      events.prepare = [this](Callback<Result<>> on_complete) { apply_declared_topics(std::move(on_complete)); };
    server_ = std::make_unique<broker::BrokerServer>(plan_.config, std::move(environment), std::move(events));
  }

  Result<> run_broker(const ReadyCallback& report_ready) {
    control_loop_->on_signals({SIGINT, SIGTERM, SIGHUP, get_isolate_signal(), get_reconnect_signal()},
                              [this](int signal_number) { handle_signal(signal_number); });
    std::vector<std::jthread> threads;
    result_ = server_->start_broker();
    if (result_) result_ = store_startup_state();
    if (result_) {
      accept_connections();
      for (const auto& loop : network_loops_) threads.emplace_back([&loop] { loop->run(); });
      if (plan_.certificate_reloader.has_watched_files())
        threads.emplace_back([this](const std::stop_token& token) { plan_.certificate_reloader.watch_files(token); });
      if (plan_.config.security.token_validator) plan_.config.security.token_validator->start_refreshing();
      if (plan_.reports_ready_early) report_ready();
      control_loop_->run();
    }
    server_->get_replicas().interrupt_recovery();
    for (const auto& loop : network_loops_) loop->stop();
    threads.clear();
    pool_.reset();
    return result_;
  }

 private:
  void handle_signal(int signal_number) {
    if (signal_number == get_isolate_signal() || signal_number == get_reconnect_signal())
      return set_isolated(signal_number == get_isolate_signal());
    if (plan_.is_ephemeral && getppid() != plan_.supervisor_pid) return stop_with_result({});
    server_->stop([this](Result<> result) { stop_with_result(std::move(result)); });
  }

  void set_isolated(bool is_isolated) {
    if (server_->get_peers().is_isolated() == is_isolated) return;
    log::warn("{} the other nodes by `mq node`", is_isolated ? "isolated from" : "reconnected to");
    server_->set_isolated(is_isolated);
    const env::Path path = get_isolation_marker_path(plan_.config.directory);
    const Result<> result =
        is_isolated ? env::get_scratch_disk().replace_file(path, "") : env::get_scratch_disk().remove(path);
    if (!result) log::error("{}", result.error().message);
  }

  // The thread is detached, so that a broker that is stopped meanwhile does not wait for the client's timeouts.
  void apply_declared_topics(Callback<Result<>> on_complete) {
    std::thread([this, on_complete = std::move(on_complete)]() mutable {
      const tools::ClientConfig config{.cluster = plan_.make_client_options(), .registry = {plan_.schema_registry_url}};
      const auto changes = tools::apply_manifest(config, plan_.declared_topics, client::ExecutionMode::apply);
      on_complete(changes ? Result<>() : make_error(changes.error()));
    }).detach();
  }

  Result<> store_startup_state() {
    const auto result =
        write_startup_state(server_->get_environment().disk, plan_.config.directory, plan_.startup_state);
    if (get_error_code(result) != ErrorCode::disk_full) return result;
    // The broker has to start on a full disk, so that topics can be deleted.
    log::error("{}; the next start needs the same retention and authentication configs", result.error().message);
    return {};
  }

  void accept_connections() {
    env::SystemLoop& acceptor_loop = *network_loops_.front();
    for (std::size_t listener_index = 0; listener_index < plan_.listeners.size(); ++listener_index) {
      acceptor_loop.accept(std::move(plan_.listeners[listener_index].descriptor),
                           [this, listener_index](env::Descriptor connected_socket) {
                             assign_connection(listener_index, std::move(connected_socket));
                           });
    }
    if (plan_.monitor) {
      log::info("metrics are at http://{}/metrics", plan_.monitor->address.to_string());
      accept_http_connections(*plan_.monitor, monitor_.emplace(*server_, acceptor_loop));
    }
    if (plan_.schema_registry) {
      log::info("the schema registry is at {}", plan_.schema_registry_url);
      accept_http_connections(*plan_.schema_registry, registry_endpoint_.emplace(*server_, acceptor_loop));
    }
  }

  void accept_http_connections(env::Listener& listener, auto& endpoint) {
    env::SystemLoop& loop = *network_loops_.front();
    loop.accept(std::move(listener.descriptor), [&loop, &endpoint](env::Descriptor connected_socket) {
      if (auto socket = loop.adopt_socket(std::move(connected_socket))) endpoint.serve_connection(std::move(*socket));
    });
  }

  void assign_connection(std::size_t listener_index, env::Descriptor connected_socket) {
    const std::size_t index = next_loop_index_++ % network_loops_.size();
    network_loops_[index]->post([this, index, listener_index, connection_number = server_->assign_connection_number(),
                                 descriptor = std::move(connected_socket)]() mutable {
      if (auto socket = network_loops_[index]->adopt_socket(std::move(descriptor)))
        server_->serve_connection(index, std::move(*socket), connection_number, listener_index);
    });
  }

  void stop_with_result(Result<> result) {
    result_ = std::move(result);
    control_loop_->stop();
  }

  NodePlan plan_;
  std::unique_ptr<env::SystemLoop> control_loop_ = env::SystemLoop::make();
  std::vector<std::unique_ptr<env::SystemLoop>> network_loops_;
  std::unique_ptr<env::Executor> pool_ = env::make_thread_pool(pool_thread_count);
  std::unique_ptr<broker::BrokerServer> server_;
  std::optional<broker::Monitor> monitor_;
  std::optional<broker::RegistryEndpoint> registry_endpoint_;
  std::size_t next_loop_index_ = 0;
  Result<> result_;
};

void set_up_logging(const NodePlan& plan) {
  constexpr std::string_view levels[] = {"debug", "info", "warn", "error", "off"};
  const std::string_view level = LayeredConfig{.static_broker = &plan.config.static_configs}.get<"log.level">();
  log::set_level(static_cast<log::Level>(std::ranges::find(levels, level) - levels));
  const bool is_json = LayeredConfig{.static_broker = &plan.config.static_configs}.get<"log.format">() == "json";
  log::set_layout(is_json ? log::Format::json : log::Format::text,
                  is_json || plan.shares_terminal ? fmt::format("node {}", plan.config.self) : "");
}

void log_restored_configs(const NodePlan& plan) {
  for (const auto& [name, value] : plan.restored_configs) {
    log::warn("keeping {}={} from a previous start, as stored in {}; --unset {} discards it", name, value,
              quote(get_startup_state_path(plan.config.directory)), name);
  }
  for (const auto& [name, value] : plan.cluster_configs) log::info("keeping {}={} from cluster.yaml", name, value);
}

}  // namespace

std::vector<env::Listener*> NodePlan::list_listeners() {
  std::vector<env::Listener*> all_listeners;
  all_listeners.reserve(listeners.size() + 2);
  for (env::Listener& listener : listeners) all_listeners.push_back(&listener);
  if (monitor) all_listeners.push_back(&*monitor);
  if (schema_registry) all_listeners.push_back(&*schema_registry);
  return all_listeners;
}

void NodePlan::close_ports() {
  for (env::Listener* listener : list_listeners()) listener->descriptor = env::Descriptor();
}

client::ClusterOptions NodePlan::make_client_options() const {
  return {.bootstrap = {config.advertised},
          .client_id = std::string(protocol::fault_control_client_id),
          .bootstrap_timeout = 30s,
          .security_config = config.security.peer_security};
}

int get_isolate_signal() { return SIGRTMIN + 1; }

int get_reconnect_signal() { return SIGRTMIN + 2; }

env::Path get_isolation_marker_path(const env::Path& directory) { return directory + "/isolated"; }

Result<> run_node(NodePlan plan, const ReadyCallback& report_ready) {
  set_up_logging(plan);
  // Megabyte receive buffers are allocated and freed often, and a new mapping for each would fault in all its pages.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  plan.config.descriptor_limit = std::min<std::size_t>(env::raise_descriptor_limit(), 1 << 20);
  const env::Path directory = plan.config.directory;
  const bool is_ephemeral = plan.is_ephemeral;
  const pid_t supervisor_pid = plan.supervisor_pid;
  // `mq node` may send these as soon as the lock is held, and by default they terminate the process.
  for (const int signal_number : {get_isolate_signal(), get_reconnect_signal()}) std::signal(signal_number, SIG_IGN);
  const DirectoryLock lock = MQ_TRY(DirectoryLock::acquire_lock(directory));
  unlink(get_isolation_marker_path(directory).c_str());
  log_restored_configs(plan);

  // `runtime` is never destroyed, because the process exits next, and the stopped loops still hold jobs that reference
  // each other.
  static auto* const runtime = new BrokerRuntime(std::move(plan), report_ready);
  Result<> result = runtime->run_broker(report_ready);
  if (is_ephemeral && getppid() != supervisor_pid) std::ignore = env::get_scratch_disk().remove(directory);
  return result;
}

}  // namespace mq::launcher
