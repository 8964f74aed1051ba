#pragma once
#include <string>

#include "base/bytes.h"
#include "schema/avro/decimals.h"
#include "schema/avro/json_tokens.h"
#include "schema/avro/node.h"
#include "schema/schema.h"

namespace mq::schema::avro {

// Encodes the types that contain no other type.
class ScalarEncoder {
 public:
  // Returns false if `token` is not a value of `type`. `output` may then have grown.
  [[nodiscard]] bool encode_scalar(const Node& type, const JsonToken& token, InputStyle style, Buffer& output);

 private:
  bool encode_bytes(const Node& type, const JsonToken& token, InputStyle style, Buffer& output);

  DecimalConverter decimal_converter_;
  Buffer discarded_output_;
};

// Returns a message that names the expected `type`, its spelling if that is not obvious, and `token`.
[[nodiscard]] std::string describe_mismatch(const Node& type, const JsonToken& token);

}  // namespace mq::schema::avro
