#pragma once
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/types.h"

namespace mq::coordinator {

inline constexpr Instant no_deadline = Instant::max();

// A timer queue by name. An entry may fire early, so that postponing a deadline costs nothing.
class Deadlines {
 public:
  void schedule_deadline(Instant time, const std::string& name) {
    if (time == no_deadline) return;
    const auto [entry, is_new] = deadlines_by_name_.try_emplace(name, time);
    if (!is_new && entry->second <= time) return;
    queue_.erase({std::exchange(entry->second, time), name});
    queue_.emplace(time, name);
  }

  [[nodiscard]] Instant get_next_deadline() const { return queue_.empty() ? no_deadline : queue_.begin()->first; }

  [[nodiscard]] std::optional<std::string> take_due_entry(Instant now) {
    if (get_next_deadline() > now) return std::nullopt;
    std::string name = std::move(queue_.extract(queue_.begin()).value().second);
    deadlines_by_name_.erase(name);
    return name;
  }

 private:
  std::set<std::pair<Instant, std::string>> queue_;
  std::unordered_map<std::string, Instant> deadlines_by_name_;
};

}  // namespace mq::coordinator
