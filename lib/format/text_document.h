#pragma once
#include <string>
#include <string_view>

#include "base/result.h"

namespace mq::format {

// Converts a whole document, as LineDecoder reads it, to UTF-8 without a byte order mark. Each line ends in LF.
[[nodiscard]] Result<std::string> decode_text_document(std::string_view bytes);

}  // namespace mq::format
