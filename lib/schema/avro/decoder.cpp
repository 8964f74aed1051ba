#include "schema/avro/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/uuid/uuid_io.hpp>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "base/json.h"
#include "schema/avro/binary_encoding.h"
#include "schema/avro/byte_strings.h"
#include "schema/avro/logical_types.h"
#include "schema/avro/numbers.h"
#include "schema/avro/temporal.h"
#include "schema/schema.h"

namespace mq::schema::avro {
namespace {

[[gnu::flatten]] void append_integer(Buffer& output, std::int64_t value) {
  const fmt::format_int text(value);
  append_short_text(output, {text.data(), text.size()});
}

void append_uuid(Buffer& output, std::string_view bytes) {
  constexpr std::size_t quoted_size = 38;
  boost::uuids::uuid uuid{};
  std::ranges::copy(bytes, uuid.begin());
  char* const start = output.prepare_write(quoted_size);
  *start = *boost::uuids::to_chars(uuid, start + 1) = '"';
  output.commit_write(quoted_size);
}

void append_duration(Buffer& output, std::string_view bytes) {
  for (std::size_t index = 0; index < duration_field_names.size(); ++index) {
    output.append(index == 0 ? "{\"" : ",\"");
    output.append(duration_field_names[index]);
    output.append("\":");
    append_integer(output, load_little_endian<std::uint32_t>(&bytes[index * sizeof(std::uint32_t)]));
  }
  output.append("}");
}

// Returns whether the encoder selects the branch `index` of `union_type` for `json` without the name of the branch.
bool is_branch_implied(const Node& union_type, std::uint32_t index, std::string_view json) {
  const Node& branch = *union_type.branches[index];
  JsonKind kind = JsonKind::integer;
  if (json.front() == '"') {
    kind = JsonKind::string;
  } else if (json.front() == '{') {
    kind = JsonKind::object;
    const bool may_have_one_key = branch.fields.size() == 1 || (branch.type == Type::map && json != "{}");
    if (may_have_one_key && union_type.find_member(json.substr(2, json.find('"', 2) - 2))) return false;
  } else if (is_floating_point(branch.type)) {
    kind = JsonKind::fractional;
  } else if (branch.type != Type::int32 && branch.type != Type::int64) {
    return true;  // A union has at most one null, boolean and array.
  }
  const std::vector<std::uint32_t>& candidates = union_type.candidates[std::to_underlying(kind)].preferred;
  return candidates.size() == 1 && candidates.front() == index;
}

// Replaces the end of `output`, from `start_index`, with an object that has it under the key `name`.
void wrap_in_object(Buffer& output, std::size_t start_index, std::string_view name) {
  const std::size_t value_size = output.size() - start_index;
  const std::size_t prefix_size = name.size() + 4;
  char* const start = output.prepare_write(prefix_size) - value_size;
  std::memmove(start + prefix_size, start, value_size);
  std::copy_n("\":", 2, std::ranges::copy(name, std::copy_n("{\"", 2, start)).out);
  output.commit_write(prefix_size);
  output.append("}");
}

}  // namespace

// Reads one payload. One template both decodes and validates, so that the two accept the same payloads.
template <bool writes_json>
class Decoder::Reader {
 public:
  Reader(Decoder& decoder, std::string_view payload, Buffer& output)
      : cursor_(payload.data()),
        end_(cursor_ + payload.size()),
        remaining_expansion_(base_expansion_limit + max_expansion_ratio * std::ssize(payload)),
        output_(output),
        decimal_converter_(decoder.decimal_converter_),
        error_(decoder.error_) {}

  Result<> read_root(const Node& type) {
    const std::size_t start_size = output_.size();
    if (read_value(type, 0)) [[likely]] {
      if (cursor_ == end_) return {};
      error_.set_message(
          fmt::format("the payload has {} trailing bytes after a value of {}", end_ - cursor_, describe_type(type)));
    }
    output_.resize(start_size);
    return error_.to_error();
  }

 private:
  [[gnu::cold, gnu::noinline]] bool reject_value(const Node& type, std::string_view cause) {
    return error_.set_message(fmt::format("expected {}, but {}", describe_type(type), cause));
  }
  [[gnu::cold, gnu::noinline]] bool reject_number(const Node& type, std::string_view role, std::int64_t number) {
    return reject_value(type, fmt::format("the {} {} is out of range", role, number));
  }
  [[gnu::cold, gnu::noinline]] bool reject_expansion() {
    return error_.set_message(fmt::format("the JSON would exceed the limit of {} bytes plus {} times the payload size",
                                          base_expansion_limit, max_expansion_ratio));
  }

  [[gnu::always_inline]] bool add_expansion(std::size_t size) {
    return (remaining_expansion_ -= static_cast<std::int64_t>(size)) >= 0 || reject_expansion();
  }
  [[gnu::always_inline]] void write_text(std::string_view text) {
    if constexpr (writes_json) append_short_text(output_, text);
  }

  [[gnu::always_inline]] bool read_long(const Node& type, std::int64_t& value) {
    return take_long(cursor_, end_, value) || reject_value(type, "a varint is truncated or has more than 64 bits");
  }
  [[gnu::always_inline]] bool read_index(const Node& type, std::size_t count, std::int64_t& index) {
    return read_long(type, index) && (static_cast<std::size_t>(index) < count || reject_number(type, "index", index));
  }
  [[gnu::always_inline]] bool read_bytes(const Node& type, std::size_t size, std::string_view& bytes) {
    if (size > static_cast<std::size_t>(end_ - cursor_)) return reject_value(type, "the payload is truncated");
    bytes = {cursor_, size};
    cursor_ += size;
    return true;
  }
  [[gnu::always_inline]] bool read_sized_bytes(const Node& type, std::string_view& bytes) {
    std::int64_t size = 0;
    return read_long(type, size) && (size >= 0 || reject_number(type, "length", size)) &&
           read_bytes(type, static_cast<std::size_t>(size), bytes);
  }

  [[gnu::always_inline]] bool read_string(const Node& type, std::string_view& text) {
    if (!read_sized_bytes(type, text)) return false;
    if constexpr (!writes_json) {
      if (std::ranges::fold_left(text, 0U, std::bit_or()) < 0x80) return true;
      output_.clear();
    }
    return append_json_string(output_, text) || reject_value(type, "a string is not valid UTF-8");
  }

  bool read_value(const Node& type, int depth) {
    std::string_view bytes;
    switch (type.type) {
      case Type::null:
        write_text("null");
        return true;
      case Type::boolean:
        if (!read_bytes(type, 1, bytes)) return false;
        if ((bytes[0] & ~1) != 0) return reject_number(type, "byte", static_cast<unsigned char>(bytes[0]));
        bytes[0] != 0 ? write_text("true") : write_text("false");
        return true;
      case Type::int32:
      case Type::int64:
        return read_integer(type);
      case Type::float32:
        return read_floating_point<float>(type);
      case Type::float64:
        return read_floating_point<double>(type);
      case Type::string:
        return read_string(type, bytes);
      case Type::bytes:
        return read_sized_bytes(type, bytes) && convert_bytes(type, bytes);
      case Type::fixed:
        return read_bytes(type, type.size, bytes) && convert_bytes(type, bytes);
      case Type::enumeration:
        return read_symbol(type);
      case Type::union_type:
        return read_union(type, depth);
      default:
        if (depth == max_value_nesting) return error_.set_nesting_exceeded();
        return type.type == Type::record ? read_record(type, depth + 1) : read_collection(type, depth + 1);
    }
  }

  bool read_integer(const Node& type) {
    std::int64_t value = 0;
    if (!read_long(type, value)) return false;
    if (type.type == Type::int32 && !std::in_range<std::int32_t>(value)) return reject_number(type, "value", value);
    if (writes_json && (type.logical_type == LogicalType::none || !append_temporal(type, value, output_)))
      append_integer(output_, value);
    return true;
  }

  template <class Number>
  bool read_floating_point(const Node& type) {
    std::string_view bytes;
    if (!read_bytes(type, sizeof(Number), bytes)) return false;
    if constexpr (writes_json) append_floating_point(output_, load_little_endian<Number>(bytes.data()));
    return true;
  }

  bool convert_bytes(const Node& type, std::string_view bytes) {
    if (type.logical_type == LogicalType::decimal || type.logical_type == LogicalType::big_decimal) {
      if constexpr (!writes_json) output_.clear();
      return add_expansion(type.scale) && (decimal_converter_.append_json(type, bytes, output_) ||
                                           reject_value(type, "the value is malformed or exceeds the precision"));
    }
    if constexpr (writes_json) {
      if (type.logical_type == LogicalType::uuid)
        append_uuid(output_, bytes);
      else if (type.logical_type == LogicalType::duration)
        append_duration(output_, bytes);
      else
        append_byte_string(output_, bytes);
    }
    return true;
  }

  bool read_symbol(const Node& type) {
    std::int64_t index = 0;
    if (!read_index(type, type.symbols.size(), index)) return false;
    write_text("\"");
    write_text(type.symbols[index]);
    write_text("\"");
    return add_expansion(type.symbols[index].size());
  }

  bool read_union(const Node& type, int depth) {
    std::int64_t index = 0;
    if (!read_index(type, type.branches.size(), index)) return false;
    const Node& branch = *type.branches[index];
    const std::size_t start_index = output_.size();
    if (!add_expansion(branch.full_name.size()) || !read_value(branch, depth)) return false;
    if (writes_json && !is_branch_implied(type, static_cast<std::uint32_t>(index), output_.view().substr(start_index)))
      wrap_in_object(output_, start_index, branch.full_name);
    return true;
  }

  bool read_record(const Node& type, int depth) {
    write_text("{");
    for (const Field& field : type.fields) {
      write_text(field.json_prefix);
      if (!add_expansion(field.json_prefix.size()) || !read_value(*field.type, depth))
        return error_.prepend_field(field.name);
    }
    write_text("}");
    return true;
  }

  // An array or a map is a sequence of blocks. A negative item count is followed by the size of the block.
  bool read_collection(const Node& type, int depth) {
    type.type == Type::array ? write_text("[") : write_text("{");
    for (std::int64_t item_index = 0, count = 0;; item_index += count) {
      if (!read_long(type, count)) return false;
      if (count == 0) break;
      if (count > remaining_expansion_ || count < -remaining_expansion_)
        return reject_number(type, "item count", count);
      const bool has_block_size = count < 0;
      std::int64_t block_size = 0;
      if (has_block_size && !read_long(type, block_size)) return false;
      const char* const block_start = cursor_;
      count = std::abs(count);
      if (!read_items(type, item_index, item_index + count, depth)) return false;
      if (has_block_size && cursor_ - block_start != block_size)
        return reject_value(type, fmt::format("a block of {} bytes declares {}", cursor_ - block_start, block_size));
    }
    type.type == Type::array ? write_text("]") : write_text("}");
    return true;
  }

  bool read_items(const Node& type, std::int64_t index, std::int64_t end_index, int depth) {
    for (; index < end_index; ++index) {
      const char* const item_start = cursor_;
      const std::int64_t start_expansion = remaining_expansion_;
      if (!add_expansion(sizeof "null")) return false;
      if (index > 0) write_text(",");
      std::string_view key;
      if (type.type == Type::map) {
        if (!read_string(type, key)) return false;
        write_text(":");
      }
      if (!read_value(*type.item_type, depth))
        return type.type == Type::map ? error_.prepend_key(key) : error_.prepend_index(index);
      // The items of an empty encoding are all equal, so one validates the block.
      if (std::int64_t expansion = 0; !writes_json && cursor_ == item_start)
        return __builtin_mul_overflow(start_expansion - remaining_expansion_, end_index - index - 1, &expansion)
                   ? reject_expansion()
                   : add_expansion(expansion);
    }
    return true;
  }

  const char* cursor_;
  const char* const end_;
  std::int64_t remaining_expansion_;
  Buffer& output_;
  DecimalConverter& decimal_converter_;
  ValueError& error_;
};

Result<> Decoder::decode_payload(const Node& type, std::string_view payload, Buffer& output) {
  return Reader<true>(*this, payload, output).read_root(type);
}

Result<> Decoder::validate_payload(const Node& type, std::string_view payload) {
  discarded_output_.clear();
  return Reader<false>(*this, payload, discarded_output_).read_root(type);
}

}  // namespace mq::schema::avro
