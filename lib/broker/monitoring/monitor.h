#pragma once
#include "broker/access/http_authenticator.h"
#include "broker/broker_server.h"
#include "http/server.h"

namespace mq::broker {

// Serves /metrics, /healthz and /readyz over HTTP, on one loop. If a listener uses TLS,
// the same port also accepts HTTPS. If a listener authenticates, /metrics requires authentication too.
class Monitor {
 public:
  Monitor(BrokerServer& server, env::Loop& loop);
  void serve_connection(std::unique_ptr<env::Socket> socket) { http_server_.serve_socket(std::move(socket)); }

 private:
  Task<http::Response> handle_request(const http::Connection& connection, const http::RequestResult& request);
  Task<http::Response> serve_metrics(const http::Connection& connection, const http::Request& request);

  BrokerServer& server_;
  env::Loop& loop_;
  HttpAuthenticator authenticator_;
  http::Server http_server_;
  bool is_collecting_ = false;
  bool has_logged_cleartext_password_ = false;
};

}  // namespace mq::broker
