#include "schema/protobuf/library.h"

#include <google/protobuf/stubs/logging.h>

#include <mutex>
#include <span>

namespace mq::schema::protobuf {

// The linker defines the bounds of each section whose name is a C identifier.
using Initializer = void (*)();
[[gnu::visibility("hidden")]] extern const Initializer priority_101_start[] asm("__start_protobuf_init_101");
[[gnu::visibility("hidden")]] extern const Initializer priority_101_stop[] asm("__stop_protobuf_init_101");
[[gnu::visibility("hidden")]] extern const Initializer priority_102_start[] asm("__start_protobuf_init_102");
[[gnu::visibility("hidden")]] extern const Initializer priority_102_stop[] asm("__stop_protobuf_init_102");
[[gnu::visibility("hidden")]] extern const Initializer default_priority_start[] asm("__start_protobuf_init_default");
[[gnu::visibility("hidden")]] extern const Initializer default_priority_stop[] asm("__stop_protobuf_init_default");

void initialize_library() {
  static std::once_flag once_flag;
  std::call_once(once_flag, [] {
    using Section = std::span<const Initializer>;
    for (const Section section : {Section(&priority_101_start[0], &priority_101_stop[0]),
                                  Section(&priority_102_start[0], &priority_102_stop[0]),
                                  Section(&default_priority_start[0], &default_priority_stop[0])})
      for (const Initializer initializer : section) initializer();
    pb::SetLogHandler(nullptr);
  });
}

}  // namespace mq::schema::protobuf
