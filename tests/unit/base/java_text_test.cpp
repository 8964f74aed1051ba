#include "base/java_text.h"

#include <doctest/doctest.h>

#include <limits>
#include <string>
#include <string_view>

namespace mq {
namespace {

TEST_CASE("numbers are formatted as by Java") {
  CHECK(format_java_number(12.0) == "12.0");
  CHECK(format_java_number(-0.0) == "-0.0");
  CHECK(format_java_number(0.001) == "0.001");
  CHECK(format_java_number(0.00099) == "9.9E-4");
  CHECK(format_java_number(1e7) == "1.0E7");
  CHECK(format_java_number(0.1F) == "0.1");
  CHECK(format_java_number(std::numeric_limits<double>::lowest()) == "-1.7976931348623157E308");
  CHECK(format_java_number(-std::numeric_limits<double>::infinity()) == "-Infinity");
}

TEST_CASE("each malformed UTF-8 sequence becomes one replacement character") {
  const auto decode_bytes = [](std::string_view bytes) {
    Buffer output;
    append_java_string(output, bytes);
    return std::string(output.view());
  };
  CHECK(decode_bytes("é😀") == "é😀");
  CHECK(decode_bytes("\xe2\x82 \xf0\x9f\x98") == "\ufffd \ufffd");
  CHECK(decode_bytes("\xed\xa0\x80") == "\ufffd");
  CHECK(decode_bytes("\xc0\xaf") == "\ufffd\ufffd");
}

}  // namespace
}  // namespace mq
