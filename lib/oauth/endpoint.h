#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "http/client.h"

namespace mq::oauth {

// An endpoint of an issuer, or a file in its stead. Its functions block.
struct Endpoint {
  enum class PlainHttp { loopback_only, allowed };

  std::string path;  // Empty unless the URL has the scheme file.
  http::Url url;
  std::shared_ptr<const security::Tls> tls;

  // `authorities` is as in TlsFiles. An error does not quote `text`, which may contain a password.
  [[nodiscard]] static Result<Endpoint> parse(std::string_view text, const std::string& authorities,
                                              PlainHttp plain_http);

  [[nodiscard]] std::string to_string() const;
  // Sets the address, the TLS context and the timeout of `request`.
  [[nodiscard]] Result<http::ClientResponse> send_request(http::ClientRequest request) const;
  // Returns the contents of the file, or the body of a successful GET request.
  [[nodiscard]] Result<std::string> read_document() const;
};

}  // namespace mq::oauth
