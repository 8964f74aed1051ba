#pragma once
#include <string_view>

#include "base/bytes.h"
#include "base/types.h"
#include "format/jq_program.h"
#include "format/jq_value.h"
#include "format/json_document.h"
#include "record/records.h"

namespace mq::format {

// Builds the input of a jq program: the object that the format json prints for a record, in which a value that is JSON
// is parsed. It omits the fields that the program cannot observe.
class JqInputBuilder {
 public:
  // `program` must outlive the builder.
  explicit JqInputBuilder(const JqProgram& program) : program_(program) {}

  [[nodiscard]] JqValue build_input(const TopicPartition& source, const record::Record& record);
  // Returns true if the last input has a "value" that is neither an object nor an array.
  [[nodiscard]] bool has_scalar_value() const { return has_scalar_value_; }
  [[nodiscard]] bool has_null_value() const { return has_null_value_; }
  // Returns true if the last input has a large integer that no literal of the program makes comparable.
  [[nodiscard]] bool has_rounded_integer() const { return has_rounded_integer_; }

 private:
  // Sets the field `name` of `object`, or `name`_base64 if `bytes` is not UTF-8.
  void set_bytes_field(JqValue& object, std::string_view name, record::NullableBytes bytes);
  [[nodiscard]] JqValue convert_record_value(record::NullableBytes value, const FieldSelection& selection);
  [[nodiscard]] Result<JqValue> convert_json(ondemand::value& value, const FieldSelection& selection, int depth);
  [[nodiscard]] JqValue convert_token(std::string_view token);

  const JqProgram& program_;
  JsonDocument document_;
  Buffer scratch_;
  bool has_scalar_value_ = false;
  bool has_null_value_ = false;
  bool has_rounded_integer_ = false;
};

}  // namespace mq::format
