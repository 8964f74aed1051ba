#pragma once
#include <fmt/format.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <functional>
#include <string>

namespace mq {

// A distinct integer type, so that swapped arguments fail to compile. As on the wire, -1 means none.
template <class Tag, class Integer>
struct StrongInteger {
  Integer value = -1;

  constexpr StrongInteger() = default;
  constexpr explicit StrongInteger(Integer number) : value(number) {}
  [[nodiscard]] constexpr bool is_valid() const { return value >= 0; }

  friend constexpr auto operator<=>(StrongInteger, StrongInteger) = default;
  friend constexpr StrongInteger operator+(StrongInteger base, Integer delta) {
    return StrongInteger(base.value + delta);
  }
  friend constexpr StrongInteger operator-(StrongInteger base, Integer delta) {
    return StrongInteger(base.value - delta);
  }
  friend constexpr Integer operator-(StrongInteger left, StrongInteger right) { return left.value - right.value; }
};

using Offset = StrongInteger<struct OffsetTag, std::int64_t>;
using LeaderEpoch = StrongInteger<struct EpochTag, std::int32_t>;
using NodeId = StrongInteger<struct NodeIdTag, std::int32_t>;
using ProducerId = StrongInteger<struct ProducerIdTag, std::int64_t>;
using ProducerEpoch = std::int16_t;

using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Millis = std::chrono::milliseconds;
using Timestamp = std::int64_t;  // Milliseconds since 1970, as records carry them; -1 means none.
using namespace std::chrono_literals;

struct TopicPartition {
  std::string topic;
  std::int32_t partition = 0;

  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
  // Returns "orders-3", which is also the name of the partition's log directory.
  [[nodiscard]] std::string to_string() const { return topic + '-' + std::to_string(partition); }
};

using Job = std::move_only_function<void()>;
template <class T>
using Callback = std::move_only_function<void(T)>;

// For std::visit.
template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

}  // namespace mq

template <class Tag, class Integer>
struct fmt::formatter<mq::StrongInteger<Tag, Integer>> : fmt::formatter<Integer> {
  template <class Context>
  auto format(mq::StrongInteger<Tag, Integer> number, Context& context) const {
    return fmt::formatter<Integer>::format(number.value, context);
  }
};

template <class Tag, class Integer>
struct std::hash<mq::StrongInteger<Tag, Integer>> {
  std::size_t operator()(mq::StrongInteger<Tag, Integer> number) const { return std::hash<Integer>{}(number.value); }
};
