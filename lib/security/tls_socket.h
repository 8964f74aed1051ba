#pragma once
#include "env/loop.h"
#include "security/openssl.h"

namespace mq::security {

// Takes ownership of `session`. Reads drive the handshake, and writes wait until the handshake is complete.
[[nodiscard]] std::unique_ptr<env::Socket> make_tls_socket(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                                           SSL* session, std::shared_ptr<std::string> subject);

// Returns the first error in this thread's OpenSSL error queue, and clears the queue.
[[nodiscard]] std::string take_openssl_error();

}  // namespace mq::security
