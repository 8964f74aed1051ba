#include "sim/cluster/network.h"

#include <deque>

#include "broker/peers.h"

namespace mq::sim {
namespace {

constexpr std::size_t socket_window = 4096;

bool opens_control_link(std::string_view bytes) {
  codec::Reader reader(bytes.substr(std::min<std::size_t>(4, bytes.size())), protocol::header_wire_format);
  const auto header = reader.read<protocol::RequestHeader>();
  if (!header || header->key != broker::PeerHello::api.key) return false;
  const auto hello = protocol::decode_request<broker::PeerHello>(reader, 0);
  return hello && hello->link_type == broker::PeerHello::LinkType::control;
}

}  // namespace

struct Network::SocketEndpoint {
  std::shared_ptr<Process> process;
  std::string peer_host;
  std::weak_ptr<SocketEndpoint> peer;

  std::deque<std::string> in_flight_messages;  // An empty string closes the stream.
  std::size_t bytes_in_flight = 0;
  std::optional<bool> is_control_link;
  std::string partial_message;
  bool has_sent_hello = false;

  std::string received_bytes;
  bool is_closed = false;
  std::span<char> read_buffer;
  Callback<Result<std::size_t>> on_read;
  Job on_writable;

  // Schedules the read and write callbacks of `endpoint` that are ready.
  static void notify_reader(const std::shared_ptr<SocketEndpoint>& endpoint) {
    const bool is_readable = endpoint->on_read && (endpoint->is_closed || !endpoint->received_bytes.empty());
    const bool is_writable =
        endpoint->on_writable && (endpoint->is_closed || endpoint->bytes_in_flight < socket_window);
    if (!is_readable && !is_writable) return;
    endpoint->process->schedule_job(endpoint->process->scheduler.clock.now(), [endpoint] {
      if (auto job = std::exchange(endpoint->on_writable, nullptr)) job();
      if (!endpoint->on_read || (endpoint->received_bytes.empty() && !endpoint->is_closed)) return;
      const std::size_t byte_count =
          endpoint->received_bytes.copy(endpoint->read_buffer.data(), endpoint->read_buffer.size());
      endpoint->received_bytes.erase(0, byte_count);
      std::exchange(endpoint->on_read, nullptr)(byte_count > 0 ? Result<std::size_t>(byte_count)
                                                               : make_error(ErrorCode::closed, "closed"));
    });
  }
};

class Network::Socket final : public env::Socket {
 public:
  Socket(Network& network, std::shared_ptr<SocketEndpoint> endpoint)
      : network_(network), endpoint_(std::move(endpoint)) {}
  ~Socket() override {
    endpoint_->on_read = nullptr;
    endpoint_->on_writable = nullptr;
    network_.transmit_bytes(endpoint_, {});
  }

  void read(std::span<char> read_buffer, Callback<Result<std::size_t>> on_complete) override {
    endpoint_->read_buffer = read_buffer;
    endpoint_->on_read = std::move(on_complete);
    SocketEndpoint::notify_reader(endpoint_);
  }

  Result<std::size_t> write(std::span<const std::string_view> buffers) override {
    if (endpoint_->is_closed) return make_error(ErrorCode::closed, "closed");
    std::string bytes;
    for (const std::string_view buffer : buffers) bytes += buffer;
    if (!endpoint_->is_control_link) endpoint_->is_control_link = opens_control_link(bytes);
    if (*endpoint_->is_control_link) {
      network_.transmit_messages(endpoint_, bytes);
      return bytes.size();
    }
    const std::size_t byte_count = std::min(bytes.size(), socket_window - endpoint_->bytes_in_flight);
    if (byte_count > 0) network_.transmit_bytes(endpoint_, bytes.substr(0, byte_count));
    return byte_count;
  }

  Result<std::size_t> send_file(const env::FileSlice& slice) override {
    std::string bytes(std::min(slice.size, socket_window), '\0');
    bytes.resize(MQ_TRY(slice.file->read(slice.position, bytes)));
    if (bytes.empty()) return make_error(ErrorCode::closed, "the file was truncated");
    return write(std::array{std::string_view(bytes)});
  }

  void notify_when_writable(Job job) override {
    endpoint_->on_writable = std::move(job);
    SocketEndpoint::notify_reader(endpoint_);
  }

  env::Address get_remote_address() const override { return {endpoint_->peer_host, 1}; }

 private:
  Network& network_;
  std::shared_ptr<SocketEndpoint> endpoint_;
};

bool Network::is_reachable(const std::string& first_host, const std::string& second_host) const {
  return !unpowered_hosts_.contains(first_host) && !unpowered_hosts_.contains(second_host) &&
         !partitioned_hosts_.contains(std::minmax(first_host, second_host));
}

void Network::set_powered(const std::string& host, bool is_powered) {
  if (is_powered) {
    unpowered_hosts_.erase(host);
    return;
  }
  unpowered_hosts_.insert(host);
  for (const auto& weak_endpoint : endpoints_) {
    const auto endpoint = weak_endpoint.lock();
    if (!endpoint || endpoint->process->host != host) continue;
    for (std::string& unsent_bytes : endpoint->in_flight_messages) unsent_bytes.clear();
  }
}

void Network::connect_socket(Loop& client_loop, const env::Address& server_address,
                             Callback<Result<std::unique_ptr<env::Socket>>> on_complete) {
  client_loop.post_after(2 * generate_latency(), [this, &client_loop, server_address,
                                                  on_complete = std::move(on_complete)]() mutable {
    if (!is_reachable(client_loop.process->host, server_address.host)) {
      return client_loop.post_after(2s, [on_complete = std::move(on_complete)]() mutable {
        on_complete(make_error(ErrorCode::closed, "no route"));
      });
    }
    if (!acceptors_.contains(server_address.host))
      return on_complete(make_error(ErrorCode::connection_refused, "refused"));
    auto [loop, on_accepted] = acceptors_.at(server_address.host)();
    const auto client_endpoint = std::make_shared<SocketEndpoint>(client_loop.process, server_address.host);
    const auto server_endpoint =
        std::make_shared<SocketEndpoint>(loop->process, client_loop.process->host, client_endpoint);
    client_endpoint->peer = server_endpoint;
    std::erase_if(endpoints_, [](const auto& endpoint) { return endpoint.expired(); });
    endpoints_.insert(endpoints_.end(), {client_endpoint, server_endpoint});
    loop->post([accept = std::move(on_accepted), socket = std::make_unique<Socket>(*this, server_endpoint)]() mutable {
      accept(std::move(socket));
    });
    on_complete(std::make_unique<Socket>(*this, client_endpoint));
  });
}

void Network::transmit_bytes(const std::shared_ptr<SocketEndpoint>& sender, std::string bytes) {
  sender->bytes_in_flight += bytes.size();
  sender->in_flight_messages.push_back(std::move(bytes));
  if (sender->in_flight_messages.size() == 1)
    scheduler_.schedule_after(generate_latency(), [this, sender] { deliver_message(sender); });
}

void Network::transmit_messages(const std::shared_ptr<SocketEndpoint>& sender, std::string_view bytes) {
  std::string& unparsed_bytes = sender->partial_message.append(bytes);
  while (unparsed_bytes.size() >= 4 &&
         unparsed_bytes.size() >= 4 + load_big_endian<std::uint32_t>(unparsed_bytes.data())) {
    const std::string message = unparsed_bytes.substr(0, 4 + load_big_endian<std::uint32_t>(unparsed_bytes.data()));
    unparsed_bytes.erase(0, message.size());
    const bool is_faulty =
        std::exchange(sender->has_sent_hello, true) && scheduler_.random.next_bool(message_fault_rate);
    const bool is_duplicated = is_faulty && scheduler_.random.next_bool(0.7);
    if (!is_faulty || scheduler_.random.next_bool(0.4)) transmit_bytes(sender, message);
    if (is_duplicated)
      scheduler_.schedule_after(scheduler_.generate_duration(0ms, 400ms),
                                [this, sender, message] { transmit_bytes(sender, message); });
  }
}

void Network::deliver_message(const std::shared_ptr<SocketEndpoint>& sender) {
  if (!is_reachable(sender->process->host, sender->peer_host))
    return scheduler_.schedule_after(50ms, [this, sender] { deliver_message(sender); });
  const auto receiver = sender->peer.lock();
  for (const std::string& bytes : std::exchange(sender->in_flight_messages, {})) {
    if (receiver && !receiver->is_closed) receiver->received_bytes += bytes;
    if (receiver && bytes.empty()) receiver->is_closed = true;
  }
  sender->bytes_in_flight = 0;
  if (receiver) SocketEndpoint::notify_reader(receiver);
  SocketEndpoint::notify_reader(sender);
}

void Network::break_random_connection() {
  const auto endpoint =
      endpoints_.empty() ? nullptr : endpoints_[scheduler_.random.next_below(endpoints_.size())].lock();
  if (!endpoint) return;
  for (const auto& closed_endpoint : {endpoint, endpoint->peer.lock()}) {
    if (!closed_endpoint) continue;
    closed_endpoint->is_closed = true;
    SocketEndpoint::notify_reader(closed_endpoint);
  }
}

}  // namespace mq::sim
