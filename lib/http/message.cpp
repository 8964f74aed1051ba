// The only file that includes Boost.Beast, which is slow to compile.
#include "http/message.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/serializer.hpp>
#include <utility>

#include "base/base64.h"
#include "base/text.h"

namespace mq::http {
namespace {

namespace beast = boost::beast;

// Beast accepts only CRLF, but RFC 9112 allows a bare LF, as netcat sends.
std::string normalize_line_ends(std::string_view bytes) {
  std::string normalized_text;
  for (const char character : bytes) {
    if (character == '\n' && !normalized_text.ends_with('\r')) normalized_text += '\r';
    normalized_text += character;
  }
  return normalized_text;
}

// Returns the index after the empty line that ends the header section, or 0 if `bytes` has none.
std::size_t find_header_end(std::string_view bytes) {
  const std::size_t index = std::min(bytes.find("\n\r\n"), bytes.find("\n\n"));
  return index == std::string_view::npos ? 0 : bytes.find('\n', index + 1) + 1;
}

// Returns the text after `prefix` in the first Authorization header that has it.
std::optional<std::string_view> find_authorization(const Request& request, std::string_view prefix) {
  for (const auto& [name, value] : request.headers) {
    if (beast::iequals(name, "Authorization") && beast::iequals(value.substr(0, prefix.size()), prefix))
      return trim_whitespace(std::string_view(value).substr(prefix.size()));
  }
  return std::nullopt;
}

}  // namespace

// Stores the parts of a request in `request`.
class RequestParser::BeastParser final : public beast::http::basic_parser<true> {
 public:
  BeastParser(Request& request, std::size_t max_body_size) : max_body_size(max_body_size), request_(request) {
    header_limit(2 * max_header_size);  // Normalizing the line ends can double the size.
    body_limit(boost::none);            // A caller that does not read the body accepts any Content-Length.
  }

  const std::size_t max_body_size;

 private:
  void on_request_impl(beast::http::verb, beast::string_view method, beast::string_view target, int,
                       beast::error_code&) override {
    const std::size_t query_index = target.find('?');
    request_.method = method;
    request_.path = target.substr(0, query_index);
    if (query_index != beast::string_view::npos) request_.query = target.substr(query_index + 1);
  }
  void on_field_impl(beast::http::field, beast::string_view name, beast::string_view value,
                     beast::error_code&) override {
    // The trailer fields of a chunked body must not act as headers.
    if (!has_header_ended_) request_.headers.push_back({name, value});
  }
  void on_response_impl(int, beast::string_view, int, beast::error_code&) override {}
  void on_header_impl(beast::error_code&) override { has_header_ended_ = true; }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, beast::error_code&) override {}
  std::size_t on_body_impl(beast::string_view bytes, beast::error_code&) override {
    request_.body += bytes;
    return bytes.size();
  }
  void on_chunk_header_impl(std::uint64_t, beast::string_view, beast::error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view bytes, beast::error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_finish_impl(beast::error_code&) override {}

  Request& request_;
  bool has_header_ended_ = false;
};

RequestParser::RequestParser(std::size_t max_body_size)
    : parser_(std::make_unique<BeastParser>(request_, max_body_size)) {}

RequestParser::~RequestParser() = default;

std::expected<RequestParser::Progress, Status> RequestParser::parse_input(std::string& input) {
  beast::error_code error;
  if (!parser_->is_header_done()) {
    const std::size_t header_size = find_header_end(std::string_view(input).substr(0, max_header_size));
    if (header_size == 0 && input.size() >= max_header_size) return std::unexpected(Status::headers_too_large);
    if (header_size == 0) return Progress::in_header;
    const std::string header = normalize_line_ends(std::string_view(input).substr(0, header_size));
    input.erase(0, header_size);
    parser_->put(boost::asio::const_buffer(header.data(), header.size()), error);
    if (error || !parser_->is_header_done()) return std::unexpected(Status::bad_request);
    // The end of a body with any other transfer coding is unknown.
    if (request_.find_header("Transfer-Encoding") && !parser_->chunked()) return std::unexpected(Status::bad_request);
    request_.allows_keep_alive = parser_->keep_alive();
    return parser_->is_done() ? Progress::complete : Progress::in_body;
  }
  std::size_t parsed_size = 0;
  while (!error && !parser_->is_done() && parsed_size < input.size())
    parsed_size += parser_->put(boost::asio::const_buffer(&input[parsed_size], input.size() - parsed_size), error);
  input.erase(0, parsed_size);
  if (parser_->content_length().value_or(request_.body.size()) > parser_->max_body_size)
    return std::unexpected(Status::content_too_large);
  if (parser_->is_done()) return Progress::complete;
  // The unparsed input is an incomplete chunk header or trailer section.
  if ((error && error != beast::http::error::need_more) || input.size() > max_header_size)
    return std::unexpected(Status::bad_request);
  return Progress::in_body;
}

std::optional<std::string_view> Request::find_header(std::string_view name) const {
  for (const Header& header : headers)
    if (beast::iequals(header.name, name)) return header.value;
  return std::nullopt;
}

std::optional<BasicCredentials> parse_basic_credentials(const Request& request) {
  const std::string credentials = find_authorization(request, "Basic ").and_then(from_base64).value_or("");
  const std::size_t separator_index = credentials.find(':');
  if (separator_index == std::string::npos) return std::nullopt;
  return BasicCredentials{credentials.substr(0, separator_index), credentials.substr(separator_index + 1)};
}

std::optional<std::string_view> find_bearer_token(const Request& request) {
  return find_authorization(request, "Bearer ");
}

std::string serialize_header(const Response& response, Persistence persistence) {
  beast::http::response<beast::http::empty_body> message;
  message.result(std::to_underlying(response.status));
  message.set(beast::http::field::content_type, response.content_type);
  message.set(beast::http::field::content_length, std::to_string(response.body.size()));
  for (const auto& [name, value] : response.headers) message.insert(name, value);
  message.set(beast::http::field::connection, persistence == Persistence::close ? "close" : "keep-alive");

  std::string bytes;
  beast::error_code error;
  // With an empty body, the first buffer sequence is the whole header section.
  beast::http::response_serializer<beast::http::empty_body>(message).next(
      error, [&](beast::error_code&, const auto& buffers) {
        for (const boost::asio::const_buffer buffer : buffers)
          bytes.append(static_cast<const char*>(buffer.data()), buffer.size());
      });
  return bytes;
}

}  // namespace mq::http
