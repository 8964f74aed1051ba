#pragma once
#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/error_code.h"

namespace mq::coordinator {

// Increases with each connection that a broker process accepts.
using ConnectionNumber = std::uint64_t;

// Before KIP-890, successive transactions share an epoch, so a late copy of a request looks like a request of the next
// transaction. But a client retries on a new connection, so the copy arrives on an older connection than the retry.
class ConnectionFence {
 public:
  // The error for a request on a fenced connection. The broker also closes the connection, so that a client that still
  // uses it retries on a new connection.
  static constexpr ErrorCode error = ErrorCode::not_coordinator;

  // `connection` is null for a request that another broker has made.
  [[nodiscard]] bool is_fenced(std::optional<ConnectionNumber> connection) const {
    return connection && *connection < min_connection_;
  }
  void raise_to(std::optional<ConnectionNumber> connection) {
    min_connection_ = std::max(min_connection_, connection.value_or(0));
  }

 private:
  ConnectionNumber min_connection_ = 0;
};

}  // namespace mq::coordinator
