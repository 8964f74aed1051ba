#include "format/text_document.h"

#include "format/line_decoder.h"

namespace mq::format {

Result<std::string> decode_text_document(std::string_view bytes) {
  LineDecoder decoder;
  decoder.add_input(bytes, true);
  std::string text;
  while (const auto line = MQ_TRY(decoder.read_line())) text.append(*line).push_back('\n');
  return text;
}

}  // namespace mq::format
