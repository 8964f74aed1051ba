#include "env/clock.h"

#include <unistd.h>

#include "base/result.h"

namespace mq::env {
namespace {

class SystemClock final : public Clock {
 public:
  Instant now() const override { return std::chrono::steady_clock::now(); }
  Timestamp get_wall_time() const override {
    return std::chrono::duration_cast<Millis>(std::chrono::system_clock::now().time_since_epoch()).count();
  }
  std::uint64_t generate_random() override {
    std::uint64_t value = 0;
    MQ_CHECK(getentropy(&value, sizeof value) == 0);
    return value;
  }
};

}  // namespace

Clock& get_system_clock() {
  static SystemClock clock;
  return clock;
}

}  // namespace mq::env
