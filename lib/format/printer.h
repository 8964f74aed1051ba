#pragma once
#include <vector>

#include "format/format.h"
#include "record/records.h"

namespace mq::format {

// The parts of a record that have been decoded to JSON. The format json embeds these, instead of quoting them.
struct JsonParts {
  bool has_key = false;
  bool has_value = false;
  // The names of Protobuf messages other than the first of their files.
  std::string_view key_message_name{};
  std::string_view value_message_name{};
};

// Formats records without a per-record allocation.
class Printer {
 public:
  enum class Target { pipe, terminal };  // For a terminal, control bytes in records are escaped.

  [[nodiscard]] static Result<Printer> make(const Format& format, Target target);

  // Sets the topic and partition of the following records.
  void set_source(const TopicPartition& source);
  // Sets the batch of the following records, which only a ConsoleFormatter needs.
  void set_batch(record::Batch batch) { timestamp_type_ = get_timestamp_type(batch); }

  // Applies to the following records.
  void set_json_parts(JsonParts json_parts) { json_parts_ = json_parts; }

  void print_record(const record::Record& record, Buffer& output) const {
    if (!is_plain_lines_) return print_formatted(record, output);
    const std::string_view value = record.value ? *record.value : std::string_view(plain_null_text_);
    char* cursor = output.prepare_write(value.size() + 1);
    std::memcpy(cursor, value.data(), value.size());
    cursor[value.size()] = '\n';
    output.commit_write(value.size() + 1);
  }

 private:
  // Literal `text`, followed by the field that the template letter `directive` selects, if any.
  struct Step {
    std::string text;
    char directive = 0;
  };

  [[nodiscard]] Result<> compile_pattern(std::string_view pattern);
  void print_formatted(const record::Record& record, Buffer& output) const;
  void print_json(const record::Record& record, Buffer& output) const;
  void print_field(char directive, const record::Record& record, Buffer& output) const;
  void print_bytes(record::NullableBytes bytes, Buffer& output) const;

  bool is_plain_lines_ = false;
  bool is_json_ = false;
  JsonParts json_parts_;
  Target target_ = Target::pipe;
  std::vector<Step> steps_;
  TopicPartition source_;
  std::string json_prefix_;
  std::optional<std::string> null_marker_;
  std::string plain_null_text_;
  std::optional<ConsoleFormatter> formatter_;
  std::string_view timestamp_type_;
};

}  // namespace mq::format
