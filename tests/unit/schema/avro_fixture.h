#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "schema/schema.h"
#include "support/require_value.h"

namespace mq::schema::avro_test {

[[nodiscard]] inline Result<SchemaPointer> parse_avro(std::string text, std::vector<ReferencedSchema> references = {}) {
  SchemaPointer schema = MQ_TRY(parse_schema({SchemaType::avro, std::move(text), std::move(references)}));
  MQ_TRY(schema->check_as_new());
  return schema;
}

// `fields` is the contents of a JSON array.
[[nodiscard]] inline std::string make_record(std::string_view fields, std::string_view name = "R") {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fields);
}

// Returns a union of `count` records. Each but the first has two fields of the preceding record.
[[nodiscard]] inline std::string make_doubling_records(int count, std::string_view first_fields) {
  std::string text = "[" + make_record(first_fields, "R0");
  for (int index = 1; index < count; ++index) {
    const std::string fields = fmt::format(
        R"({{"name":"a","type":"R{0}","default":{{}}}},{{"name":"b","type":"R{0}","default":{{}}}})", index - 1);
    text += "," + make_record(fields, fmt::format("R{}", index));
  }
  return text + "]";
}

template <class T>
[[nodiscard]] std::string get_error_message(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

}  // namespace mq::schema::avro_test
