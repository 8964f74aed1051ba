// simdjson is available only as a shared library, which depends on the shared C++ library. Loading these libraries at
// startup would add a third to the run time of a short command, so they are loaded when JSON is first parsed.
#include <simdjson.h>

#include "base/dynamic_loader.h"

// The only library symbol that simdjson.h references in an optimized build.
auto simdjson::get_active_implementation() -> internal::atomic_ptr<const implementation>& {
  static const auto loaded_function =
      reinterpret_cast<decltype(&get_active_implementation)>(mq::load_symbol(MQ_LATE_simdjson, MQ_SIMDJSON_SYMBOL));
  return loaded_function();
}
