#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/avro/node.h"

namespace mq::schema::avro {

// Returns the default of a float or double field that is written as a string, such as "NaN".
[[nodiscard]] std::optional<double> parse_quoted_default(const Field& field);

// Checks and encodes the defaults of fields. Unions and nested defaults can make that exponential, so the total work of
// an object is limited.
class DefaultValues {
 public:
  // Accepts what Java's parser accepts, which includes any string for an enum, bytes or a fixed.
  [[nodiscard]] Result<> check_default(const Node& record, const Field& field);
  // Returns the binary encoding of the default of `field`, or nothing if it is not a finite value of the field's type.
  [[nodiscard]] const std::optional<std::string>& get_encoded_default(const Field& field);

 private:
  bool consume_steps(std::size_t count) { return (remaining_steps_ -= static_cast<std::int64_t>(count)) >= 0; }
  bool matches_type(const Node& type, const boost::json::value& value);
  bool matches_record(const Node& record, const boost::json::object& object);
  bool encode_field_default(const Field& field, int depth, Buffer& output);
  bool encode_default(const Node& type, const boost::json::value& value, int depth, Buffer& output);
  bool encode_collection(const Node& type, const boost::json::value& value, int depth, Buffer& output);

  std::int64_t remaining_steps_ = std::int64_t{1} << 23;
  std::unordered_map<const Field*, std::optional<std::string>> encoded_defaults_;
};

}  // namespace mq::schema::avro
