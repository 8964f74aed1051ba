#pragma once
#include <fmt/core.h>

#include <expected>
#include <string>
#include <utility>

#include "base/error_code.h"

namespace mq {

struct Error {
  ErrorCode code = ErrorCode::unknown_server_error;
  std::string message;  // A single line that names the failed operation, its input, and the remedy.
};

template <class T = void>
using Result = std::expected<T, Error>;

template <class... Args>
[[nodiscard]] std::unexpected<Error> make_error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}
[[nodiscard]] inline std::unexpected<Error> make_error(ErrorCode code) { return std::unexpected(Error{code, {}}); }
[[nodiscard]] inline std::unexpected<Error> make_error(Error error) { return std::unexpected(std::move(error)); }

template <class T>
[[nodiscard]] ErrorCode get_error_code(const Result<T>& result) {
  return result ? ErrorCode::none : result.error().code;
}

[[noreturn]] void abort_on_failed_check(const char* condition, const char* file, int line);

}  // namespace mq

// Evaluates to the value of a Result, or returns its error from the enclosing function. Coroutines must use MQ_AWAIT.
#define MQ_TRY(...)                                                                  \
  ({                                                                                 \
    auto mq_result = (__VA_ARGS__);                                                  \
    if (!mq_result) return std::unexpected<mq::Error>(std::move(mq_result).error()); \
    std::move(mq_result).value();                                                    \
  })

// Asserts an internal invariant, also in release builds. It must not be used to validate input.
#define MQ_CHECK(...) ((__VA_ARGS__) ? void() : mq::abort_on_failed_check(#__VA_ARGS__, __FILE__, __LINE__))
