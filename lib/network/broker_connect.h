#pragma once
#include "network/stream.h"
#include "security/client_security_config.h"

namespace mq::network {

// Connects and authenticates to a broker. The caller must set the stream's listener. Rejected credentials or
// certificates fail with sasl_authentication_failed. Destroying the result cancels the attempt.
[[nodiscard]] std::shared_ptr<void> connect_to_broker(env::Loop& loop, const env::Address& address,
                                                      security::ClientSecurityConfig security_config,
                                                      std::size_t max_frame_size,
                                                      Callback<Result<std::shared_ptr<Stream>>> on_complete);

}  // namespace mq::network
