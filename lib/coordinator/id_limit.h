#pragma once
#include <utility>

#include "base/log.h"

namespace mq::coordinator {

// Limits the groups or transactional ids of one coordinator. Few responses have an error message field, so the first
// rejection of each consecutive series is logged.
class IdLimit {
 public:
  [[nodiscard]] bool check_capacity(std::size_t count, std::size_t max_count, std::string_view entity_name) {
    const bool was_full = std::exchange(is_full_, count >= max_count);
    if (is_full_ && !was_full)
      log::warn("rejecting new {}: their coordinator has {} (coordinator.max.ids)", entity_name, count);
    return !is_full_;
  }

 private:
  bool is_full_ = false;
};

}  // namespace mq::coordinator
