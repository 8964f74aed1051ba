#pragma once
#include <memory>
#include <vector>

#include "format/format.h"
#include "format/json_record_scanner.h"
#include "record/records.h"

namespace mq::format {

// How the input spelled a key or a value.
enum class TextSyntax : std::uint8_t { unknown, json, string };

// A record read from a file or a pipe. Its views are valid until the next record is read.
struct ParsedRecord {
  record::NullableBytes key;
  record::NullableBytes value;
  std::span<const record::Header> headers;
  std::optional<std::int32_t> partition;
  std::optional<Timestamp> timestamp;
  TextSyntax key_syntax = TextSyntax::unknown;
  TextSyntax value_syntax = TextSyntax::unknown;
  // The Protobuf messages that the input names for this record, or empty strings.
  std::string_view key_message_name{};
  std::string_view value_message_name{};
};

class CsvParser;
class JsonParser;
class KeyExtractor;

// Splits one input into records, as its bytes arrive.
class Parser {
 public:
  // `format` must pass check_input(). `on_notice` is told of skipped CSV rows. An unterminated record of more than
  // `max_record_size` bytes is rejected.
  Parser(Format format, std::size_t max_record_size, NoticeCallback on_notice = [](const std::string&) {});
  ~Parser();

  // `bytes` must begin with get_remaining(), and stay valid until read_next_record() has returned false.
  void set_input(std::string_view bytes, bool is_at_end);
  // Returns false if more bytes are needed, at the end, and on invalid input, which get_status() reports.
  [[nodiscard]] bool read_next_record(ParsedRecord& record);
  // Fast path for lines without a key: returns zero or more of the lines that read_next_record() would return, without
  // consuming them. They are within the next `window_size` bytes, and valid until the next call.
  [[nodiscard]] std::span<const std::string_view> peek_lines(std::size_t window_size);
  // Consumes the first `count` lines returned by peek_lines().
  void take_lines(std::size_t count);
  [[nodiscard]] std::string_view get_remaining() const { return remaining_bytes_; }
  [[nodiscard]] const Result<>& get_status() const { return status_; }
  // Returns the location of the record that was last read or rejected, such as "line 7" or "byte 120".
  [[nodiscard]] std::string get_record_location() const { return format_location(consumed_count_, record_start_); }
  [[nodiscard]] std::string get_next_location() const {
    return format_location(consumed_count_ + continuation_line_count_ + 1, consumed_bytes_);
  }
  // Returns the number of lines or records consumed so far, including skipped empty lines. Of the last record, only the
  // first line is counted.
  [[nodiscard]] std::int64_t get_consumed_count() const { return static_cast<std::int64_t>(consumed_count_); }
  [[nodiscard]] bool is_line_based() const { return is_text_; }

 private:
  [[nodiscard]] bool read_delimited_record(ParsedRecord& record);
  [[nodiscard]] bool read_csv_record(ParsedRecord& record);
  [[nodiscard]] bool apply_field_options(ParsedRecord& record);
  [[nodiscard]] std::size_t find_record_end(std::string_view delimiter);
  [[nodiscard]] std::optional<std::string_view> read_delimited();
  [[nodiscard]] bool read_length_prefixed(ParsedRecord& record);
  [[nodiscard]] bool split_key(std::string_view line, ParsedRecord& record);
  [[nodiscard]] bool split_headers(std::string_view line, ParsedRecord& record);
  [[nodiscard]] bool add_header(std::string_view text);
  [[nodiscard]] std::string format_location(std::uint64_t line, std::uint64_t byte) const;
  bool set_error(std::string message);
  void consume_record(std::size_t size);

  Format format_;
  std::size_t max_record_size_;
  bool has_field_options_;
  bool is_plain_lines_;
  bool is_text_;
  std::unique_ptr<JsonParser> json_parser_;
  std::optional<JsonRecordScanner> json_scanner_;  // Set while the next record is known to span several lines.
  std::unique_ptr<CsvParser> csv_parser_;
  std::unique_ptr<KeyExtractor> key_extractor_;
  std::string_view remaining_bytes_;
  bool is_at_end_ = false;
  std::size_t search_start_ = 0;  // No record ends before this index of `remaining_bytes_`.
  std::uint64_t consumed_count_ = 0;
  std::uint64_t continuation_line_count_ = 0;  // The lines of the last record after its first line.
  std::uint64_t consumed_bytes_ = 0;
  std::uint64_t record_start_ = 0;
  Result<> status_;
  std::vector<std::string_view> lines_;
  std::vector<record::Header> headers_;
};

}  // namespace mq::format
