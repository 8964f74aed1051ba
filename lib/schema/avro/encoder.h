#pragma once
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "schema/avro/default_values.h"
#include "schema/avro/json_tokens.h"
#include "schema/avro/node.h"
#include "schema/avro/scalar_encoder.h"
#include "schema/avro/value_error.h"
#include "schema/schema.h"

namespace mq::schema::avro {

// Writes Avro's binary encoding. See Codec for the contract.
class Encoder {
 public:
  [[nodiscard]] Result<> encode_value(const Node& type, std::string_view json, InputStyle style, Buffer& output);

 private:
  // These return false after they set error_.
  bool encode_token(const Node& type, const JsonToken& token, int depth);
  bool encode_collection(const Node& type, const JsonToken& token, int depth);
  bool encode_record(const Node& type, const JsonToken& token, int depth);
  bool encode_unordered_fields(const Node& type, std::size_t first_index, const JsonToken* member, const JsonToken* end,
                               int depth);
  bool encode_missing_field(const Field& field);
  bool encode_union(const Node& type, const JsonToken& token, int depth);
  bool encode_branch(const Node& type, std::uint32_t index, const JsonToken& token, int depth);
  bool encode_plain_union(const Node& type, const JsonToken& token, int depth);
  bool encode_unique_branch(const Node& type, std::span<const std::uint32_t> candidates, const JsonToken& token,
                            int depth);
  bool check_work_limit();

  JsonTokenizer tokenizer_;
  ScalarEncoder scalar_encoder_;
  DefaultValues default_values_;
  std::vector<const JsonToken*> field_values_;  // A stack, with an entry for each field of the unordered records.
  ValueError error_;

  // The state of one call of encode_value().
  InputStyle style_ = InputStyle::json;
  Buffer* output_ = nullptr;
  std::int64_t remaining_work_ = 0;  // In bytes. It bounds the expansion of defaults and the backtracking in unions.
  bool is_error_discarded_ = false;  // One of several branches of an enclosing union is being tried.
  bool is_error_final_ = false;      // No other branch of an enclosing union may be tried.
};

}  // namespace mq::schema::avro
