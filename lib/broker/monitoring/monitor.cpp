#include "broker/monitoring/monitor.h"

#include "async/await.h"
#include "base/log.h"
#include "base/text.h"
#include "broker/monitoring/metrics.h"
#include "broker/monitoring/metrics_filter.h"

namespace mq::broker {
namespace {

constexpr std::size_t max_pending_authentications = 32;

http::Response make_text_response(http::Status status, std::string body, std::vector<http::Header> headers = {}) {
  return {status, "text/plain; version=0.0.4; charset=utf-8", std::move(body), std::move(headers)};
}

}  // namespace

Monitor::Monitor(BrokerServer& server, env::Loop& loop)
    : server_(server),
      loop_(loop),
      authenticator_(server, loop, max_pending_authentications),
      http_server_(loop, authenticator_.get_tls(), {}, std::bind_front(&Monitor::handle_request, this)) {}

Task<http::Response> Monitor::handle_request(const http::Connection& connection, const http::RequestResult& request) {
  using enum http::Status;
  if (!request || (request->method != "GET" && request->method != "HEAD"))
    co_return make_text_response(bad_request, "use GET\n");
  if (request->path == "/healthz") {
    // A broker with a blocked control loop is unhealthy, so the check passes through that loop.
    co_await async::run_on_executor(loop_, server_.get_environment().control_loop, [] { return true; });
    co_return make_text_response(ok, "ok\n");
  }
  if (request->path == "/readyz") {
    co_return server_.is_ready() ? make_text_response(ok, "ready\n")
                                 : make_text_response(service_unavailable, "not ready\n");
  }
  if (request->path != "/metrics")
    co_return make_text_response(not_found, "unknown path: expected /metrics, /healthz or /readyz\n");
  co_return co_await serve_metrics(connection, *request);
}

Task<http::Response> Monitor::serve_metrics(const http::Connection& connection, const http::Request& request) {
  Access access = authenticator_.make_access(connection);
  if (!access.authorizer.is_unrestricted()) {
    const Result<> result = co_await authenticator_.authenticate_request(access, request);
    if (get_error_code(result) == ErrorCode::sasl_authentication_failed) {
      const std::string cause =
          access.sasl.is_token_user() ? result.error().message : "/metrics requires the name and password of a user";
      co_return make_text_response(http::Status::unauthorized, cause + '\n',
                                   {{"WWW-Authenticate", R"(Basic realm="mq", charset="UTF-8")"}});
    }
    if (!result) co_return make_text_response(http::Status::service_unavailable, result.error().message + '\n');
    if (authenticator_.get_tls() && !connection.certificate_subject &&
        !std::exchange(has_logged_cleartext_password_, true)) {
      log::warn("{} sent the {} of {} to /metrics without TLS; the same port accepts https", connection.remote_host,
                access.sasl.is_token_user() ? "token" : "password", quote(access.sasl.get_user()));
    }
  }
  // Scrapes are serialized, so that they use at most one thread of the pool.
  while (is_collecting_ && connection.socket) co_await async::sleep(loop_, 10ms);
  if (!connection.socket) co_return http::Response();
  is_collecting_ = true;
  std::string metrics_page = co_await collect_metrics(server_, loop_);
  if (!access.authorizer.is_unrestricted()) {
    metrics_page = co_await async::run_on_executor(loop_, server_.get_environment().pool, [&] {
      return remove_unauthorized_samples(std::move(metrics_page), access.authorizer);
    });
  }
  is_collecting_ = false;
  co_return make_text_response(http::Status::ok, std::move(metrics_page));
}

}  // namespace mq::broker
