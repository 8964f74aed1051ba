#pragma once
#include <memory>
#include <string>
#include <vector>

#include "async/task.h"
#include "env/loop.h"
#include "http/message.h"
#include "http/url.h"
#include "security/tls.h"

namespace mq::http {

inline constexpr std::size_t max_response_size = 256 << 20;

struct ClientRequest {
  std::string method;
  Url url;                                   // Its `user_info` is sent with the scheme Basic.
  std::shared_ptr<const security::Tls> tls;  // Required for https.
  std::vector<Header> headers;
  std::string body;
  Duration timeout;  // For the whole exchange.
};

struct ClientResponse {
  unsigned status = 0;
  std::string body;
};

// Sends `request` on a new connection. It follows no redirect, and uses no proxy.
Task<Result<ClientResponse>> send_request(env::Loop& loop, ClientRequest request);

}  // namespace mq::http
