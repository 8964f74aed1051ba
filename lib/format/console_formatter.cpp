#include "format/console_formatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/java_text.h"
#include "base/json.h"
#include "base/text.h"

namespace mq::format {
namespace {

constexpr std::string_view deserializer_package = "org.apache.kafka.common.serialization.";

struct DeserializerClass {
  std::string_view name;
  Deserializer deserializer;
  std::size_t input_size = 0;  // 0 allows any size.
};

constexpr auto deserializer_classes = std::to_array<DeserializerClass>({
    {"StringDeserializer", Deserializer::string},
    {"ShortDeserializer", Deserializer::int16, 2},
    {"IntegerDeserializer", Deserializer::int32, 4},
    {"LongDeserializer", Deserializer::int64, 8},
    {"FloatDeserializer", Deserializer::float32, 4},
    {"DoubleDeserializer", Deserializer::float64, 8},
});

Result<> check_input_size(std::string_view field_name, record::NullableBytes bytes, Deserializer deserializer) {
  const auto* const entry = std::ranges::find(deserializer_classes, deserializer, &DeserializerClass::deserializer);
  if (!bytes || entry == deserializer_classes.end() || entry->input_size == 0 || entry->input_size == bytes->size())
    return {};
  return make_error(ErrorCode::invalid_record, "{} needs {} bytes, but the {} has {}", entry->name, entry->input_size,
                    field_name, bytes->size());
}

void print_deserialized(std::string_view bytes, Deserializer deserializer, bool is_terminal, Buffer& output) {
  switch (deserializer) {
    case Deserializer::none:
      return is_terminal ? append_printable(output, bytes) : output.append(bytes);
    case Deserializer::string:
      return is_terminal ? append_printable(output, bytes) : append_java_string(output, bytes);
    case Deserializer::int16:
      return output.append(std::to_string(load_big_endian<std::int16_t>(bytes.data())));
    case Deserializer::int32:
      return output.append(std::to_string(load_big_endian<std::int32_t>(bytes.data())));
    case Deserializer::int64:
      return output.append(std::to_string(load_big_endian<std::int64_t>(bytes.data())));
    case Deserializer::float32:
      return output.append(format_java_number(std::bit_cast<float>(load_big_endian<std::uint32_t>(bytes.data()))));
    case Deserializer::float64:
      return output.append(format_java_number(std::bit_cast<double>(load_big_endian<std::uint64_t>(bytes.data()))));
  }
}

}  // namespace

Result<Deserializer> find_deserializer(std::string_view class_name) {
  std::string known_names;
  for (const DeserializerClass& entry : deserializer_classes) {
    if (class_name.starts_with(deserializer_package) && class_name.substr(deserializer_package.size()) == entry.name)
      return entry.deserializer;
    known_names.append(known_names.empty() ? "" : ",").append(entry.name);
  }
  return make_error(ErrorCode::bad_input, "{} is not supported: mq has {}{{{}}}, and -f json prints any bytes",
                    quote(class_name), deserializer_package, known_names);
}

std::string_view get_timestamp_type(record::Batch batch) {
  if (batch.has_log_append_time()) return "LogAppendTime";
  return batch.get_max_timestamp() < 0 && !batch.get_leader_epoch().is_valid() ? "" : "CreateTime";
}

int ConsoleFormatter::get_column_count() const {
  const std::array columns{prints_timestamp, prints_partition, prints_offset, prints_delivery,
                           prints_epoch,     prints_headers,   prints_key,    prints_value};
  return static_cast<int>(std::ranges::count(columns, true));
}

bool ConsoleFormatter::has_deserializer() const {
  return std::max({key_deserializer, value_deserializer, header_deserializer}) != Deserializer::none;
}

Result<> ConsoleFormatter::check_record(const record::Record& record) const {
  for (const record::Header& header : prints_headers ? record.headers : record::Headers())
    MQ_TRY(check_input_size("header value", header.value, header_deserializer));
  if (prints_key) MQ_TRY(check_input_size("key", record.key, key_deserializer));
  return prints_value ? check_input_size("value", record.value, value_deserializer) : Result<>();
}

void ConsoleFormatter::print_record(const record::Record& record, const Context& context, Buffer& output) const {
  bool has_column = false;
  const auto begin_column = [&](std::string_view text = {}) {
    if (std::exchange(has_column, true)) output.append(column_separator);
    output.append(text);
  };
  const auto print_field = [&](record::NullableBytes bytes, Deserializer deserializer) {
    bytes ? print_deserialized(*bytes, deserializer, context.is_terminal, output) : output.append(null_literal);
  };
  if (prints_timestamp) {
    begin_column(context.timestamp_type.empty() ? "NO_TIMESTAMP"
                                                : fmt::format("{}:{}", context.timestamp_type, record.timestamp));
  }
  if (prints_partition) begin_column(fmt::format("Partition:{}", context.partition));
  if (prints_offset) begin_column(fmt::format("Offset:{}", record.offset));
  // Kafka's console consumer passes neither a delivery count nor a leader epoch to its formatter.
  if (prints_delivery) begin_column("Delivery:NOT_PRESENT");
  if (prints_epoch) begin_column("Epoch:NOT_PRESENT");
  if (prints_headers) {
    begin_column(record.headers.empty() ? "NO_HEADERS" : "");
    for (bool is_first = true; const record::Header& header : record.headers) {
      if (!std::exchange(is_first, false)) output.append(header_separator);
      print_field(header.name, Deserializer::string);
      output.append(":");
      print_field(header.value, header_deserializer);
    }
  }
  if (prints_key) {
    begin_column();
    print_field(record.key, key_deserializer);
  }
  if (prints_value) {
    begin_column();
    print_field(record.value, value_deserializer);
  }
  if (has_column) output.append(line_separator);
}

}  // namespace mq::format
