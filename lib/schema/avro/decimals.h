#pragma once
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "schema/avro/node.h"
#include "schema/avro/numbers.h"

namespace mq::schema::avro {

// Converts values of the logical types decimal and big-decimal. It reuses its buffers between values.
class DecimalConverter {
 public:
  // Appends the contents `bytes` of a value of `type` as a JSON string. Returns false if the value exceeds the
  // precision or is malformed.
  [[nodiscard]] bool append_json(const Node& type, std::string_view bytes, Buffer& output);
  // Appends the binary encoding of `number`. Returns false if it does not fit the precision and scale of `type`.
  [[nodiscard]] bool encode_number(const Node& type, const NumberText& number, Buffer& output);

 private:
  std::string integer_text_;
  std::string integer_bytes_;
  Buffer big_decimal_bytes_;
};

}  // namespace mq::schema::avro
