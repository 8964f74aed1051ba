#pragma once
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace mq {

// The permanent id of a topic, a cluster or a directory. All zeros means none.
struct Uuid {
  std::uint64_t high_bits = 0;
  std::uint64_t low_bits = 0;

  friend auto operator<=>(const Uuid&, const Uuid&) = default;
  [[nodiscard]] bool is_valid() const { return high_bits != 0 || low_bits != 0; }

  // Returns unpadded base64url, as Kafka does.
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] static std::optional<Uuid> parse(std::string_view text);
};

}  // namespace mq

template <>
struct std::hash<mq::Uuid> {
  std::size_t operator()(const mq::Uuid& id) const { return id.high_bits ^ id.low_bits; }
};
