#pragma once
#include "sim/cluster/client.h"

namespace mq::sim {

// Connects to `broker`, and returns after the broker has had time to accept the connection. `request` is sent after
// `delay`, as if the network had delayed it on a connection that the client has abandoned. The request is lost if the
// connection breaks first.
inline Task<> send_on_abandoned_connection(Client& client, NodeId broker, codec::Frame request, Duration delay) {
  using Socket = Result<std::unique_ptr<env::Socket>>;
  Socket socket = co_await await_callback<Socket>(
      [&](Callback<Socket> on_connected) { client.loop.connect(get_node_address(broker), std::move(on_connected)); });
  if (!socket) co_return;
  const auto stream = network::Stream::open(client.loop, std::move(*socket), 1 << 20);
  client.loop.post_after(delay, [stream, request = std::move(request)]() mutable {
    stream->send_frame(std::move(request));
    stream->flush_output();
  });
  client.loop.post_after(delay + 1s, [stream] { stream->close(); });
  co_await async::sleep(client.loop, 10ms);
}

}  // namespace mq::sim
