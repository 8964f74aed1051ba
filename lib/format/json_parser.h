#pragma once
#include "format/parser.h"

namespace mq::format {

// Reads one record of the format json, as mq, kcat or rpk prints it.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  [[nodiscard]] Result<> parse_line(std::string_view line, ParsedRecord& record);

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace mq::format
