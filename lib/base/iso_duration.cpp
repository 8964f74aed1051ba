#include "base/iso_duration.h"

#include <cctype>
#include <string>

#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"

namespace mq {

Result<Millis> parse_iso_duration(std::string_view text) {
  const auto syntax = Pattern::compile_pattern(R"((?i)P(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)");
  if (syntax && syntax->is_full_match(text)) {
    // Without its designators P and T, the text has the syntax of parse_duration().
    std::string components;
    for (const unsigned char character : text.substr(1)) {
      if (std::tolower(character) != 't') components += static_cast<char>(std::tolower(character));
    }
    if (const auto duration = parse_duration(components)) return duration;
  }
  return make_error(ErrorCode::bad_input, "{} is not an ISO 8601 duration: write one like PT15M or P1DT12H",
                    quote(text));
}

}  // namespace mq
