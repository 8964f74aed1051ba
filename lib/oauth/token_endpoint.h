#pragma once
#include <string>

#include "oauth/endpoint.h"
#include "oauth/token_cache.h"

namespace mq::oauth {

struct ClientCredentials {
  std::string client_id;
  std::string client_secret;
  std::string scope;
};

// Performs the client credentials grant (RFC 6749, section 4.4) or, if `endpoint` is a file, reads the token from it.
[[nodiscard]] Result<IssuedToken> request_token(const Endpoint& endpoint, const ClientCredentials& credentials);

// An error contains only the status and the error code of `response`, since its description may repeat a secret.
[[nodiscard]] Result<IssuedToken> parse_token_response(const http::ClientResponse& response);

}  // namespace mq::oauth
