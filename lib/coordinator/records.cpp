#include "coordinator/records.h"

#include <bit>
#include <cstdlib>

namespace mq::coordinator {
namespace {

constexpr std::size_t prefix_size = 2;

// The first version with tagged fields.
template <class Value>
constexpr codec::Version first_flexible_version = Value::wire_format.is_flexible ? Value::wire_format.version : 4;

template <class Key>
Result<StoredRecord<Key>> decode_stored(std::string_view key, record::NullableBytes value) {
  using Value = typename Key::Value;
  StoredRecord<Key> stored_record{MQ_TRY(codec::decode_message<Key>(key.substr(prefix_size), {.is_flexible = false}))};
  if (!value) return stored_record;
  const auto version = MQ_TRY(codec::decode_message<codec::Version>(*value));
  const codec::WireFormat wire_format{std::max<codec::Version>(version, 0), version >= first_flexible_version<Value>};
  stored_record.value = MQ_TRY(codec::decode_message<Value>(value->substr(prefix_size), wire_format, value->size()));
  return stored_record;
}

template <class Record, std::size_t index = 1>
Result<Record> decode_as(std::int16_t type, std::string_view key, record::NullableBytes value) {
  if constexpr (index == std::variant_size_v<Record>) {
    return UnknownRecord{type};
  } else {
    using Key = decltype(std::variant_alternative_t<index, Record>::key);
    if (type != Key::type) return decode_as<Record, index + 1>(type, key, value);
    return MQ_TRY(decode_stored<Key>(key, value));
  }
}

}  // namespace

std::string_view get_state_name(TransactionState state) {
  const auto index = static_cast<std::size_t>(state);
  return index < state_names.size() ? state_names[index] : "Unknown";
}

Result<GroupRecord> decode_group_record(record::NullableBytes key, record::NullableBytes value) {
  const auto type = MQ_TRY(codec::decode_message<std::int16_t>(key.value_or("")));
  return decode_as<GroupRecord>(type == 0 ? OffsetKey::type : type, *key, value);
}

Result<TransactionRecord> decode_transaction_record(record::NullableBytes key, record::NullableBytes value) {
  const auto type = MQ_TRY(codec::decode_message<std::int16_t>(key.value_or("")));
  return decode_as<TransactionRecord>(type, *key, value);
}

Result<ShareRecord> decode_share_record(record::NullableBytes key, record::NullableBytes value) {
  const auto type = MQ_TRY(codec::decode_message<std::int16_t>(key.value_or("")));
  return decode_as<ShareRecord>(type, *key, value);
}

// Uses Java's string hash, which is computed over UTF-16 code units.
std::int32_t get_coordinator_partition(std::string_view id, std::int32_t partition_count) {
  std::uint32_t hash = 0;
  for (std::size_t index = 0; index < id.size();) {
    const auto first_byte = static_cast<unsigned char>(id[index++]);
    const int leading_one_count = std::countl_one(first_byte);
    std::uint32_t code_point = first_byte & (0x7f >> leading_one_count);
    for (int remaining_byte_count = leading_one_count - 1; remaining_byte_count > 0 && index < id.size();
         --remaining_byte_count)
      code_point = code_point << 6 | (id[index++] & 0x3f);
    if (code_point > 0xffff) {
      hash = 31 * hash + 0xd7c0 + (code_point >> 10);
      code_point = 0xdc00 + (code_point & 0x3ff);
    }
    hash = 31 * hash + code_point;
  }
  return hash == 0x80000000 ? 0 : std::abs(static_cast<std::int32_t>(hash)) % partition_count;
}

}  // namespace mq::coordinator
