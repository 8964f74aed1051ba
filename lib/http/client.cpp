#include "http/client.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <utility>

#include "base/base64.h"
#include "base/units.h"

namespace mq::http {
namespace {

constexpr std::size_t response_block_size = 64 << 10;

// One request and its response. Destroying the socket cancels the tasks that wait for it.
struct Exchange {
  ClientRequest request;
  Callback<Result<ClientResponse>> on_complete;
  std::unique_ptr<env::Timer> timer;
  std::unique_ptr<env::Socket> socket;
};

std::string serialize_request(const ClientRequest& request) {
  const Url& url = request.url;
  std::string text =
      fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\nContent-Length: {}\r\n", request.method,
                  url.target.starts_with('/') ? "" : "/", url.target, url.address.to_string(), request.body.size());
  if (!url.user_info.empty()) text += fmt::format("Authorization: Basic {}\r\n", to_base64(url.user_info));
  for (const auto& [name, value] : request.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n" + request.body;
}

Task<Result<>> write_request(env::Socket& socket, std::string bytes) {
  for (std::string_view unsent_bytes = bytes; !unsent_bytes.empty();) {
    const Result<std::size_t> count = socket.write({&unsent_bytes, 1});
    if (!count) co_return make_error(count.error());
    unsent_bytes.remove_prefix(*count);
    if (*count > 0) continue;
    co_await await_callback<bool>([&](Callback<bool> on_complete) {
      socket.notify_when_writable([on_complete = std::move(on_complete)]() mutable { on_complete(true); });
    });
  }
  co_return Result<>();
}

Task<Result<ClientResponse>> read_response(env::Socket& socket) {
  boost::beast::http::response_parser<boost::beast::http::string_body> parser;
  parser.body_limit(max_response_size);
  parser.header_limit(response_block_size);
  parser.eager(true);
  std::string unparsed_bytes;
  std::string block(response_block_size, '\0');
  while (!parser.is_done()) {
    const auto count = co_await await_callback<Result<std::size_t>>(
        [&](Callback<Result<std::size_t>> on_complete) { socket.read(block, std::move(on_complete)); });
    if (!count && (count.error().code != ErrorCode::closed || !parser.is_header_done()))
      co_return make_error(count.error());
    boost::beast::error_code error;
    if (count) {
      unparsed_bytes.append(block, 0, *count);
      unparsed_bytes.erase(0, parser.put(boost::asio::buffer(unparsed_bytes), error));
    } else {
      parser.put_eof(error);
    }
    if (unparsed_bytes.size() > 2 * response_block_size) error = boost::beast::http::error::buffer_overflow;
    if (error && error != boost::beast::http::error::need_more)
      co_return make_error(ErrorCode::corrupt_message, "the response is not valid HTTP: {}", error.message());
  }
  co_return ClientResponse{parser.get().result_int(), std::move(parser.get().body())};
}

Task<Result<ClientResponse>> run_exchange(env::Socket& socket, std::string request_bytes) {
  // The write and the read are concurrent, because only a pending read advances a TLS handshake. A server may respond
  // and close the connection without reading the request, so a failed write is not the cause.
  spawn(write_request(socket, std::move(request_bytes)), [](const Result<>& /*result*/) {});
  co_return co_await read_response(socket);
}

}  // namespace

Task<Result<ClientResponse>> send_request(env::Loop& loop, ClientRequest request) {
  // The timer's job keeps the exchange alive, and finish_exchange() destroys the timer.
  const auto finish_exchange = [&loop](const std::shared_ptr<Exchange>& exchange, Result<ClientResponse> result) {
    loop.post([exchange, result = std::move(result)]() mutable {
      exchange->timer.reset();
      exchange->socket.reset();
      if (exchange->on_complete) std::exchange(exchange->on_complete, nullptr)(std::move(result));
    });
  };
  co_return co_await await_callback<Result<ClientResponse>>([&](Callback<Result<ClientResponse>> on_complete) {
    const auto exchange = std::make_shared<Exchange>(std::move(request), std::move(on_complete), loop.make_timer());
    exchange->timer->set_deadline(loop.now() + exchange->request.timeout, [exchange, finish_exchange] {
      const auto timeout = std::chrono::duration_cast<Millis>(exchange->request.timeout);
      finish_exchange(exchange,
                      make_error(ErrorCode::request_timed_out, "no response within {}", format_duration(timeout)));
    });
    loop.connect(exchange->request.url.address, [&loop, weak_exchange = std::weak_ptr(exchange),
                                                 finish_exchange](Result<std::unique_ptr<env::Socket>> socket) {
      const auto self = weak_exchange.lock();
      if (!self || !self->on_complete) return;
      if (!socket) return finish_exchange(self, make_error(socket.error()));
      const Url& url = self->request.url;
      self->socket =
          url.is_https ? self->request.tls->connect(loop, std::move(*socket), url.address.host) : std::move(*socket);
      spawn(run_exchange(*self->socket, serialize_request(self->request)),
            [weak_exchange, finish_exchange](Result<ClientResponse> response) {
              finish_exchange(weak_exchange.lock(), std::move(response));
            });
    });
  });
}

}  // namespace mq::http
