#pragma once
#include "network/stream.h"
#include "protocol/api.h"
#include "security/client_security_config.h"

namespace mq::network {

// The client id of the SASL requests of brokers and of all mq commands.
inline constexpr std::string_view sasl_client_id = "mq";

// Authenticates, or re-authenticates (KIP-368), a `stream` that has no request in flight. The exchange replaces the
// stream's listener, so the caller must call set_listener() again afterwards. `version` is the SaslAuthenticate
// version. `on_complete` receives the session lifetime, which is zero if the session does not expire or `version` is 0.
// Destroying the result cancels the exchange.
[[nodiscard]] std::shared_ptr<void> authenticate_stream(env::Loop& loop, std::shared_ptr<Stream> stream,
                                                        const env::Address& address,
                                                        security::ClientSecurityConfig security_config,
                                                        codec::Version version, Callback<Result<Millis>> on_complete);

}  // namespace mq::network
