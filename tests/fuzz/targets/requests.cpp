// Fuzzes requests to a simulated broker that has a topic, a group of each type and an open transaction.
// Each part of an input is one request. Afterwards the broker must restart from its data directory and serve requests.
#include "broker/dispatch.h"
#include "fuzz/messages.h"
#include "fuzz/target.h"
#include "sim/cluster/cluster.h"
#include "sim/cluster/workload.h"

namespace mq::fuzz {
namespace {

using namespace protocol;

constexpr NodeId broker_node_id{1};
constexpr std::size_t max_request_count = 24;

// Each request has its own connection, so that a closed connection does not affect the other requests.
struct RequestConnection final : network::Stream::Listener {
  void on_frame(SharedBytes /*frame*/) override { is_finished = true; }
  void on_closed(const Error& /*cause*/) override { is_finished = true; }
  std::shared_ptr<network::Stream> stream;
  bool is_finished = false;
};

StreamsGroupHeartbeatRequest make_streams_join_request() {
  const Subtopology writer{.id = "1", .source_topics = {"t"}, .repartition_sink_topics = {"r"}};
  const Subtopology reader{.id = "t", .changelog_topics = {{"c"}}, .repartition_source_topics = {{"r"}}};
  StreamsGroupHeartbeatRequest request{
      .group = "user", .member = "t", .rebalance_timeout_ms = 10'000, .topology = Topology{0, {writer, reader}}};
  request.active_tasks = request.standby_tasks = request.warmup_tasks = std::vector<TaskIds>();
  return request;
}

class BrokerFixture {
 public:
  BrokerFixture() {
    cluster_.on_failure = [](NodeId, const Error& error) { require_value<void>(make_error(error)); };
    start_broker();
    topic = call_broker(CreateTopicsRequest{.topics = {{"t", 2}}}).topics.at(0).id;
    call_broker(FindCoordinatorRequest{});
    call_broker(FindCoordinatorRequest{.kind = CoordinatorKind::transaction});
    const Blob subscription = encode_blob(ConsumerSubscription{{"t"}});
    member_id =
        call_broker(JoinGroupRequest{"t", 10'000, 10'000, "", {}, "consumer", {{"range", subscription}}}, 3).member;
    call_broker(
        ConsumerGroupHeartbeatRequest{"1", "t", 0, {}, {}, 10'000, {{"t"}}, {}, {}, std::vector<TopicIdIndexes>()});
    call_broker(ShareGroupHeartbeatRequest{"range", "t", 0, {}, {{"t"}}});
    call_broker(make_streams_join_request());
    const auto producer = call_broker(InitProducerIdRequest{"t"});
    ProduceRequest produce_request = sim::make_produce_request(
        {"t", 0}, make_sample_batch(record::Compression::none, {producer.producer, producer.epoch, 0, true}));
    produce_request.transactional_id = "t";
    MQ_CHECK(call_broker(produce_request).topics.at(0).partitions.at(0).error == ErrorCode::none);
  }

  void send_request(std::string_view request) {
    const auto connection = connections_.emplace_back(std::make_shared<RequestConnection>());
    client_->loop.connect(sim::get_node_address(broker_node_id), [this, connection, request](auto socket) {
      connection->stream = network::Stream::open(client_->loop, require_value(std::move(socket)), 1 << 30);
      connection->stream->set_listener(connection);
      codec::Frame frame;
      frame.bytes.append(request);
      connection->stream->send_frame(std::move(frame));
    });
    cluster_.scheduler.run_until([&] { return connection->is_finished; }, 200ms);
  }

  void check_after_restart() {
    cluster_.kill_node(broker_node_id);
    start_broker();
    MQ_CHECK(call_broker(ListGroupsRequest{}).error == ErrorCode::none);
    MQ_CHECK(call_broker(ListTransactionsRequest{}).error == ErrorCode::none);
  }

  Uuid topic;
  std::string member_id;

 private:
  void start_broker() {
    cluster_.start_node(broker_node_id);
    client_ = &cluster_.add_client();
    MQ_CHECK(cluster_.scheduler.run_until([this] { return cluster_.is_ready(broker_node_id); }, 20s));
  }

  template <class Request>
  typename Request::Response call_broker(const Request& request, Version version = Request::api.get_client_version()) {
    return require_value(cluster_.await_operation(client_->exchange_request(broker_node_id, request, version)));
  }

  sim::Cluster cluster_{1,
                        1,
                        {{"max.partitions", "16"},
                         {"offsets.topic.num.partitions", "1"},
                         {"share.coordinator.state.topic.num.partitions", "1"},
                         {"group.share.auto.offset.reset", "earliest"},
                         {"transaction.state.log.num.partitions", "1"}}};
  sim::Client* client_ = nullptr;
  std::vector<std::shared_ptr<RequestConnection>> connections_;
};

// Rewrites the batch CRCs in place, since the records of a decoded request point into `frame`.
void rewrite_produce_crcs(std::string& frame) {
  codec::Reader reader(std::string_view(frame), header_wire_format);
  const auto header = reader.read<RequestHeader>();
  if (!header || header->key != ProduceRequest::api.key) return;
  const auto request = decode_request<ProduceRequest>(reader, header->version);
  if (!request) return;
  for (const auto& topic : request->topics) {
    for (const auto& partition : topic.partitions) rewrite_batch_crcs(partition.records.get_memory().bytes);
  }
}

}  // namespace

std::vector<std::string> get_seeds() {
  const BrokerFixture fixture;
  MessageGenerator generator(1);
  generator.known_id = fixture.topic;
  generator.candidate_strings.insert(generator.candidate_strings.end(), 3, fixture.member_id);

  std::vector<std::string> inputs;
  for_each_request([&]<class Request>() {
    for (Version version = Request::api.versions.min_version; version <= Request::api.versions.max_version; ++version) {
      std::vector<std::string> requests(8);
      for (std::string& request : requests)
        request = serialize_frame(encode_request(generator.make_message<Request>(), version, 0, "fuzz"));
      inputs.push_back(join_parts(requests));
    }
  });
  StreamsGroupHeartbeatRequest streams_request = make_streams_join_request();
  streams_request.group = "new";
  inputs.push_back(join_parts({serialize_frame(encode_request(streams_request, 1, 0, "fuzz"))}));
  return inputs;
}

void run_target(std::string_view input) {
  std::vector<std::string> requests = split_parts(input);
  requests.resize(std::min(requests.size(), max_request_count));
  BrokerFixture fixture;
  for (std::string& request : requests) {
    rewrite_produce_crcs(request);
    fixture.send_request(request);
  }
  fixture.check_after_restart();
}

}  // namespace mq::fuzz
