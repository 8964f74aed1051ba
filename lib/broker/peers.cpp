#include "broker/peers.h"

#include "replication/messages.h"

namespace mq::broker {

class Peers::OutgoingLink final : network::Link::Handler {
 public:
  OutgoingLink(Peers& peers, NodeId node)
      : link(network::Link::open(peers.loop_, peers.make_route(node, PeerHello::LinkType::control), *this)),
        peers_(peers),
        node_(node) {}

  std::shared_ptr<network::Link> link;
  bool is_refused = false;
  int incoming_count = 0;
  Uuid incarnation;

 private:
  void on_connected() override {
    is_refused = false;
    peers_.on_connected(node_);
  }
  void on_disconnected(const Error& cause) override {
    is_refused = cause.code == ErrorCode::connection_refused;
    peers_.fail_requests_to(node_);
    peers_.on_lost(node_);
  }

  Peers& peers_;
  NodeId node_;
};

class Peers::IncomingLink final : public network::Stream::Listener {
 public:
  IncomingLink(Peers& peers, NodeId sender_id, std::shared_ptr<network::Stream> stream, Job on_close)
      : peers_(peers), source_node_(sender_id), stream_(std::move(stream)), on_close_(std::move(on_close)) {}

 private:
  void on_frame(SharedBytes frame) override {
    if (frame.size() == 0) return stream_->send_frame({});
    auto envelope = codec::decode_message<Envelope>(frame.view());
    if (!envelope) return on_closed(envelope.error());
    peers_.loop_.post([&peers = peers_, source_node = source_node_, message = std::move(*envelope)]() mutable {
      peers.receive_frame(source_node, std::move(message));
    });
  }

  void on_closed(const Error& /*cause*/) override {
    stream_->close();
    peers_.loop_.post([&peers = peers_, source_node = source_node_] {
      --peers.links_.at(source_node)->incoming_count;
      if (peers.is_process_down(source_node)) peers.on_lost(source_node);
    });
    on_close_();
  }

  Peers& peers_;
  NodeId source_node_;
  std::shared_ptr<network::Stream> stream_;
  Job on_close_;
};

// Correlation ids start at random, so that a reply to an earlier process matches nothing.
Peers::Peers(const Config& config, env::Loop& loop, Uuid incarnation)
    : config_(config), loop_(loop), incarnation_(incarnation), last_correlation_id_(incarnation.high_bits / 2) {}

Peers::~Peers() = default;

void Peers::add_peer(NodeId node, const env::Address& address) {
  if (node == config_.self || links_.contains(node)) return;
  {
    const std::lock_guard lock(addresses_mutex_);
    addresses_[node] = address;
  }
  links_[node] = std::make_unique<OutgoingLink>(*this, node);
}

void Peers::stop_reconnecting(NodeId node) {
  if (links_.contains(node)) links_.at(node)->link->suspend_reconnects();
}

network::Link::Route Peers::make_route(NodeId node, PeerHello::LinkType link_type) {
  const auto get_address = [this, node] {
    const std::lock_guard lock(addresses_mutex_);
    return addresses_.at(node);
  };
  const auto encode_hello = [this, node, link_type] {
    const PeerHello hello{link_type, config_.self, node, incarnation_, broker_epoch_, config_.peers.at(config_.self)};
    return protocol::encode_request(hello, 0, 0, "mq");
  };
  return {get_address, encode_hello, config_.security.peer_security, &is_isolated_};
}

std::shared_ptr<void> Peers::accept_connection(const PeerHello& hello, std::shared_ptr<network::Stream> stream,
                                               Job on_close) {
  loop_.post([this, hello] { handle_hello(hello); });
  auto incoming_link = std::make_shared<IncomingLink>(*this, hello.source_node, stream, std::move(on_close));
  stream->set_max_frame_size(network::Link::max_frame_size);
  stream->set_listener(incoming_link);
  return incoming_link;
}

void Peers::handle_hello(const PeerHello& hello) {
  add_peer(hello.source_node, hello.address);
  OutgoingLink& peer = *links_.at(hello.source_node);
  // A node that has moved reports its new address, which the other nodes' configuration lacks.
  if (!peer.link->is_connected() && peer.incarnation.is_valid()) {
    const std::lock_guard lock(addresses_mutex_);
    addresses_[hello.source_node] = hello.address;
  }
  ++peer.incoming_count;
  // A node that has just started waits only one election timeout for this node's commit index.
  const bool has_started = std::exchange(peer.incarnation, hello.incarnation) != hello.incarnation;
  has_started ? peer.link->reconnect_to_started_peer() : peer.link->reconnect_now();
}

bool Peers::is_connected(NodeId node) const {
  return node == config_.self || (links_.contains(node) && links_.at(node)->link->is_connected());
}

bool Peers::is_process_down(NodeId node) const {
  return links_.contains(node) && links_.at(node)->is_refused && links_.at(node)->incoming_count == 0;
}

Uuid Peers::get_incarnation(NodeId node) const {
  if (node == config_.self) return incarnation_;
  return links_.contains(node) ? links_.at(node)->incarnation : Uuid{};
}

void Peers::send_message(NodeId destination_id, Envelope envelope) {
  if (destination_id == config_.self) {
    loop_.post([this, message = std::move(envelope)]() mutable { receive_frame(config_.self, std::move(message)); });
  } else if (links_.contains(destination_id)) {
    links_.at(destination_id)->link->send_frame(replication::encode_frame(envelope));
  }
}

void Peers::receive_frame(NodeId sender_id, Envelope envelope) {
  if (envelope.type == PeerMessageType::reply) {
    const std::int64_t correlation_id = envelope.correlation_id;
    complete_request(correlation_id, std::move(envelope));
  } else if (const auto handler = handlers_.find(envelope.type); handler != handlers_.end()) {
    handler->second(sender_id, envelope);
  }
}

void Peers::start_request(NodeId destination_id, Envelope envelope, Duration timeout,
                          Callback<Result<Envelope>> on_complete) {
  const std::int64_t id = envelope.correlation_id = ++last_correlation_id_;
  const PendingRequest& pending_request =
      pending_requests_[id] = {destination_id, loop_.make_timer(), std::move(on_complete)};
  pending_request.timer->set_deadline(
      loop_.now() + (is_connected(destination_id) ? timeout : Duration{}), [this, id, destination_id] {
        complete_request(id, make_error(ErrorCode::request_timed_out, "broker {} did not respond", destination_id));
      });
  send_message(destination_id, std::move(envelope));
}

void Peers::complete_request(std::int64_t id, Result<Envelope> reply) {
  if (const auto pending_request = pending_requests_.extract(id))
    pending_request.mapped().on_complete(std::move(reply));
}

void Peers::fail_requests_to(NodeId node) {
  for (const auto& [id, pending_request] : pending_requests_) {
    if (pending_request.destination_node != node) continue;
    loop_.post([this, correlation_id = id, node] {
      complete_request(correlation_id,
                       make_error(ErrorCode::network_exception, "the connection to broker {} was lost", node));
    });
  }
}

}  // namespace mq::broker
