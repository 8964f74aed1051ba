#include "base/escapes.h"

#include <charconv>

#include "base/text.h"

namespace mq {

Result<std::string> parse_escapes(std::string_view text) {
  constexpr std::string_view characters = "nrt0\\";
  constexpr std::string_view replacements("\n\r\t\0\\", 5);
  std::string bytes;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '\\' || index + 1 == text.size()) {
      bytes += text[index];
    } else if (const std::size_t escape_index = characters.find(text[++index]);
               escape_index != std::string_view::npos) {
      bytes += replacements[escape_index];
    } else {
      const std::string_view digits = text.substr(index + 1, 2);
      unsigned char byte = 0;
      if (text[index] != 'x' || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
        return make_error(ErrorCode::bad_input, R"({} has an unknown escape: use \n, \r, \t, \0, \xNN or \\)",
                          quote(text));
      }
      bytes += static_cast<char>(byte);
      index += 2;
    }
  }
  return bytes;
}

}  // namespace mq
