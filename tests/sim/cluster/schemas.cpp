#include "async/wait_until.h"
#include "broker/schema/schema_registry.h"
#include "schema/json_tree.h"
#include "sim/cluster/workload.h"

namespace mq::sim {
namespace {

// Each subject gets one schema of its own, so an id with two subjects has been reused.
class SchemaWorkload final : public Workload {
 public:
  SchemaWorkload(Cluster& cluster, InvariantChecker& checker) : cluster_(cluster), checker_(checker) {
    create_topic(cluster, checker, std::string(metadata::schemas_topic), 1,
                 {{"cleanup.policy", "compact"}, {"segment.bytes", "2000"}});
    for (int index = 0; index < client_count; ++index) spawn(run_client(cluster.add_client()));
  }

  void request_stop() override { is_stopping_ = true; }
  [[nodiscard]] bool is_done() const override { return finished_count_ == client_count; }
  void check_invariants() const override {
    Client& client = cluster_.add_client();
    const auto response = cluster_.await_operation(send_request(client, {"GET", "/schemas"}, 20s));
    require_invariant(response && response->is_array(), "the schema registry does not list its schemas");
    std::map<std::string, std::int32_t> stored_ids;
    for (const boost::json::value& entry : response->get_array()) {
      const std::string subject(coordinator::find_string_field(entry, "subject").value_or(""));
      require_invariant(stored_ids.emplace(subject, get_id(entry)).second, "subject {} has two versions", subject);
    }
    for (const auto& [subject, id] : retained_schemas_)
      require_invariant(stored_ids[subject] == id, "subject {} has id {}, expected {}", subject, stored_ids[subject],
                        id);
  }

 private:
  static constexpr int client_count = 2;

  static std::int32_t get_id(const boost::json::value& response) {
    return coordinator::find_integer_field(response, "id").value_or(0);
  }

  // Sends `request` through a random broker. Returns nothing if its result is unknown.
  Task<std::optional<boost::json::value>> send_request(Client& client, coordinator::RegistryRequest request,
                                                       Duration timeout = 600ms) const {
    broker::BrokerServer* node = cluster_.get_node(client.choose_broker());
    if (!node) co_return std::nullopt;
    const auto response = std::make_shared<std::optional<coordinator::RegistryResponse>>();
    env::Loop& loop = *node->get_environment().network.front();
    loop.post([node, &loop, request, response] {
      spawn(node->get_schema_registry().submit_request(loop, request, {}),
            [response](coordinator::RegistryResponse result) { *response = std::move(result); });
    });
    co_await async::wait_until(client.loop, 10ms, [&] { return response->has_value(); }, client.loop.now() + timeout);
    if (!*response || (*response)->status >= 500) co_return std::nullopt;
    co_return schema::parse_json_tree((*response)->body.bytes, 8).value();
  }

  Task<> run_client(Client& client) {
    for (bool is_finished = false; !is_finished;) {
      const bool is_last_round = is_stopping_;
      is_finished = co_await register_subject(client) && is_last_round;
      if (!retained_schemas_.empty()) co_await read_latest_subject(client);
      co_await client.sleep_random_duration(150ms);
    }
    ++finished_count_;
  }

  // Returns true if the registration was acknowledged. Some subjects are deleted again while their id is the highest.
  Task<bool> register_subject(Client& client) {
    const std::string subject = fmt::format("s{}", ++subject_count_);
    const std::string path = "/subjects/" + subject;
    const std::string body =
        fmt::format(R"({{"schema":"{{\"type\":\"fixed\",\"name\":\"{}\",\"size\":1}}"}})", subject);
    const auto response = co_await send_request(client, {"POST", path + "/versions", "", {body}});
    if (!response) co_return false;
    const std::int32_t id = get_id(*response);
    if (id == 0 || !assigned_ids_.insert(id).second)
      checker_.report_violation(fmt::format("subject {} got the invalid or reused id {}", subject, id));
    if (client.scheduler.random.next_bool(0.3)) {
      co_await send_request(client, {"DELETE", path});
      co_await send_request(client, {"DELETE", path, "permanent=true"});
    } else {
      retained_schemas_.emplace_back(subject, id);
    }
    co_return true;
  }

  Task<> read_latest_subject(Client& client) {
    const std::pair<std::string, std::int32_t> expected_schema = retained_schemas_.back();
    const auto response = co_await send_request(client, {"GET", "/subjects/" + expected_schema.first + "/versions/1"});
    if (!response || get_id(*response) == expected_schema.second) co_return;
    checker_.report_violation(fmt::format("subject {} was read with id {}, expected {}", expected_schema.first,
                                          get_id(*response), expected_schema.second));
  }

  Cluster& cluster_;
  InvariantChecker& checker_;
  bool is_stopping_ = false;
  int finished_count_ = 0;
  int subject_count_ = 0;
  std::set<std::int32_t> assigned_ids_;
  std::vector<std::pair<std::string, std::int32_t>> retained_schemas_;  // Acknowledged, and never deleted.
};

}  // namespace

std::unique_ptr<Workload> start_schema_workload(Cluster& cluster, InvariantChecker& checker) {
  return std::make_unique<SchemaWorkload>(cluster, checker);
}

}  // namespace mq::sim
