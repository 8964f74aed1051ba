#pragma once
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace mq {

// Borrowed bytes are a std::string_view, or a std::span<char> if they are mutable.

template <std::integral T>
[[nodiscard]] T load_big_endian(const char* cursor) {
  T value;
  std::memcpy(&value, cursor, sizeof value);
  return std::endian::native == std::endian::big ? value : std::byteswap(value);
}

template <std::integral T>
void store_big_endian(char* cursor, T value) {
  if (std::endian::native != std::endian::big) value = std::byteswap(value);
  std::memcpy(cursor, &value, sizeof value);
}

// A growable byte buffer. Unlike std::string, it does not zero-initialize its capacity.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t capacity) { reserve(capacity); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  [[nodiscard]] char* data() { return data_.get(); }
  [[nodiscard]] const char* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::string_view view() const { return {data(), size_}; }
  [[nodiscard]] std::span<char> span() { return {data(), size_}; }

  void reserve(std::size_t capacity);
  // Returns at least `count` writable bytes after the contents. commit_write() adds the written bytes to size().
  [[nodiscard]] char* prepare_write(std::size_t count) {
    if (capacity_ - size_ < count) grow_capacity(count);
    return data() + size_;
  }
  void commit_write(std::size_t count) { size_ += count; }
  void resize(std::size_t size) {
    reserve(size);
    size_ = size;
  }
  void clear() { size_ = 0; }

  void append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(prepare_write(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  template <std::integral T>
  void append_big_endian(T value) {
    store_big_endian(prepare_write(sizeof value), value);
    size_ += sizeof value;
  }

 private:
  void grow_capacity(std::size_t count);

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// Returns true if no other thread or object shares `pointer`, so that the pointee may be modified.
template <class T>
[[nodiscard]] bool is_sole_owner(const std::shared_ptr<T>& pointer) {
  // Incrementing the count synchronizes with the thread that last released a reference; reading it would not.
  return std::shared_ptr<T>(pointer).use_count() == 2;
}

// A byte range with shared ownership of its storage.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::span<char> bytes;

  [[nodiscard]] static SharedBytes from_buffer(Buffer buffer);
  [[nodiscard]] static SharedBytes copy_from(std::string_view bytes);
  [[nodiscard]] std::string_view view() const { return {bytes.data(), bytes.size()}; }
  [[nodiscard]] std::size_t size() const { return bytes.size(); }
};

}  // namespace mq
