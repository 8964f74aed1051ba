#pragma once
#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq::format {

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

[[nodiscard]] inline bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

// Splits a byte stream into lines that end in LF, CRLF or CR. A stream that starts with the byte order mark of UTF-16
// is converted to UTF-8.
class LineDecoder {
 public:
  LineDecoder() = default;
  LineDecoder(const LineDecoder&) = delete;
  LineDecoder& operator=(const LineDecoder&) = delete;
  ~LineDecoder();

  // Removes the bytes that it has decoded from `input`. The rest must be passed again.
  void add_input(std::string_view& input, bool is_at_end);
  // Returns the next line without its line end, or nullopt if there is no complete line. It is valid until add_input().
  [[nodiscard]] Result<std::optional<std::string_view>> read_line();
  // Returns the number of bytes that read_line() has not returned.
  [[nodiscard]] std::size_t get_unread_size() const { return text_.size() - position_; }

 private:
  void convert_utf16(std::string_view& input);

  std::optional<iconv_t> converter_;
  std::string text_;
  std::size_t position_ = 0;
  std::size_t searched_size_ = 0;  // This many bytes after `position_` have no line end.
  bool has_started_ = false;
  bool is_at_end_ = false;
  bool follows_carriage_return_ = false;
  Result<> status_;  // An error applies to the end of `text_`.
};

}  // namespace mq::format
