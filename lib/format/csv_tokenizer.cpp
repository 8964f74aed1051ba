#include "format/csv_tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace mq::format {
namespace {

constexpr unsigned char csv_options = CSV_REPALL_NL;
// libcsv grows its cell buffer by a constant, which is 128 bytes by default.
constexpr std::size_t cell_buffer_increment = 64 << 10;

}  // namespace

CsvTokenizer::CsvTokenizer(char delimiter) {
  csv_init(&parser_, csv_options | CSV_STRICT);
  csv_set_delim(&parser_, delimiter);
  csv_set_space_func(&parser_, [](unsigned char) { return 0; });
  csv_set_blk_size(&parser_, cell_buffer_increment);
}

CsvTokenizer::~CsvTokenizer() { csv_free(&parser_); }

void CsvTokenizer::enable_trimming() {
  csv_set_space_func(&parser_, [](unsigned char character) { return character == ' ' ? 1 : 0; });
}

std::size_t CsvTokenizer::parse_bytes(std::string_view bytes) {
  const auto add_cell = [](void* data, std::size_t size, void* context) {
    auto& tokenizer = *static_cast<CsvTokenizer*>(context);
    if (tokenizer.cell_count_ == tokenizer.cells_.size()) tokenizer.cells_.emplace_back();
    tokenizer.cells_[tokenizer.cell_count_++].assign(static_cast<const char*>(data), size);
  };
  const auto end_row = [](int, void* context) { static_cast<CsvTokenizer*>(context)->is_row_complete_ = true; };
  return csv_parse(&parser_, bytes.data(), bytes.size(), add_cell, end_row, this);
}

Result<bool> CsvTokenizer::add_line(std::string_view line) {
  if (std::exchange(is_row_complete_, false)) cell_count_ = 0;
  for (line.remove_prefix(parse_bytes(line)); !line.empty(); line.remove_prefix(parse_bytes(line))) {
    MQ_CHECK(csv_error(&parser_) == CSV_EPARSE);
    if (parser_.quoted != 0) {
      return make_error(ErrorCode::bad_input,
                        R"(cell {} has text after its closing quote; write a quote inside a quoted cell as "")",
                        cell_count_ + 1);
    }
    if (trim_whitespace({reinterpret_cast<const char*>(parser_.entry_buf), parser_.entry_pos}).empty())
      return make_error(ErrorCode::bad_input, "cell {} has whitespace before its opening quote", cell_count_ + 1);
    // Strict mode also rejects a quote inside an unquoted cell, such as 5" disk, which is unambiguous.
    csv_set_opts(&parser_, csv_options);
    line.remove_prefix(parse_bytes(line.substr(0, 1)));
    csv_set_opts(&parser_, csv_options | CSV_STRICT);
  }
  MQ_CHECK(parse_bytes("\n") == 1);
  return is_row_complete_;
}

bool are_cells_blank(std::span<const std::string> cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return trim_whitespace(cell).empty(); });
}

}  // namespace mq::format
