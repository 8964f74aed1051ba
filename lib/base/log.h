#pragma once
#include <fmt/core.h>

// Broker logging. Client-supplied text must be escaped with quote().
namespace mq::log {

enum class Level { debug, info, warn, error, off };

void set_level(Level level);
enum class Format { text, json };
// A non-empty `source` is added to each line, to distinguish brokers that share a terminal.
void set_layout(Format format, std::string_view source);
void write(Level level, fmt::string_view format, fmt::format_args args);

template <Level level>
struct Writer {
  template <class... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    write(level, format, fmt::make_format_args(args...));
  }
};

inline constexpr Writer<Level::debug> debug;
inline constexpr Writer<Level::info> info;
inline constexpr Writer<Level::warn> warn;
inline constexpr Writer<Level::error> error;

}  // namespace mq::log
