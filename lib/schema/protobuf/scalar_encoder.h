#pragma once
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/protobuf/message_table.h"

namespace mq::schema::protobuf {

struct JsonScalar {
  std::string_view text;  // The contents of a string, or any other token.
  bool is_string;
};

// Appends one element of `field`, with its tag unless the field is packed. Omits a default that has no presence.
[[nodiscard]] Result<> encode_scalar(const FieldEntry& field, JsonScalar scalar, Buffer& output);
[[nodiscard, gnu::cold]] std::unexpected<Error> make_type_error(std::string_view expected_type, JsonScalar scalar);

}  // namespace mq::schema::protobuf
