#include "network/broker_connect.h"

#include "network/authenticate.h"

namespace mq::network {

std::shared_ptr<void> connect_to_broker(env::Loop& loop, const env::Address& address,
                                        security::ClientSecurityConfig security_config, std::size_t max_frame_size,
                                        Callback<Result<std::shared_ptr<Stream>>> on_complete) {
  struct Attempt {
    Callback<Result<std::shared_ptr<Stream>>> on_complete;
    std::shared_ptr<void> authentication;

    void finish_attempt(Result<std::shared_ptr<Stream>> result) {
      std::exchange(on_complete, nullptr)(std::move(result));
    }
  };
  auto attempt = std::make_shared<Attempt>(std::move(on_complete));
  loop.connect(address, [&loop, address, security_config = std::move(security_config), max_frame_size,
                         weak_attempt = std::weak_ptr(attempt)](Result<std::unique_ptr<env::Socket>> socket) {
    const auto self = weak_attempt.lock();
    if (!self) return;
    if (!socket) return self->finish_attempt(make_error(socket.error()));
    if (security_config.tls) *socket = security_config.tls->connect(loop, std::move(*socket), address.host);
    const auto stream = Stream::open(loop, std::move(*socket), max_frame_size);
    if (security_config.mechanism.empty()) return self->finish_attempt(stream);
    // Every broker since Kafka 1.0 accepts version 0, so no ApiVersions request is needed first.
    self->authentication = authenticate_stream(
        loop, stream, address, security_config, 0, [weak_attempt, stream](const Result<Millis>& lifetime) {
          const auto owner = weak_attempt.lock();
          if (owner) lifetime ? owner->finish_attempt(stream) : owner->finish_attempt(make_error(lifetime.error()));
        });
  });
  return attempt;
}

}  // namespace mq::network
