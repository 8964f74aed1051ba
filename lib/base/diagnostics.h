#pragma once
#include <cstdint>
#include <mutex>
#include <string_view>

#include "base/types.h"

// Prints diagnostics and a status line on stderr. A diagnostic replaces the status line. All functions are thread-safe.
namespace mq {

// A command that has waited for this duration prints the cause on stderr.
inline constexpr Millis wait_notice_delay = 5s;

// Prints "mq: <message>".
void print_diagnostic(std::string_view message);
// Returns the number of print_diagnostic() calls so far.
[[nodiscard]] std::uint64_t get_diagnostic_count();

// Replaces the status line. Stderr must be a terminal.
void draw_status_line(std::string_view text);
// Erases the status line. Until the returned lock is released, the functions above block.
std::unique_lock<std::mutex> erase_status_line();

// Writes all of `bytes`, even if `descriptor` is non-blocking. Returns errno, or 0.
int write_fully(int descriptor, std::string_view bytes);

}  // namespace mq
