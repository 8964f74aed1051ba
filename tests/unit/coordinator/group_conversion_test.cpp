#include <algorithm>
#include <deque>
#include <random>
#include <set>
#include <tuple>

#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

enum class ClientType { eager, cooperative, kip_848 };

// A client of group "g" that subscribes to topic "t".
struct ConversionClient {
  ClientType type = ClientType::eager;
  OptionalString instance;
  std::string id;
  std::int32_t epoch = 0;
  std::set<std::int32_t> partitions;
  enum class Request { join, sync, heartbeat } next_request = Request::join;
  bool is_waiting = false;  // A JoinGroup or SyncGroup is pending.
  protocol::JoinGroupResponse join_response;
  ErrorCode last_error = ErrorCode::none;
  int loss_count = 0;  // How often it lost its partitions without a revocation.
};

struct ConversionFixture : GroupCoordinatorFixture {
  using Client = ConversionClient;
  using Request = Client::Request;

  static void handle_error(Client& client, ErrorCode error) {
    client.is_waiting = false;
    client.last_error = error;
    if (error == ErrorCode::none) return;
    client.next_request = Request::join;
    if (error == ErrorCode::rebalance_in_progress || error == ErrorCode::member_id_required) return;
    ++client.loss_count;
    client.partitions.clear();
    if (error == ErrorCode::unknown_member_id) client.id.clear();
  }

  [[nodiscard]] static protocol::JoinGroupRequest make_join_request(const Client& client) {
    const protocol::ConsumerSubscription subscription{
        .topics = {"t"}, .owned_partitions = {{"t", {client.partitions.begin(), client.partitions.end()}}}};
    return {"g",
            10'000,
            20'000,
            client.id,
            client.instance,
            "consumer",
            {{"range", protocol::encode_blob(subscription, 3)}}};
  }

  void send_join(Client& client, const protocol::JoinGroupRequest& request) {
    client.is_waiting = true;
    groups->join_group({9, "client"}, request, [&client](protocol::JoinGroupResponse response) {
      client.next_request = Request::sync;
      if (response.error == ErrorCode::none) client.epoch = response.generation;
      if (response.error == ErrorCode::none || response.error == ErrorCode::member_id_required)
        client.id = response.member;
      handle_error(client, response.error);
      client.join_response = std::move(response);
    });
  }

  // Assigns round-robin. A partition that another member reports as owned is assigned to no member.
  [[nodiscard]] auto compute_assignments(const std::vector<protocol::JoinGroupResponse::Member>& members) const {
    std::map<std::int32_t, std::string> owners;
    for (const auto& member : members) {
      const auto subscription = protocol::decode_blob<protocol::ConsumerSubscription>(member.metadata);
      for (const auto& partition : protocol::flatten_partitions(subscription.value().owned_partitions))
        owners[partition.partition] = member.member;
    }
    std::vector<protocol::SyncGroupRequest::Assignment> assignments;
    for (const auto& member : members) {
      protocol::ConsumerAssignment assignment{{{"t"}}, assignment_user_data};
      for (std::size_t index = assignments.size(); index < 4; index += members.size()) {
        const auto [owner, is_new] = owners.try_emplace(static_cast<std::int32_t>(index), member.member);
        if (owner->second == member.member) assignment.topics[0].partitions.push_back(owner->first);
      }
      assignments.push_back({member.member, protocol::encode_blob(assignment)});
    }
    return assignments;
  }

  void send_sync(Client& client) {
    client.is_waiting = true;
    groups->sync_group({"g", client.epoch, client.id, client.instance, "consumer", client.join_response.protocol,
                        compute_assignments(client.join_response.members)},
                       [&client](const protocol::SyncGroupResponse& response) {
                         handle_error(client, response.error);
                         if (response.error == ErrorCode::none) apply_assignment(client, response.assignment);
                       });
  }

  static void apply_assignment(Client& client, const Blob& blob) {
    const auto previous_partitions = std::exchange(client.partitions, {});
    const auto assignment = protocol::decode_blob<protocol::ConsumerAssignment>(blob);
    for (const auto& topic : assignment.value_or(protocol::ConsumerAssignment{}).topics)
      client.partitions.insert_range(topic.partitions);
    client.next_request =
        std::ranges::includes(client.partitions, previous_partitions) ? Request::heartbeat : Request::join;
  }

  void send_consumer_heartbeat(Client& client, std::int32_t epoch) {
    if (client.id.empty()) client.id = clock.generate_uuid().to_string();
    const std::vector<protocol::TopicIdIndexes> owned_partitions{
        {image.find_topic("t")->id, {client.partitions.begin(), client.partitions.end()}}};
    ConsumerGroup::Request request{"g", client.id, epoch, client.instance, {}, 20'000, {{"t"}}};
    if (epoch > 0) request.owned_partitions = owned_partitions;
    const ConsumerGroup::Response response = groups->handle_heartbeat({1}, request);
    handle_error(client, response.error);
    last_message = response.message.value_or("");
    client.epoch = response.member_epoch;
    if (!response.assignment) return;
    client.partitions.clear();
    for (const auto& topic : response.assignment->topics) client.partitions.insert_range(topic.partitions);
  }

  // Sends the next request of `client`, and checks that no partition has two owners.
  void send_next_request(Client& client) {
    if (client.is_waiting) return;
    if (client.type == ClientType::kip_848) {
      send_consumer_heartbeat(client, client.epoch);
    } else if (client.next_request == Request::join) {
      if (client.type == ClientType::eager) client.partitions.clear();
      send_join(client, make_join_request(client));
    } else if (client.next_request == Request::sync) {
      send_sync(client);
    } else {
      handle_error(client, groups->handle_heartbeat({"g", client.epoch, client.id, client.instance}).error);
    }
    std::set<std::int32_t> owned_partitions;
    for (const Client* running_client : running_clients) {
      for (const std::int32_t index : running_client->partitions) REQUIRE(owned_partitions.insert(index).second);
    }
  }

  Client& start_client(ClientType type, OptionalString instance = {}) {
    return *running_clients.emplace_back(&clients.emplace_back(type, std::move(instance)));
  }
  void kill_client(Client& client) { std::erase(running_clients, &client); }
  void stop_client(Client& client) {
    kill_client(client);
    if (client.type == ClientType::kip_848) {
      send_consumer_heartbeat(client, client.instance ? temporary_leave_epoch : leave_group_epoch);
    } else if (!client.instance) {
      std::ignore = groups->leave_group({"g", client.id});
    }
  }
  void restart_coordinator() {
    fail_over();
    for (Client* client : running_clients) {
      if (client->is_waiting) handle_error(*client, ErrorCode::rebalance_in_progress);
    }
  }

  void run_clients(Duration duration = 3s) {
    for (const Instant deadline = clock.now() + duration; clock.now() < deadline; advance_time(100ms)) {
      for (Client* client : running_clients) send_next_request(*client);
    }
  }
  void check_stable_group(std::string_view expected_type) {
    CHECK(get_state() == "Stable");
    CHECK(groups->list_groups({}).at(0).type == expected_type);
    std::size_t partition_count = 0;
    for (const Client* client : running_clients) {
      partition_count += client->partitions.size();
      CHECK(client->partitions.size() >= 4 / running_clients.size());
    }
    CHECK(partition_count == 4);
  }
  // Returns a classic member of a stable group whose other member, the last running client, uses KIP-848.
  Client& form_mixed_group(ClientType type = ClientType::eager, OptionalString instance = {}) {
    Client& classic_client = start_client(type, std::move(instance));
    run_clients();
    start_client(ClientType::kip_848);
    run_clients();
    check_stable_group("consumer");
    return classic_client;
  }

  std::deque<Client> clients;
  std::vector<Client*> running_clients;
  std::optional<Blob> assignment_user_data;
  std::string last_message;
};

TEST_CASE_FIXTURE(ConversionFixture, "a rolling restart upgrades a group, and another rolls it back") {
  ClientType classic_type = ClientType::eager;
  bool is_static = false;
  SUBCASE("eager") {}
  SUBCASE("cooperative") { classic_type = ClientType::cooperative; }
  SUBCASE("static") { is_static = true; }
  for (const char* instance : {"a", "b", "c"})
    start_client(classic_type, is_static ? OptionalString(instance) : std::nullopt);
  run_clients();
  REQUIRE(commit_offset(7, clients[0].id, clients[0].epoch) == ErrorCode::none);

  for (const ClientType type : {ClientType::kip_848, classic_type}) {
    for (int index = 0; index < 3; ++index) {
      Client& old_client = *running_clients.front();
      stop_client(old_client);
      start_client(type, old_client.instance);
      run_clients();
      restart_coordinator();
      run_clients(1s);
      check_stable_group(type == classic_type && index == 2 ? "classic" : "consumer");
    }
  }
  for (const Client& client : clients) CHECK(client.loss_count == 0);
  CHECK(fetch_offset().offset == Offset(7));
}

TEST_CASE("no partition has two owners under random restarts, request orders and failovers") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::minstd_rand random(seed + 1);
    ConversionFixture fixture;
    auto& clients = fixture.running_clients;
    const ClientType classic_type = seed % 2 == 0 ? ClientType::eager : ClientType::cooperative;
    for (int step = 0; step < 300; ++step) {
      const auto action = random() % 40;
      if (clients.empty() || (action < 3 && clients.size() < 4)) {
        fixture.start_client(random() % 3 == 0 ? ClientType::kip_848 : classic_type);
      } else if (action < 5) {
        fixture.stop_client(*clients[random() % clients.size()]);
      } else if (action == 5) {
        fixture.restart_coordinator();
      } else {
        fixture.send_next_request(*clients[random() % clients.size()]);
      }
      fixture.advance_time(1ms);
    }
    fixture.start_client(classic_type);
    fixture.run_clients(15s);  // Longer than the session of a member whose JoinGroup response was lost.
    const bool has_kip_848_client = std::ranges::contains(clients, ClientType::kip_848, &ConversionClient::type);
    fixture.check_stable_group(has_kip_848_client ? "consumer" : "classic");
  }
}

TEST_CASE_FIXTURE(ConversionFixture, "a partition that a cooperative member has not yet revoked stays with it") {
  Client& owner = start_client(ClientType::cooperative);
  run_clients();
  Client& other_client = start_client(ClientType::cooperative);
  while (!other_client.is_waiting) send_next_request(other_client);
  while (owner.next_request != Request::sync) send_next_request(owner);
  // The owner is the leader. It sends the assignment, but does not process the response.
  Client owner_copy = owner;
  send_sync(owner_copy);
  REQUIRE(owner_copy.partitions.size() == 2);

  Client& new_client = start_client(ClientType::kip_848);
  for (int round = 0; round < 3; ++round) {
    send_next_request(new_client);
    CHECK(new_client.last_error == ErrorCode::none);
    CHECK(new_client.partitions.empty());
    restart_coordinator();
  }
  run_clients();
  check_stable_group("consumer");
}

TEST_CASE_FIXTURE(ConversionFixture, "an upgrade answers the pending JoinGroup requests") {
  config.initial_rebalance_delay = 3s;
  restart_coordinator();
  Client& classic_client = start_client(ClientType::eager);
  while (!classic_client.is_waiting) send_next_request(classic_client);
  send_next_request(start_client(ClientType::kip_848));
  CHECK(classic_client.last_error == ErrorCode::rebalance_in_progress);
  run_clients();
  check_stable_group("consumer");
}

TEST_CASE_FIXTURE(ConversionFixture, "a classic member of a consumer group is described and validated") {
  Client& client = form_mixed_group(ClientType::eager, "a");
  restart_coordinator();
  const Client& kip_848_client = *running_clients.back();
  for (const auto& member : groups->describe_consumer_group("g").members)
    CHECK(member.type == (member.member == client.id ? 0 : 1));
  CHECK(client.join_response.leader.empty());

  CHECK(commit_offset(1, client.id, client.epoch) == ErrorCode::none);
  CHECK(commit_offset(1, client.id, client.epoch + 1) == ErrorCode::illegal_generation);
  CHECK(groups->handle_heartbeat({"g", client.epoch + 1, client.id}).error == ErrorCode::illegal_generation);
  CHECK(groups->handle_heartbeat({"g", client.epoch, "other", "a"}).error == ErrorCode::fenced_instance_id);
  CHECK(groups->handle_heartbeat({"g", kip_848_client.epoch, kip_848_client.id}).error == ErrorCode::unknown_member_id);
  Client client_copy = client;
  client_copy.join_response.protocol = "other";
  send_sync(client_copy);
  CHECK(client_copy.last_error == ErrorCode::inconsistent_group_protocol);
  send_consumer_heartbeat(client_copy, client.epoch);
  CHECK(client_copy.last_error == ErrorCode::unknown_member_id);
}

TEST_CASE_FIXTURE(ConversionFixture, "a consumer group rejects an incompatible JoinGroup") {
  form_mixed_group();
  Client client;
  protocol::JoinGroupRequest request = make_join_request(client);
  SUBCASE("protocol type") { request.protocol_type = "connect"; }
  SUBCASE("no protocols") { request.protocols.clear(); }
  SUBCASE("no common protocol") { request.protocols[0].name = "other"; }
  SUBCASE("malformed subscription") { request.protocols[0].metadata = {"x"}; }
  flush_records();
  send_join(client, request);
  CHECK(client.last_error == ErrorCode::inconsistent_group_protocol);
  CHECK(groups->take_changes().empty());
}

TEST_CASE_FIXTURE(ConversionFixture, "a classic member of a consumer group has its own timeouts") {
  Client& client = form_mixed_group();
  kill_client(client);
  SUBCASE("session timeout") {
    restart_coordinator();
    run_clients(9s);
  }
  SUBCASE("rebalance timeout") {
    start_client(ClientType::kip_848);
    run_clients(1s);
    for (int second = 0; second < 19; ++second) {
      CHECK(groups->handle_heartbeat({"g", client.epoch, client.id}).error == ErrorCode::rebalance_in_progress);
      run_clients(1s);
    }
  }
  CHECK(groups->describe_consumer_group("g").members.size() == running_clients.size() + 1);
  run_clients();
  check_stable_group("consumer");
}

TEST_CASE_FIXTURE(ConversionFixture, "a group is downgraded when its last KIP-848 member is removed") {
  Client& client = form_mixed_group(ClientType::cooperative);
  Client& kip_848_client = *running_clients.back();
  SUBCASE("it leaves, and the classic member can still commit") {
    stop_client(kip_848_client);
    CHECK(get_state() == "PreparingRebalance");
    CHECK(commit_offset(1, client.id, client.epoch) == ErrorCode::none);
  }
  SUBCASE("it leaves, and the coordinator fails over") {
    stop_client(kip_848_client);
    restart_coordinator();
  }
  SUBCASE("its session expires") {
    kill_client(kip_848_client);
    run_clients(LayeredConfig().get<"group.consumer.session.timeout.ms">());
  }
  SUBCASE("an administrator removes it") {
    kill_client(kip_848_client);
    CHECK(groups->leave_group({"g", kip_848_client.id}).error == ErrorCode::none);
  }
  run_clients();
  check_stable_group("classic");
}

TEST_CASE_FIXTURE(ConversionFixture, "a group that cannot be upgraded is unchanged") {
  Client client;
  protocol::JoinGroupRequest request = make_join_request(client);
  ErrorCode expected_error = ErrorCode::group_id_not_found;
  std::string expected_cause;
  SUBCASE("protocol type") { expected_cause = request.protocol_type = "connect"; }
  SUBCASE("user data") {
    assignment_user_data = {"state"};
    expected_cause = "user data";
  }
  SUBCASE("malformed subscription") {
    request.protocols[0].metadata = {"x"};
    expected_cause = "malformed";
  }
  SUBCASE("size") {
    config.max_size = 1;
    restart_coordinator();
    expected_error = ErrorCode::group_max_size_reached;
    expected_cause = "group.max.size";
  }
  request.instance = "a";
  send_join(client, request);
  if (assignment_user_data) send_sync(client);
  flush_records();

  Client new_client{ClientType::kip_848};
  send_next_request(new_client);
  CHECK(new_client.last_error == expected_error);
  CHECK(last_message.contains(expected_cause));
  CHECK(groups->take_changes().empty());
  CHECK(groups->handle_heartbeat({"g", client.epoch, client.id}).error == ErrorCode::none);
}

TEST_CASE("ClassicMemberMetadata has Kafka's encoding") {
  using namespace std::string_literals;
  const std::string untagged_fields = "\0\0\1\1\1\0\xff\xff\xff\xff\0"s;
  const MemberValue classic_member{.classic_metadata = {7, {{"r", {"m"}}}}};
  const std::string encoded_member = untagged_fields + "\1\0\14\1\0\0\0\7\2\2r\2m\0\0"s;
  CHECK(codec::encode_message(classic_member) == encoded_member);
  CHECK(codec::decode_message<MemberValue>(encoded_member, {}).value() == classic_member);
  // Kafka writes an explicit null for a KIP-848 member.
  CHECK(codec::decode_message<MemberValue>(untagged_fields + "\1\0\1\0"s, {}).value() == MemberValue{});
}

}  // namespace
}  // namespace mq::coordinator
