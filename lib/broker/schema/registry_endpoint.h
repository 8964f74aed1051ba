#pragma once
#include "broker/access/http_authenticator.h"
#include "coordinator/schema/registry_api.h"

namespace mq::broker {

// Serves the schema registry's REST API on one loop. It requires TLS if a listener has it, and authentication likewise.
class RegistryEndpoint {
 public:
  RegistryEndpoint(BrokerServer& server, env::Loop& loop);
  void serve_connection(std::unique_ptr<env::Socket> socket) { http_server_.serve_socket(std::move(socket)); }

 private:
  Task<http::Response> handle_request(const http::Connection& connection, const http::RequestResult& request);
  Task<coordinator::RegistryResponse> submit_request(const http::Connection& connection, const http::Request& request);

  BrokerServer& server_;
  env::Loop& loop_;
  HttpAuthenticator authenticator_;
  http::Server http_server_;
};

}  // namespace mq::broker
