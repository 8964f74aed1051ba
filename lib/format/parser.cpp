#include "format/parser.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "format/csv_parser.h"
#include "format/json_parser.h"
#include "format/key_extractor.h"
#include "format/line_decoder.h"

namespace mq::format {
namespace {

constexpr std::size_t length_prefix_size = 4;
// The maximum size of one byte in JSON: \u00XX.
constexpr std::size_t max_json_expansion = 6;

// Returns true if `line` starts an object, and ends where an indenting writer would break a line.
bool starts_indented_object(std::string_view line) {
  if (line.ends_with('}')) [[likely]]
    return false;
  line = trim_whitespace(line.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  return line.starts_with('{') && std::string_view("{[,:").contains(line.back());
}

}  // namespace

Parser::Parser(Format format, std::size_t max_record_size, NoticeCallback on_notice)
    : format_(std::move(format)),
      max_record_size_(max_record_size),
      has_field_options_(format_.key_field || format_.null_marker),
      is_plain_lines_(format_.kind == Format::Kind::lines && !format_.delimiter && !format_.key_separator &&
                      !has_field_options_ && !format_.header_syntax),
      is_text_(format_.kind == Format::Kind::json || format_.kind == Format::Kind::csv ||
               (format_.kind == Format::Kind::lines && !format_.delimiter)) {
  MQ_CHECK(format_.kind != Format::Kind::pattern);
  if (format_.kind == Format::Kind::json) json_parser_ = std::make_unique<JsonParser>();
  if (format_.kind == Format::Kind::csv) {
    csv_parser_ = std::make_unique<CsvParser>(format_, max_record_size, std::move(on_notice));
  } else if (format_.key_field) {
    key_extractor_ = std::make_unique<KeyExtractor>(*format_.key_field);
  }
}

Parser::~Parser() = default;

void Parser::set_input(std::string_view bytes, bool is_at_end) {
  remaining_bytes_ = bytes;
  is_at_end_ = is_at_end;
  if (csv_parser_) csv_parser_->add_input(remaining_bytes_, is_at_end);
}

std::string Parser::format_location(std::uint64_t line, std::uint64_t byte) const {
  return is_text_ ? fmt::format("line {}", line) : fmt::format("byte {}", byte);
}

bool Parser::set_error(std::string message) {
  status_ = make_error(Error{ErrorCode::bad_input, std::move(message)});
  is_plain_lines_ = false;
  return false;
}

void Parser::consume_record(std::size_t size) {
  record_start_ = std::exchange(consumed_bytes_, consumed_bytes_ + size);
  remaining_bytes_.remove_prefix(size);
  search_start_ = 0;
  consumed_count_ += 1 + std::exchange(continuation_line_count_, 0);
}

std::span<const std::string_view> Parser::peek_lines(std::size_t window_size) {
  if (!is_plain_lines_ || consumed_count_ == 0) return {};
  lines_.clear();
  std::string_view window = remaining_bytes_.substr(0, window_size);
  for (std::size_t end = 0; (end = window.find('\n')) != std::string_view::npos; window.remove_prefix(end + 1)) {
    if (format_.skips_blank_lines && trim_whitespace(window.substr(0, end)).empty()) break;
    lines_.emplace_back(window.data(), end - (end > 0 && window[end - 1] == '\r'));
  }
  return lines_;
}

void Parser::take_lines(std::size_t count) {
  if (count == 0) return;
  const std::string_view last_line = lines_[count - 1];
  consume_record(remaining_bytes_.find('\n', last_line.data() + last_line.size() - remaining_bytes_.data()) + 1);
  consumed_count_ += count - 1;
}

bool Parser::read_next_record(ParsedRecord& record) {
  if (!status_) return false;
  if (csv_parser_) return read_csv_record(record);
  const bool has_record =
      format_.kind == Format::Kind::length ? read_length_prefixed(record) : read_delimited_record(record);
  return has_record && (!has_field_options_ || apply_field_options(record));
}

bool Parser::apply_field_options(ParsedRecord& record) {
  if (record.value == format_.null_marker) record.value.reset();
  // A tombstone has no fields, so it keeps its key.
  if (key_extractor_ && record.value) {
    const Result<record::NullableBytes> key = key_extractor_->extract_key(*record.value);
    if (!key) return set_error(key.error().message);
    record.key = *key;
    record.key_syntax = TextSyntax::string;
  }
  if (record.key == format_.null_marker) record.key.reset();
  return true;
}

bool Parser::read_csv_record(ParsedRecord& record) {
  const Result<bool> has_record = csv_parser_->read_record(record);
  if (has_record && !*has_record) return false;
  consumed_count_ = csv_parser_->get_first_line();
  if (!has_record) return set_error(has_record.error().message);
  record.key_syntax = TextSyntax::string;
  continuation_line_count_ = csv_parser_->get_last_line() - consumed_count_;
  return true;
}

bool Parser::read_delimited_record(ParsedRecord& record) {
  while (const auto chunk = read_delimited()) {
    if (!json_parser_ && format_.key_separator && trim_whitespace(*chunk).empty() &&
        !chunk->contains(*format_.key_separator) && !format_.allows_missing_separator)
      continue;
    if ((key_extractor_ || format_.skips_blank_lines) && format_.kind == Format::Kind::lines &&
        trim_whitespace(*chunk).empty())
      continue;
    if (!json_parser_) return split_key(*chunk, record);
    // Each of several concatenated files may start with a byte order mark.
    const std::string_view line = chunk->substr(chunk->starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    if (trim_whitespace(line).empty()) continue;
    const Result<> parse_result = json_parser_->parse_line(line, record);
    return parse_result || set_error(parse_result.error().message);
  }
  return false;
}

std::size_t Parser::find_record_end(std::string_view delimiter) {
  if (!json_scanner_) [[likely]] {
    const std::size_t end = remaining_bytes_.find(delimiter, search_start_);
    if (!json_parser_ || end == std::string_view::npos || !starts_indented_object(remaining_bytes_.substr(0, end)))
      return end;
    json_scanner_.emplace();
  }
  return json_scanner_->find_record_end(remaining_bytes_);
}

std::optional<std::string_view> Parser::read_delimited() {
  const bool is_raw = format_.kind == Format::Kind::raw;
  if (is_text_ && consumed_count_ == 0 && has_utf16_mark(remaining_bytes_)) {
    consume_record(0);
    set_error(fmt::format("this is UTF-16: convert it with 'iconv -f UTF-16 -t UTF-8'{}",
                          json_parser_ ? "" : ", or read its bytes unmodified with --delimiter"));
    return std::nullopt;
  }
  const std::string_view delimiter = format_.delimiter ? std::string_view(*format_.delimiter) : "\n";
  const std::size_t end = is_raw ? std::string_view::npos : find_record_end(delimiter);
  const bool has_delimiter = end != std::string_view::npos;
  if (!has_delimiter && remaining_bytes_.size() > max_record_size_ * (json_parser_ ? max_json_expansion : 1)) {
    consume_record(0);
    set_error(fmt::format("the record is over the limit of {} (-X max.request.size)", format_size(max_record_size_)));
    return std::nullopt;
  }
  if (!has_delimiter && !is_at_end_) {
    search_start_ = remaining_bytes_.size() - std::min(remaining_bytes_.size(), delimiter.size() - 1);
    return std::nullopt;
  }

  std::string_view chunk = remaining_bytes_.substr(0, end);
  const std::size_t size = chunk.size() + (has_delimiter ? delimiter.size() : 0);
  if (is_text_ && consumed_count_ == 0 && chunk.starts_with(byte_order_mark))
    chunk.remove_prefix(byte_order_mark.size());
  if (!has_delimiter && chunk.empty() && (!is_raw || consumed_count_ > 0)) return std::nullopt;
  const bool only_carriage_returns = is_text_ && consumed_count_ == 0 && !has_delimiter && chunk.ends_with('\r') &&
                                     chunk.find('\r') + 1 < chunk.size();
  if (is_text_ && has_delimiter && chunk.ends_with('\r')) chunk.remove_suffix(1);
  consume_record(size);
  if (json_scanner_) [[unlikely]] {
    json_scanner_.reset();
    continuation_line_count_ = std::ranges::count(chunk, '\n');
  } else if (only_carriage_returns) {
    set_error(R"(its lines end in CR alone: convert them with tr '\r' '\n')");
    return std::nullopt;
  }
  return chunk;
}

bool Parser::split_key(std::string_view line, ParsedRecord& record) {
  record = {.value = line};
  if (format_.header_syntax) [[unlikely]] {
    if (!split_headers(line, record)) return false;
    line = record.value.value_or("");
  }
  if (!format_.key_separator) return true;
  const std::size_t separator_position = line.find(*format_.key_separator);
  if (separator_position == std::string_view::npos)
    return format_.allows_missing_separator ||
           set_error(fmt::format("there is no key separator {}", quote(*format_.key_separator)));
  record.key = line.substr(0, separator_position);
  record.value = line.substr(separator_position + format_.key_separator->size());
  return true;
}

bool Parser::split_headers(std::string_view line, ParsedRecord& record) {
  const auto& [delimiter, separator, name_separator] = *format_.header_syntax;
  const std::size_t delimiter_position = line.find(delimiter);
  if (delimiter_position == std::string_view::npos)
    return format_.allows_missing_separator ||
           set_error(fmt::format("there is no headers delimiter {}", quote(delimiter)));
  record.value = line.substr(delimiter_position + delimiter.size());
  const std::string_view text = line.substr(0, delimiter_position);
  if (text == format_.null_marker) return true;
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part);
  // Java's split() drops empty parts at the end, and returns an empty text as one part.
  while (!parts.empty() && parts.back().empty()) parts.pop_back();
  if (text.empty()) parts.push_back(text);
  headers_.clear();
  if (!std::ranges::all_of(parts, [this](std::string_view part) { return add_header(part); })) return false;
  record.headers = headers_;
  return true;
}

bool Parser::add_header(std::string_view text) {
  const std::string& name_separator = format_.header_syntax->name_separator;
  const std::size_t separator_position = text.find(name_separator);
  record::Header& header = headers_.emplace_back(text.substr(0, separator_position));
  if (separator_position == std::string_view::npos) {
    return format_.allows_missing_separator ||
           set_error(fmt::format("the header {} has no key separator {}", quote(text), quote(name_separator)));
  }
  if (header.name == format_.null_marker) return set_error("a header key cannot be the null marker");
  header.value = text.substr(separator_position + name_separator.size());
  if (header.value == format_.null_marker) header.value.reset();
  return true;
}

bool Parser::read_length_prefixed(ParsedRecord& record) {
  const std::int64_t length =
      remaining_bytes_.size() < length_prefix_size ? 0 : load_big_endian<std::int32_t>(remaining_bytes_.data());
  if (length < -1 || length > static_cast<std::int64_t>(max_record_size_)) {
    consume_record(0);
    return set_error(fmt::format("the length {} is not between -1 and the limit of {}; is this the format length?",
                                 length, format_size(max_record_size_)));
  }
  const std::size_t size = length_prefix_size + std::max<std::int64_t>(length, 0);
  if (remaining_bytes_.size() < size) {
    if (!is_at_end_ || remaining_bytes_.empty()) return false;
    consume_record(0);
    return set_error(fmt::format("the input ends after {} of the record's {} bytes", remaining_bytes_.size(), size));
  }
  record = {.value = length < 0 ? record::NullableBytes() : remaining_bytes_.substr(length_prefix_size, length)};
  consume_record(size);
  return true;
}

}  // namespace mq::format
