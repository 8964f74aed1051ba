#pragma once

namespace mq {

// Exits the process, as the dynamic linker would, if `library` or `symbol` is missing.
[[nodiscard]] void* load_symbol(const char* library, const char* symbol);

}  // namespace mq

// Resolves a C function of a shared library on its first call. Loading a library at startup takes longer than the rest
// of a short command.
#define MQ_LATE(library, function)                                                                                     \
  ([] {                                                                                                                \
    static const auto function_pointer = reinterpret_cast<decltype(&(function))>(mq::load_symbol(library, #function)); \
    return function_pointer;                                                                                           \
  }())
