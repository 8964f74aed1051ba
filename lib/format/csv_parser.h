#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "format/csv_tokenizer.h"
#include "format/line_decoder.h"
#include "format/parser.h"

namespace mq::format {

// Reads the format csv: each row below the header becomes a record whose value is a JSON object.
class CsvParser {
 public:
  // `format` must outlive the parser.
  CsvParser(const Format& format, std::size_t max_record_size, NoticeCallback on_notice)
      : format_(format), max_record_size_(max_record_size), on_notice_(std::move(on_notice)) {}

  // Removes the bytes that it has buffered from `input`.
  void add_input(std::string_view& input, bool is_at_end);
  // Returns false if more input is needed, and at the end.
  [[nodiscard]] Result<bool> read_record(ParsedRecord& record);
  // Return the first and the last line number of the row that was last read or rejected.
  [[nodiscard]] std::uint64_t get_first_line() const { return first_line_; }
  [[nodiscard]] std::uint64_t get_last_line() const { return last_line_; }

 private:
  [[nodiscard]] Result<bool> detect_layout();
  [[nodiscard]] Result<std::optional<std::string_view>> read_line();
  [[nodiscard]] Result<bool> read_row();
  [[nodiscard]] Result<> read_header(std::span<const std::string> cells);
  [[nodiscard]] Result<> check_cell_count(std::span<const std::string> cells) const;
  [[nodiscard]] bool is_repeated_header(std::span<const std::string> cells) const;
  void report_unusual_row(std::span<const std::string> cells);
  [[nodiscard]] Result<> convert_row(std::span<const std::string> cells, ParsedRecord& record);

  const Format& format_;
  std::size_t max_record_size_;
  NoticeCallback on_notice_;
  LineDecoder decoder_;
  bool is_at_end_ = false;
  std::vector<std::string> sample_lines_;  // The first lines of the input, which determine the layout.
  std::size_t sample_size_ = 0;
  std::size_t nonblank_sample_count_ = 0;
  std::optional<CsvTokenizer> tokenizer_;  // Set once the layout is known.
  std::uint64_t first_line_ = 0;
  std::uint64_t last_line_ = 0;
  std::size_t open_row_size_ = 0;  // The size of the lines of an incomplete row.

  std::uint64_t header_line_ = 0;
  std::vector<std::string> column_names_;
  std::vector<std::string> json_prefixes_;  // The text before each column's value, such as ,"id":
  std::size_t header_cell_count_ = 0;       // Includes the empty cells after the last name.
  std::optional<std::size_t> key_column_;
  bool has_reported_total_ = false;
  bool has_reported_empty_key_ = false;
  Buffer value_;
};

}  // namespace mq::format
