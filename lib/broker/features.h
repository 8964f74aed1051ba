#pragma once
#include <cstdint>
#include <string_view>

namespace mq::broker {

struct Feature {
  std::string_view name;
  std::int16_t level;
};

// Clients read these features, not the API versions, to choose a protocol. Each has only one level.
inline constexpr Feature features[] = {
    {"group.version", 1},
    {"share.version", 2},
    {"streams.version", 1},
    {"transaction.version", 2},
};

}  // namespace mq::broker
