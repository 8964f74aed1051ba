#pragma once
#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/avro/decimals.h"
#include "schema/avro/node.h"
#include "schema/avro/value_error.h"

namespace mq::schema::avro {

// Nulls and names occupy no bytes in a payload, so a short payload could expand to any amount of JSON. Their estimated
// size is limited to base_expansion_limit plus max_expansion_ratio times the size of the payload.
inline constexpr std::int64_t base_expansion_limit = 1 << 20;
inline constexpr std::int64_t max_expansion_ratio = 256;

// Reads Avro's binary encoding. See Codec for the contracts.
class Decoder {
 public:
  [[nodiscard]] Result<> decode_payload(const Node& type, std::string_view payload, Buffer& output);
  [[nodiscard]] Result<> validate_payload(const Node& type, std::string_view payload);

 private:
  template <bool writes_json>
  class Reader;

  DecimalConverter decimal_converter_;
  Buffer discarded_output_;
  ValueError error_;
};

}  // namespace mq::schema::avro
