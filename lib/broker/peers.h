#pragma once
#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "broker/config.h"
#include "metadata/records.h"
#include "network/link.h"
#include "protocol/api.h"

namespace mq::broker {

// The request that turns a connection into an inter-broker connection. It has no response.
struct PeerHello {
  static constexpr protocol::Api api{
      .key = 32'000, .name = "PeerHello", .versions = {0, 0}, .first_flexible_version = 0};
  enum class LinkType : std::int8_t { control, replication };

  LinkType link_type = LinkType::control;
  NodeId source_node;
  NodeId destination_node;
  Uuid incarnation;
  metadata::BrokerEpoch epoch;
  env::Address address;
  void visit_fields(auto& f) {
    f(link_type)(source_node)(destination_node)(incarnation)(epoch)(address.host)(address.port);
  }
};

// The type of an inter-broker message. Add new values at the end.
enum class PeerMessageType : std::int16_t {
  reply,
  quorum,
  registration,
  heartbeat,
  isr_changes,
  commands,
  add_partitions,
  markers,
  watermarks,
  removal,
  clock,
  faults,
  schema_request,
  schemas_epoch,
  quorum_status,
  share_state,
  high_watermarks,
  dead_letters,
};

// Inter-broker messages and requests, over one link to each peer. A message may be lost, and a message to this node
// takes the same path as a message to a peer. Runs on the control loop unless noted.
class Peers {
 public:
  Peers(const Config& config, env::Loop& loop, Uuid incarnation);
  ~Peers();

  template <class Message>
  void register_handler(PeerMessageType type, std::function<void(NodeId sender_id, Message)> handler) {
    handlers_[type] = [handler](NodeId sender_id, const Envelope& envelope) {
      if (auto message = decode_envelope<Message>(envelope)) handler(sender_id, std::move(*message));
    };
  }
  void send_message(NodeId destination_id, PeerMessageType type, const auto& message) {
    send_message(destination_id, {type, 0, {codec::encode_message(message)}});
  }

  template <class Request, class Response = typename Request::Response>
  void register_request_handler(PeerMessageType type,
                                std::type_identity_t<std::function<void(Request, Callback<Response>)>> handler) {
    handlers_[type] = [this, handler](NodeId sender_id, const Envelope& envelope) {
      auto request = decode_envelope<Request>(envelope);
      if (!request) return;
      handler(std::move(*request),
              [this, sender_id, correlation_id = envelope.correlation_id](const Response& response) {
                send_message(sender_id, {PeerMessageType::reply, correlation_id, {codec::encode_message(response)}});
              });
    };
  }
  // After a failure the request may or may not have been executed. `on_complete` is called after this function has
  // returned.
  template <class Request, class Response = typename Request::Response>
  void send_request(NodeId destination_id, PeerMessageType type, const Request& request, Duration timeout,
                    std::type_identity_t<Callback<Result<Response>>> on_complete) {
    start_request(destination_id, {type, 0, {codec::encode_message(request)}}, timeout,
                  [on_complete = std::move(on_complete)](const Result<Envelope>& reply) mutable {
                    on_complete(reply ? decode_envelope<Response>(*reply) : make_error(reply.error()));
                  });
  }
  void fail_requests_to(NodeId node);

  // Starts connecting to `node`, unless it is already known.
  void add_peer(NodeId node, const env::Address& address);
  // Stops reconnecting to the removed `node`, unless it connects first.
  void stop_reconnecting(NodeId node);
  // Called after each broken connection and failed attempt.
  std::function<void(NodeId)> on_lost;
  std::function<void(NodeId)> on_connected;
  [[nodiscard]] bool is_connected(NodeId node) const;
  // Returns true if nothing listens on the port of `node`, and `node` has no connection to this node.
  [[nodiscard]] bool is_process_down(NodeId node) const;
  // Returns the incarnation of the process that sent the latest PeerHello from `node`.
  [[nodiscard]] Uuid get_incarnation(NodeId node) const;

  // May be called from any thread.
  [[nodiscard]] network::Link::Route make_route(NodeId node, PeerHello::LinkType link_type);
  // While this node is isolated, its outgoing links are broken, and it accepts no inter-broker connection.
  void set_isolated(bool is_isolated) { is_isolated_ = is_isolated; }
  [[nodiscard]] bool is_isolated() const { return is_isolated_; }
  void set_broker_epoch(metadata::BrokerEpoch epoch) { broker_epoch_ = epoch; }
  // Listens to a control connection on its own loop. The caller keeps the result until `on_close` is called.
  [[nodiscard]] std::shared_ptr<void> accept_connection(const PeerHello& hello, std::shared_ptr<network::Stream> stream,
                                                        Job on_close);

 private:
  struct Envelope {
    PeerMessageType type = PeerMessageType::reply;
    std::int64_t correlation_id = 0;
    codec::Blob body;
    void visit_fields(auto& f) { f(type)(correlation_id)(body); }
  };
  struct PendingRequest {
    NodeId destination_node;
    std::unique_ptr<env::Timer> timer;
    Callback<Result<Envelope>> on_complete;
  };
  class OutgoingLink;
  class IncomingLink;

  template <class Message>
  static Result<Message> decode_envelope(const Envelope& envelope) {
    return codec::decode_message<Message>(envelope.body.bytes, {}, envelope.body.bytes.size());
  }
  void send_message(NodeId destination_id, Envelope envelope);
  void start_request(NodeId destination_id, Envelope envelope, Duration timeout,
                     Callback<Result<Envelope>> on_complete);
  void complete_request(std::int64_t id, Result<Envelope> reply);
  void receive_frame(NodeId sender_id, Envelope envelope);
  void handle_hello(const PeerHello& hello);

  const Config& config_;
  env::Loop& loop_;
  Uuid incarnation_;
  std::atomic<metadata::BrokerEpoch> broker_epoch_;
  std::atomic<bool> is_isolated_ = false;
  std::mutex addresses_mutex_;
  std::map<NodeId, env::Address> addresses_;
  std::map<NodeId, std::unique_ptr<OutgoingLink>> links_;
  std::map<PeerMessageType, std::function<void(NodeId, const Envelope&)>> handlers_;
  std::map<std::int64_t, PendingRequest> pending_requests_;
  std::int64_t last_correlation_id_;
};

}  // namespace mq::broker
