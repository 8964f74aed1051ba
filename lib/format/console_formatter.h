#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "record/records.h"

namespace mq::format {

enum class Deserializer : std::uint8_t { none, string, int16, int32, int64, float32, float64 };

// Returns the equivalent of the Java class `class_name`. Fails with ErrorCode::bad_input if there is none.
[[nodiscard]] Result<Deserializer> find_deserializer(std::string_view class_name);

// Returns "CreateTime", "LogAppendTime", or an empty string for a batch that was converted from message format 0.
[[nodiscard]] std::string_view get_timestamp_type(record::Batch batch);

// Prints records as the DefaultMessageFormatter of Kafka's console consumer does.
struct ConsoleFormatter {
  struct Context {
    std::int32_t partition = 0;
    std::string_view timestamp_type;
    bool is_terminal = false;
  };

  bool prints_timestamp = false;
  bool prints_partition = false;
  bool prints_offset = false;
  bool prints_delivery = false;
  bool prints_epoch = false;
  bool prints_headers = false;
  bool prints_key = false;
  bool prints_value = true;
  std::string column_separator = "\t";
  std::string line_separator = "\n";
  std::string header_separator = ",";
  std::string null_literal = "null";
  Deserializer key_deserializer = Deserializer::none;
  Deserializer value_deserializer = Deserializer::none;
  Deserializer header_deserializer = Deserializer::none;

  [[nodiscard]] int get_column_count() const;
  [[nodiscard]] bool has_deserializer() const;
  // Fails if a printed field of `record` does not have the size that its deserializer requires.
  [[nodiscard]] Result<> check_record(const record::Record& record) const;
  // `record` must pass check_record().
  void print_record(const record::Record& record, const Context& context, Buffer& output) const;
};

}  // namespace mq::format
