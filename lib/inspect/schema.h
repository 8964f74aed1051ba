#pragma once
#include <algorithm>

#include "base/json.h"
#include "codec/codec.h"

// Messages for codec::Reader whose fields have names, so that one declaration serves to decode and to print a record:
//
//   using Topic = Struct<Field<"name", String>, Field<"id", Uuid, since(1)>, Tagged<0, "replicas", Array<Int32>>>;
//
// A field that the message's version lacks is not printed, and neither is a tagged field that is absent, or null
// without being declared Nullable.
namespace mq::inspect::schema {

using codec::between;
using codec::since;
using codec::Version;
using codec::Versions;

using Int8 = std::int8_t;
using Int16 = std::int16_t;
using Int32 = std::int32_t;
using Int64 = std::int64_t;
using Port = std::uint16_t;
enum class Float64 : std::uint64_t {};
using String = std::string;
using Bytes = codec::Blob;
template <class T>
using Array = std::vector<T>;
template <class T>
using Nullable = std::optional<T>;

template <std::size_t size>
struct FieldName {
  consteval FieldName(const char (&literal)[size]) { std::copy_n(literal, size, text); }
  char text[size]{};
};

// The plain text of a struct is enclosed in braces, and the plain text of an array in brackets, to show the nesting.
[[nodiscard]] ReportValue make_struct_value(const ReportRow& fields);
[[nodiscard]] ReportValue make_array_value(const std::vector<ReportValue>& elements);
[[nodiscard]] ReportValue make_scalar_value(const Bytes& bytes);  // Encodes in base64.
[[nodiscard]] ReportValue make_scalar_value(Uuid id);
[[nodiscard]] ReportValue make_scalar_value(Float64 bits);

template <class T>
[[nodiscard]] ReportValue make_value(const T& value, Version version) {
  if constexpr (codec::detail::is_specialization_of<T, std::optional>) {
    return value ? make_value(*value, version) : ReportValue();
  } else if constexpr (codec::detail::is_specialization_of<T, std::vector>) {
    std::vector<ReportValue> elements;
    elements.reserve(value.size());
    for (const auto& element : value) elements.push_back(make_value(element, version));
    return make_array_value(elements);
  } else if constexpr (requires { make_scalar_value(value); }) {
    return make_scalar_value(value);
  } else if constexpr (requires { value.make_value(version); }) {
    return value.make_value(version);
  } else {
    return value;
  }
}

template <FieldName name, class T, Versions versions = Versions{}>
struct Field {
  T value{};

  void visit_field(auto& visitor) { visitor(value, versions); }
  void add_to(ReportRow& row, Version version) const {
    if (versions.contains(version)) row.add_field(name.text, schema::make_value(value, version));
  }
};

template <std::uint32_t tag, FieldName name, class T, Versions versions = Versions{}>
struct Tagged {
  std::optional<T> value;

  void visit_field(auto& visitor) { visitor.tagged(tag, value, versions); }
  void add_to(ReportRow& row, Version version) const {
    if (value) row.add_field(name.text, schema::make_value(*value, version));
  }
};

template <class... Fields>
struct Struct : Fields... {
  void visit_fields([[maybe_unused]] auto& visitor) { (Fields::visit_field(visitor), ...); }
  void add_fields([[maybe_unused]] ReportRow& row, [[maybe_unused]] Version version) const {
    (Fields::add_to(row, version), ...);
  }
  [[nodiscard]] ReportValue make_value(Version version) const {
    ReportRow row;
    add_fields(row, version);
    return make_struct_value(row);
  }
};

// A nullable struct as the contents of a tagged field: either the byte 0, or the byte 1 followed by the struct. The
// Reader consumes the byte 0 as the count of this struct's own tagged fields.
template <class T>
struct TaggedNullableStruct {
  std::optional<T> value;

  void visit_fields(auto& visitor) {
    if constexpr (requires { visitor.get_remaining(); }) {
      if (visitor.get_remaining().starts_with('\0')) return;
      Int8 presence_flag = 0;
      visitor(presence_flag);
      value.emplace().visit_fields(visitor);
    }
  }
  [[nodiscard]] ReportValue make_value(Version version) const { return schema::make_value(value, version); }
};

// Decodes `bytes` and appends the fields to `row`.
using Decoder = Result<> (*)(std::string_view bytes, codec::WireFormat wire_format, ReportRow& row);

template <class Message>
[[nodiscard]] Result<> decode_fields(std::string_view bytes, codec::WireFormat wire_format, ReportRow& row) {
  // The element limit is the input size, because each element takes at least one byte.
  const auto message = codec::decode_message<Message>(bytes, wire_format, bytes.size());
  if (!message) return make_error(message.error());
  message->add_fields(row, wire_format.version);
  return {};
}

// One row of a table of record types.
struct RecordType {
  std::int32_t id = 0;
  std::string_view kind;
  Decoder decode_key = nullptr;  // Null if the key has no fields.
  Decoder decode_value = nullptr;
  Version max_version = 0;
  Version first_flexible_version = 0;
};

// Fails if `types` has no row with that `id`.
[[nodiscard]] Result<const RecordType*> find_record_type(std::span<const RecordType> types, std::int64_t id);
// Fails if `type` does not support `version`, or if `bytes` are malformed.
[[nodiscard]] Result<> decode_value(const RecordType& type, std::int64_t version, std::string_view bytes,
                                    ReportRow& row);

}  // namespace mq::inspect::schema
