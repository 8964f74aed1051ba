#pragma once
#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// HTTP/1.1 messages.
namespace mq::http {

struct Header {
  std::string name;
  std::string value;
};

struct Request {
  std::string method;
  std::string path;  // The path excludes the query string.
  std::string query;
  std::vector<Header> headers;
  std::string body;
  bool allows_keep_alive = false;

  // Returns the value of the first header `name`, which is case-insensitive.
  [[nodiscard]] std::optional<std::string_view> find_header(std::string_view name) const;
};

enum class Status : std::uint16_t {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  not_found = 404,
  content_too_large = 413,
  headers_too_large = 431,
  service_unavailable = 503
};

struct Response {
  Status status = Status::ok;
  std::string content_type;
  std::string body;
  std::vector<Header> headers;
};

struct BasicCredentials {
  std::string user;
  std::string password;
};

inline constexpr std::size_t max_header_size = 8192;

// Parses one request incrementally. The lines of its header section may end in CRLF or LF.
class RequestParser {
 public:
  enum class Progress { in_header, in_body, complete };

  explicit RequestParser(std::size_t max_body_size);
  ~RequestParser();

  // Removes the bytes that it has parsed from `input`, which the caller extends before the next call. Returns in_body
  // once before it parses any of the body.
  [[nodiscard]] std::expected<Progress, Status> parse_input(std::string& input);
  [[nodiscard]] Request& get_request() { return request_; }

 private:
  class BeastParser;

  Request request_;
  std::unique_ptr<BeastParser> parser_;
};

// Parses the first Authorization header with the scheme Basic (RFC 7617).
[[nodiscard]] std::optional<BasicCredentials> parse_basic_credentials(const Request& request);
// Returns the token of the first Authorization header with the scheme Bearer (RFC 6750).
[[nodiscard]] std::optional<std::string_view> find_bearer_token(const Request& request);
enum class Persistence { close, keep_alive };
// Returns the status line and the headers, including Content-Length and Connection.
[[nodiscard]] std::string serialize_header(const Response& response, Persistence persistence = Persistence::close);

}  // namespace mq::http
