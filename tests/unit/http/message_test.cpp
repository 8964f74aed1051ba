#include "http/message.h"

#include <doctest/doctest.h>

namespace mq::http {
namespace {

using enum RequestParser::Progress;

// Returns the progress after the header section and, if that is not the end, after the body.
std::expected<RequestParser::Progress, Status> parse_bytes(std::string input) {
  RequestParser parser(4);
  const auto progress = parser.parse_input(input);
  return progress == in_body ? parser.parse_input(input) : progress;
}

TEST_CASE("a header section is parsed with either line ending, before the body is read") {
  for (std::string input : {"GET /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n", "GET /metrics HTTP/1.0\nHost: a\n\n",
                            "GET /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\nbody"}) {
    RequestParser parser(0);
    CHECK(parser.parse_input(input).value() != in_header);
    CHECK(parser.get_request().method == "GET");
    CHECK(parser.get_request().path == "/metrics");
    CHECK(parser.get_request().find_header("host").value() == std::string("a"));
  }
  CHECK(parse_bytes("GET / HTTP/1.1\r\n\r\n").value() == complete);
  CHECK(parse_bytes("GET / HTTP/1.1\r\n").value() == in_header);
  for (const char* malformed_request : {"\r\n\r\n", "GET /\r\n\r\n", "GET / HTTP/1.1\r\nno colon\r\n\r\n",
                                        "PUT / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n"})
    CHECK(parse_bytes(malformed_request).error() == Status::bad_request);
}

TEST_CASE("a chunked body is parsed byte by byte, and its trailer is ignored") {
  RequestParser parser(4);
  std::string input;
  RequestParser::Progress progress = in_header;
  for (const char character : std::string_view(
           "PUT /a?b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n3\r\nyyy\r\n0\r\nName: value\r\n\r\n")) {
    REQUIRE(progress != complete);
    progress = parser.parse_input(input += character).value();
  }
  CHECK(progress == complete);
  CHECK(parser.get_request().query == "b");
  CHECK(parser.get_request().body == "xyyy");
  CHECK(!parser.get_request().find_header("Name"));
}

TEST_CASE("the sizes of a header section and of a body are limited") {
  CHECK(parse_bytes(std::string(max_header_size, 'a')).error() == Status::headers_too_large);
  CHECK(parse_bytes("PUT / HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody").value() == complete);
  CHECK(parse_bytes("PUT / HTTP/1.1\r\nContent-Length: 5\r\n\r\n").error() == Status::content_too_large);
  CHECK(parse_bytes("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n12345").error() ==
        Status::content_too_large);
}

TEST_CASE("Basic credentials are case-insensitive in name and scheme, and split at the first colon") {
  const auto credentials = parse_basic_credentials({.headers = {{"authorization", "BASIC  YTpiOmM="}}}).value();
  CHECK(credentials.user == "a");
  CHECK(credentials.password == "b:c");
  for (const char* invalid_header : {"Basic", "Basic !", "Basic YQ==", "Bearer YTpi"})
    CHECK(!parse_basic_credentials({.headers = {{"Authorization", invalid_header}}}));
}

TEST_CASE("a response header has the length of the body, and closes the connection") {
  CHECK(serialize_header({Status::unauthorized, "text/plain", "body", {{"WWW-Authenticate", "Basic"}}}) ==
        "HTTP/1.1 401 Unauthorized\r\nContent-Type: text/plain\r\nContent-Length: 4\r\nWWW-Authenticate: Basic\r\n"
        "Connection: close\r\n\r\n");
}

}  // namespace
}  // namespace mq::http
