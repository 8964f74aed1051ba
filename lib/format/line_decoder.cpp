#include "format/line_decoder.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

namespace mq::format {

LineDecoder::~LineDecoder() {
  if (converter_) iconv_close(*converter_);
}

void LineDecoder::add_input(std::string_view& input, bool is_at_end) {
  is_at_end_ = is_at_end;
  if (!has_started_ && input.size() < 2 && !is_at_end) return;
  if (!std::exchange(has_started_, true) && has_utf16_mark(input)) {
    converter_ = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(*converter_) == -1) {
      converter_.reset();
      status_ = make_error(ErrorCode::bad_input, "this is UTF-16, for which this system's iconv has no module");
    }
  }
  if (!status_) return;
  text_.erase(0, std::exchange(position_, 0));
  if (converter_) return convert_utf16(input);
  text_.append(std::exchange(input, input.substr(input.size())));
}

void LineDecoder::convert_utf16(std::string_view& input) {
  if (input.empty()) return;
  char* source = const_cast<char*>(input.data());  // iconv does not modify its input.
  std::size_t source_size = input.size();
  std::size_t free_size = 2 * input.size();
  text_.resize(text_.size() + free_size);
  char* destination = text_.data() + text_.size() - free_size;
  const bool has_failed = iconv(*converter_, &source, &source_size, &destination, &free_size) == SIZE_MAX;
  // EINVAL means that the input ends inside a character.
  if (has_failed && (errno != EINVAL || is_at_end_))
    status_ = make_error(ErrorCode::bad_input, "the UTF-16 text has an invalid or incomplete character");
  text_.resize(text_.size() - free_size);
  input.remove_prefix(input.size() - source_size);
}

Result<std::optional<std::string_view>> LineDecoder::read_line() {
  if (get_unread_size() > 0 && std::exchange(follows_carriage_return_, false) && text_[position_] == '\n') ++position_;
  const std::string_view unread_text = std::string_view(text_).substr(position_);
  const auto* const end = std::ranges::find_if(unread_text.substr(searched_size_),
                                               [](char character) { return character == '\n' || character == '\r'; });
  const bool has_line_end = end != unread_text.end();
  if (!has_line_end) {
    MQ_TRY(status_);
    searched_size_ = unread_text.size();
    if (!is_at_end_ || unread_text.empty()) return std::nullopt;
  }
  const std::string_view line(unread_text.begin(), end);
  position_ += line.size() + (has_line_end ? 1 : 0);
  searched_size_ = 0;
  follows_carriage_return_ = has_line_end && *end == '\r';
  // Each of several concatenated files may start with a byte order mark.
  return line.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace mq::format
