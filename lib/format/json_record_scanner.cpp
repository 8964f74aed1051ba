#include "format/json_record_scanner.h"

#include <utility>

namespace mq::format {

std::size_t JsonRecordScanner::find_record_end(std::string_view bytes) {
  for (; position_ < bytes.size(); ++position_) {
    const char character = bytes[position_];
    if (character == '\n' && (depth_ <= 0 || is_in_string_)) return position_;
    if (is_in_string_) {
      if (std::exchange(is_escaped_, false)) continue;
      is_escaped_ = character == '\\';
      is_in_string_ = character != '"';
    } else if (character == '{' || character == '}') {
      depth_ += character == '{' ? 1 : -1;
    } else {
      is_in_string_ = character == '"';
    }
  }
  return std::string_view::npos;
}

}  // namespace mq::format
