#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/types.h"
#include "base/uuid.h"
#include "codec/frame.h"

// A generic Reader and Writer for all messages. A message is a struct that lists its fields in wire order:
//
//   struct Heartbeat {
//     std::string group;
//     std::optional<std::string> instance;
//     std::optional<std::int32_t> extra;
//     void visit_fields(auto& f) { f(group)(instance, since(3)).tagged(0, extra); }
//   };
//
// A field that the message version lacks keeps its default value. A std::optional field is nullable. A tagged field is
// omitted if it is null or, if it is not optional, equal to its value-initialized state.
namespace mq::codec {

using Version = std::int16_t;
inline constexpr Version unbounded_version = std::numeric_limits<Version>::max();

struct Versions {
  Version min_version = 0;
  Version max_version = unbounded_version;
  [[nodiscard]] constexpr bool contains(Version version) const {
    return min_version <= version && version <= max_version;
  }
};
constexpr Versions since(Version first_version) { return {first_version, unbounded_version}; }
constexpr Versions until(Version last_version) { return {0, last_version}; }
constexpr Versions between(Version first_version, Version last_version) { return {first_version, last_version}; }

// Flexible versions (KIP-482) have varint lengths, and tagged fields after each struct. mq's own formats use the
// default WireFormat, and are extended with tagged fields.
struct WireFormat {
  Version version = 0;
  bool is_flexible = true;
};

// Kafka's "bytes" type, which is encoded like a string but with a 32-bit length.
struct Blob {
  std::string bytes;
  friend bool operator==(const Blob&, const Blob&) = default;
};

// A decoded element can be far larger than its encoding, so the element count of an untrusted message is limited.
inline constexpr std::size_t max_array_elements = 1'000'000;

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_specialization_of = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_specialization_of<Template<Args...>, Template> = true;

template <class T>
concept HasLength = std::same_as<T, std::string> || std::same_as<T, Blob> || is_specialization_of<T, std::vector>;

// The size in bytes of the length prefix in versions that are not flexible.
template <class T>
inline constexpr int length_width = std::same_as<T, std::string> ? 2 : 4;

// Visits the tagged fields of a struct and skips its untagged fields.
template <class Visit>
struct TaggedFields {
  Version version;
  Visit visit;

  TaggedFields& operator()(auto& /*field*/, Versions /*versions*/ = {}) { return *this; }
  TaggedFields& nullable(Versions /*nullable_versions*/, auto& /*field*/, Versions /*versions*/ = {}) { return *this; }
  TaggedFields& tagged(std::uint32_t tag, auto& field, Versions versions = {}) {
    if (versions.contains(version)) visit(tag, field);
    return *this;
  }
};

// Returns a pointer to the value of the tagged `field`, or null if the field is omitted.
template <class T>
const auto* get_tagged_value(const T& field) {
  if constexpr (is_specialization_of<T, std::optional>) {
    return field ? &*field : nullptr;
  } else {
    return field == T{} ? nullptr : &field;
  }
}

template <class Visit>
void for_each_tagged(auto& message, Version version, Visit visit) {
  TaggedFields<Visit> fields{version, visit};
  message.visit_fields(fields);
}

}  // namespace detail

class Writer {
 public:
  Writer(Frame& frame, WireFormat wire_format) : frame_(frame), wire_format_(wire_format) {}

  template <class T>
  Writer& operator()(const T& field, Versions versions = {}) {
    if (versions.contains(wire_format_.version)) put_value(field);
    return *this;
  }
  // Writes a `field` that may be null only in `nullable_versions`. In other versions, null is written as empty.
  template <class T>
  Writer& nullable(Versions nullable_versions, const std::optional<T>& field, Versions versions = {}) {
    return field || nullable_versions.contains(wire_format_.version) ? (*this)(field, versions)
                                                                     : (*this)(T{}, versions);
  }
  // Tagged fields must be listed in ascending order of `tag`.
  Writer& tagged(std::uint32_t /*tag*/, const auto& /*field*/, Versions /*versions*/ = {}) { return *this; }

  void put_varint(std::uint32_t value);

 private:
  template <class T>
  void put_value(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      put_value(static_cast<std::int8_t>(value));
    } else if constexpr (std::integral<T>) {
      frame_.bytes.append_big_endian(value);
    } else if constexpr (std::same_as<T, double>) {
      put_value(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_enum_v<T>) {
      put_value(std::to_underlying(value));
    } else if constexpr (detail::is_specialization_of<T, StrongInteger>) {
      put_value(value.value);
    } else if constexpr (detail::is_specialization_of<T, std::vector>) {
      put_length(value.size(), 4);
      for (const auto& element : value) put_value(element);
    } else if constexpr (detail::is_specialization_of<T, std::optional>) {
      put_nullable(value);
    } else if constexpr (detail::is_specialization_of<T, std::variant>) {
      // Variants occur only in mq's own formats. The index is stored, so new alternatives must be appended.
      put_varint(value.index());
      std::visit([this](const auto& alternative) { this->put_value(alternative); }, value);
    } else {
      put_struct(const_cast<T&>(value));  // visit_fields() is not const, because Reader also calls it.
    }
  }
  void put_value(const std::string& text);
  void put_value(const Blob& blob);
  void put_value(const Uuid& id);
  void put_value(const Records& records);
  void put_length(std::int64_t length, int width);

  template <class T>
  void put_nullable(const std::optional<T>& value) {
    if constexpr (detail::HasLength<T>) {
      if (!value) put_length(-1, detail::length_width<T>);
    } else {
      put_value(static_cast<std::int8_t>(value ? 1 : -1));
    }
    if (value) put_value(*value);
  }

  void put_struct(auto& message) {
    message.visit_fields(*this);
    if (!wire_format_.is_flexible) return;
    std::uint32_t tagged_field_count = 0;
    detail::for_each_tagged(message, wire_format_.version, [&](auto, auto& field) {
      tagged_field_count += detail::get_tagged_value(field) != nullptr;
    });
    put_varint(tagged_field_count);
    detail::for_each_tagged(message, wire_format_.version, [this](std::uint32_t tag, auto& field) {
      const auto* value = detail::get_tagged_value(field);
      if (!value) return;
      Frame contents;
      Writer(contents, wire_format_)(*value);
      put_varint(tag);
      put_varint(contents.bytes.size());
      frame_.bytes.append(contents.bytes.view());
    });
  }

  Frame& frame_;
  WireFormat wire_format_;
};

// After the first error every read returns zeros, so the caller needs to check is_ok() only once, at the end.
class Reader {
 public:
  // Decoded Records share the ownership of `bytes`.
  Reader(SharedBytes bytes, WireFormat wire_format, std::size_t max_elements = max_array_elements)
      : remaining_bytes_(std::move(bytes)), wire_format_(wire_format), remaining_elements_(max_elements) {}
  // Decoded Records borrow from `bytes`.
  Reader(std::string_view bytes, WireFormat wire_format, std::size_t max_elements = max_array_elements)
      : Reader(SharedBytes{nullptr, {const_cast<char*>(bytes.data()), bytes.size()}}, wire_format, max_elements) {}

  template <class T>
  Reader& operator()(T& field, Versions versions = {}) {
    if (versions.contains(wire_format_.version)) read_value(field);
    return *this;
  }
  template <class T>
  Reader& nullable(Versions nullable_versions, std::optional<T>& field, Versions versions = {}) {
    if (!versions.contains(wire_format_.version)) return *this;
    return nullable_versions.contains(wire_format_.version) ? (*this)(field) : (*this)(field.emplace());
  }
  Reader& tagged(std::uint32_t /*tag*/, auto& /*field*/, Versions /*versions*/ = {}) { return *this; }

  template <class Message>
  [[nodiscard]] Result<Message> read() {
    Message message{};
    read_value(message);
    if (!is_ok()) return make_error(ErrorCode::invalid_request, "malformed message: {}", error_reason_);
    return message;
  }

  void set_wire_format(WireFormat wire_format) { wire_format_ = wire_format; }
  void skip_tagged_fields();
  [[nodiscard]] bool is_ok() const { return error_reason_ == nullptr; }
  [[nodiscard]] std::string_view get_remaining() const { return remaining_bytes_.view(); }

 private:
  template <class T>
  void read_value(T& value) {
    if constexpr (std::same_as<T, bool>) {
      value = read_integer<std::int8_t>() != 0;
    } else if constexpr (std::integral<T>) {
      value = read_integer<T>();
    } else if constexpr (std::same_as<T, double>) {
      value = std::bit_cast<double>(read_integer<std::uint64_t>());
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(read_integer<std::underlying_type_t<T>>());
    } else if constexpr (detail::is_specialization_of<T, StrongInteger>) {
      read_value(value.value);
    } else if constexpr (detail::HasLength<T>) {
      const std::int64_t count = read_length(detail::length_width<T>);
      count < 0 ? set_error("a non-nullable field has a negative length") : read_contents(value, count);
    } else if constexpr (detail::is_specialization_of<T, std::optional>) {
      read_nullable(value);
    } else if constexpr (detail::is_specialization_of<T, std::variant>) {
      read_alternative(value, read_varint());
    } else {
      read_struct(value);
    }
  }
  void read_value(Uuid& id);
  void read_value(Records& records);

  void read_contents(std::string& text, std::size_t count);
  void read_contents(Blob& blob, std::size_t count);
  template <class T>
  void read_contents(std::vector<T>& elements, std::size_t count) {
    if (count > remaining_elements_) return set_error("its arrays are too long: their element count exceeds the limit");
    remaining_elements_ -= count;
    elements.clear();
    while (elements.size() < count && is_ok()) read_value(elements.emplace_back());
  }

  template <class T>
  void read_nullable(std::optional<T>& value) {
    value.reset();
    if constexpr (detail::HasLength<T>) {
      if (const std::int64_t count = read_length(detail::length_width<T>); count >= 0)
        read_contents(value.emplace(), count);
    } else if (read_integer<std::int8_t>() >= 0) {
      read_value(*(value = T{}));
    }
  }

  template <std::size_t index = 0, class Variant>
  void read_alternative(Variant& value, std::size_t stored_index) {
    if constexpr (index == std::variant_size_v<Variant>) {
      set_error("unknown variant index");
    } else {
      stored_index == index ? read_value(value.template emplace<index>())
                            : read_alternative<index + 1>(value, stored_index);
    }
  }

  void read_struct(auto& message) {
    message.visit_fields(*this);
    if (!wire_format_.is_flexible) return;
    for (std::uint32_t count = read_varint(); count > 0 && is_ok(); --count) {
      const std::uint32_t stored_tag = read_varint();
      const std::span<char> contents = read_bytes(read_varint());
      detail::for_each_tagged(message, wire_format_.version, [&]<class T>(std::uint32_t tag, T& field) {
        if (tag != stored_tag) return;
        const std::span<char> following_bytes = std::exchange(remaining_bytes_.bytes, contents);
        if constexpr (!detail::is_specialization_of<T, std::optional>) {
          this->read_value(field);
        } else if constexpr (detail::HasLength<typename T::value_type>) {
          this->read_nullable(field);
        } else {
          this->read_value(*(field = typename T::value_type{}));
        }
        if (is_ok()) remaining_bytes_.bytes = following_bytes;
      });
    }
  }

  template <std::integral T>
  T read_integer() {
    const std::span<char> bytes = read_bytes(sizeof(T));
    return bytes.empty() ? T{} : load_big_endian<T>(bytes.data());
  }
  std::span<char> read_bytes(std::size_t count) {
    if (count > remaining_bytes_.size()) {
      set_error("a field extends beyond the end of the message");
      return {};
    }
    return std::exchange(remaining_bytes_.bytes, remaining_bytes_.bytes.subspan(count)).first(count);
  }
  std::uint32_t read_varint();
  std::int64_t read_length(int width);
  void set_error(const char* reason);

  SharedBytes remaining_bytes_;
  WireFormat wire_format_;
  std::size_t remaining_elements_;
  const char* error_reason_ = nullptr;
};

// `message` must not contain Records.
template <class Message>
[[nodiscard]] std::string encode_message(const Message& message, WireFormat wire_format = {}) {
  Frame frame;
  Writer(frame, wire_format)(message);
  MQ_CHECK(frame.splices.empty());
  return std::string(frame.bytes.view());
}

// Bytes after the message are ignored, because a newer message version may have added them.
template <class Message>
[[nodiscard]] Result<Message> decode_message(std::string_view bytes, WireFormat wire_format = {},
                                             std::size_t max_elements = max_array_elements) {
  return Reader(bytes, wire_format, max_elements).read<Message>();
}

}  // namespace mq::codec
