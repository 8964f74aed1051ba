#include "base/dynamic_loader.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

namespace mq {

void* load_symbol(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY);
  if (void* address = handle ? dlsym(handle, symbol) : nullptr) return address;
  fmt::print(stderr, "mq: {}\n", dlerror());
  std::_Exit(1);
}

}  // namespace mq
