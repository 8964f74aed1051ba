#include "base/bytes.h"

#include <algorithm>

namespace mq {

void Buffer::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return;
  auto new_data = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy_n(data_.get(), size_, new_data.get());
  data_ = std::move(new_data);
  capacity_ = capacity;
}

void Buffer::grow_capacity(std::size_t count) { reserve(std::max({size_ + count, 2 * capacity_, std::size_t{256}})); }

SharedBytes SharedBytes::from_buffer(Buffer buffer) {
  auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {owner, owner->span()};
}

SharedBytes SharedBytes::copy_from(std::string_view bytes) {
  Buffer buffer(bytes.size());
  buffer.append(bytes);
  return from_buffer(std::move(buffer));
}

}  // namespace mq
