#pragma once
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq::env {

struct Address {
  std::string host;
  std::uint16_t port = 0;

  friend auto operator<=>(const Address&, const Address&) = default;

  // Parses HOST:PORT or [IPV6]:PORT. The port defaults to 9092, and a PLAINTEXT:// prefix is ignored.
  [[nodiscard]] static Result<Address> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
};

}  // namespace mq::env
