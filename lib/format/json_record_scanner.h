#pragma once
#include <cstdint>
#include <string_view>

namespace mq::format {

// Finds the end of a JSON object that spans several lines.
class JsonRecordScanner {
 public:
  // Returns the index of the line end after the closing brace, or npos if more bytes are needed. A line end inside a
  // string, which is invalid, also ends the record. `bytes` must begin with the bytes of the previous call.
  [[nodiscard]] std::size_t find_record_end(std::string_view bytes);

 private:
  std::size_t position_ = 0;
  std::int64_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

}  // namespace mq::format
