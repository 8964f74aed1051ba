#pragma once
#include <string_view>
#include <utility>

#include "base/result.h"

namespace mq::env {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Formats "cannot <action> <subject>: <cause>", with the error code for the errno value `cause`.
[[nodiscard]] std::unexpected<Error> make_system_error(int cause, std::string_view action,
                                                       std::string_view resource_name);

// Raises the soft limit on open descriptors to the hard limit, and returns it.
std::size_t raise_descriptor_limit();

}  // namespace mq::env
