#include <fmt/ranges.h>

#include <cstdlib>

#include "base/diagnostics.h"
#include "base/log.h"
#include "commands/commands.h"
#include "launcher/launcher.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

constexpr std::string_view broker_description = R"(
Runs a broker, or a local cluster of them, until SIGINT or SIGTERM. Once every partition that can have a leader has
one, it prints the addresses for clients as one line. Producing to a missing topic creates it.

With `-- COMMAND`, the brokers live as long as the command does, on free ports, and unless --data-dir is given in a
temporary directory and without syncing. The command finds them in $MQ_BROKERS and $KAFKA_BOOTSTRAP_SERVERS, and its
exit status is passed on. It can crash or isolate nodes with `mq node`, which finds them through $MQ_CLUSTER_DIR, and
make requests fail with `mq fault`. With --schema-registry it also gets $SCHEMA_REGISTRY_URL and
$MQ_SCHEMA_REGISTRY_URL.

--fault-seed injects faults that a correct client survives, for as long as the command runs: retriable errors, lost
responses, and one node at a time that is killed, stopped, paused or isolated. Each is logged on standard error, and
the same seed gives the same schedule.

Flags override environment variables, which override the config file. A variable is the name of a flag or a config in
capitals: MQ_DATA_DIR, MQ_LOG_RETENTION_HOURS. The file and the configs are described in mq-config(5).

The config file can be Kafka's server.properties. Its names that mean nothing to mq are listed once as ignored, and one
about security, retention or durability that mq cannot honour is an error. Kafka's own data is never changed.

The data directory keeps the retention and cleanup configs of the previous start, and a local cluster keeps all its
configs, until they are set again or discarded with --unset. A directory that was served with authentication is served
without it only with --insecure.
)";

Result<launcher::Options> parse_broker_options(const Arguments& arguments) {
  launcher::Options options;
  const char* config_variable = std::getenv("MQ_CONFIG");
  if (const std::string file = arguments.get_string("--config").value_or(config_variable ? config_variable : "");
      !file.empty()) {
    MQ_TRY(options.read_file(file));
  }
  MQ_TRY(options.read_environment());
  for (const std::string name : {"data-dir", "listen", "advertise", "node-id", "peers", "cluster"}) {
    MQ_TRY(arguments.get_parsed("--" + name, [&](const std::string& value) {
      const Result<> set_result = options.set_option(name, value);
      return set_result ? Result<bool>(true) : make_error(set_result.error());
    }));
  }
  options.allows_insecure |= arguments.has_argument("--insecure");
  options.accepts_faults |= arguments.has_argument("--fault-injection");
  options.serves_schema_registry |= arguments.has_argument("--schema-registry");
  for (const std::string& file : arguments.get_all("--manifest")) MQ_TRY(options.set_option("manifest", file));
  for (const std::string& topic : arguments.get_all("--topic")) MQ_TRY(options.set_option("topics", topic));
  for (const auto& [name, value] : MQ_TRY(arguments.get_pairs("--set"))) MQ_TRY(options.set_option(name, value));
  for (const std::string& name : arguments.get_all("--unset")) MQ_TRY(options.unset_config(name));
  return options;
}

void print_server_properties_notices(const launcher::Options& options) {
  std::vector<std::string> notices = options.server_properties->notices;
  if (const auto& names = options.server_properties->ignored_names; !names.empty())
    notices.push_back(fmt::format("ignoring what has no effect on mq: {}", fmt::join(names, ", ")));
  if (LayeredConfig{.static_broker = &options.configs}.get<"log.format">() != "json") {
    for (const std::string& notice : notices) print_diagnostic(notice);
    return;
  }
  log::set_layout(log::Format::json, "");
  for (const std::string& notice : notices) log::warn("{}", notice);
}

Result<int> run_broker(const Arguments& arguments) {
  MQ_TRY(arguments.check_mutually_exclusive({"--detach", "--stop", "--recover-quorum"}));
  for (const std::string_view mode : {"--stop", "--recover-quorum"}) {
    MQ_TRY(
        arguments.check_excludes(mode, {"--listen", "--advertise", "--insecure", "--cluster", "--peers", "--set",
                                        "--unset", "--topic", "--manifest", "--fault-injection", "--schema-registry"}));
  }
  const std::optional<std::uint64_t> fault_seed = MQ_TRY(arguments.get_integer("--fault-seed"));
  if (fault_seed && arguments.get_trailing().empty())
    return make_error(ErrorCode::bad_input, "--fault-seed needs -- COMMAND");
  launcher::Options options = MQ_TRY(parse_broker_options(arguments));
  if (arguments.has_argument("--recover-quorum")) {
    if (!arguments.get_trailing().empty()) return make_error(ErrorCode::bad_input, "--recover-quorum takes no command");
    MQ_TRY(tools::write_stdout(MQ_TRY(launcher::recover_quorum(options))));
    return success;  // The new quorum's log has been synced.
  }
  if (options.server_properties && !arguments.has_argument("--stop")) print_server_properties_notices(options);
  if (!arguments.get_trailing().empty()) {
    if (arguments.has_argument("--detach") || arguments.has_argument("--stop")) {
      return make_error(ErrorCode::bad_input, "a broker cannot both run with a command and be detached or stopped");
    }
    return launcher::run_with_command(std::move(options), arguments.get_trailing(), fault_seed);
  }
  if (arguments.has_argument("--stop")) {
    // stop_brokers() succeeds only once each process that held the data directory has exited.
    const int exit_status = MQ_TRY(launcher::stop_brokers(options));
    tools::print_confirmation(options.node_id ? fmt::format("stopped node {}", *options.node_id) : "stopped");
    return exit_status;
  }
  // A failed write of the addresses must not stop the broker.
  const auto print_addresses = [](const std::string& addresses) {
    std::ignore = tools::write_stdout(addresses + '\n');
  };
  if (arguments.has_argument("--detach")) return launcher::run_detached(std::move(options), print_addresses);
  return launcher::run_in_foreground(std::move(options), print_addresses);
}

}  // namespace

Command make_broker_command() {
  return {
      .name = "broker",
      .summary = "Run a broker or a local cluster",
      .description = broker_description,
      .flags =
          {
              {"--data-dir", "DIR", "The data directory. The default is ./mq-data.", false, CompletionType::directory},
              {"--listen", "HOST:PORT",
               "The listener address; port 0 picks a free one. The default is this node's entry in --peers, or "
               "127.0.0.1:9092."},
              {"--advertise", "HOST:PORT", "The address that is advertised to clients."},
              {"--insecure", "", "Allow unauthenticated access beyond loopback, or to data that had authentication."},
              {"--cluster", "N", "Run N brokers, each a process of its own, on consecutive ports and in DIR/node-K."},
              {"--node-id", "ID", "This node's id in --peers. In a local cluster, start or stop only that node."},
              {"--peers", "ID=HOST:PORT,...", "Form or join a cluster of these nodes, this one included."},
              {"--config", "FILE", "Read options and configs from a YAML file or server.properties.", false,
               CompletionType::file},
              {"--set", "NAME=VALUE", "Set a config, such as log.retention.hours=24.", true},
              {"--unset", "NAME", "Discard the value of a config that was kept from a previous start.", true},
              {"--topic", "NAME[:PARTITIONS]", "Create the topic, if it is missing, before being ready.", true},
              {"--manifest", "FILE",
               "Apply a `mq topic apply` file, with its records, or Strimzi's KafkaTopic resources, before being "
               "ready.",
               true, CompletionType::file},
              {"--schema-registry", "",
               "Serve a schema registry on schema.registry.listen: by default 127.0.0.1:8081, or a free port if the "
               "broker's own is."},
              {"--fault-injection", "", "Accept `mq fault`. This is implied by a command without --data-dir."},
              {"--fault-seed", "N", "Run the fault schedule N during the command. It needs --cluster 3 or more."},
              {"--detach", "", "Return once ready, or with --peers once listening, and log to DIR/mq.log."},
              {"--stop", "", "Stop the brokers that hold the data directory, and wait for them."},
              {"--recover-quorum", "",
               "Form a new metadata quorum from this node alone, after a majority of voters is lost permanently, and "
               "exit."},
          },
      .trailing_placeholder = "COMMAND",
      .examples =
          {
              {"One broker on 127.0.0.1:9092", "mq broker"},
              {"Three brokers on ports 9092 to 9094, in the background", "mq broker --cluster 3 --detach"},
              {"A temporary broker for a test run", "mq broker --topic orders:6 -- pytest -x"},
              {"A test run with fixtures, under faults",
               "mq broker --cluster 3 --manifest topics.yaml --fault-seed 7 -- pytest -x"},
              {"With Kafka's config file, in a new directory",
               "mq broker --config server.properties --data-dir mq-data"},
              {"One of three hosts", "mq broker --config broker.yaml --node-id 2 --peers 1=a:9092,2=b:9092,3=c:9092"},
          },
      .run = run_broker,
  };
}

}  // namespace mq::cmd
