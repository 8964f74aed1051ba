// Prints what mq's parser reads from each file, in the format of java/PropertiesReference.java.
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <span>
#include <string>

#include "env/pipes.h"
#include "support/require_value.h"
#include "tools/properties.h"

namespace {

std::string encode_hex(const std::string& text) {
  std::string digits;
  for (const unsigned char character : text) digits += fmt::format("{:02x}", character);
  return digits;
}

}  // namespace

int main(int argc, char** argv) {
  for (const char* path : std::span(argv, argc).subspan(1)) {
    const std::string text = mq::require_value(mq::env::Input::read_all(path, 1 << 20));
    const auto entries = mq::tools::parse_property_entries(text, path, mq::tools::PropertySyntax::java);
    if (!entries) {
      fmt::print("invalid\n");
      continue;
    }
    std::map<std::string, std::string> values;
    for (const mq::tools::Property& entry : *entries) values[entry.name] = entry.value;
    values.erase("");
    std::set<std::string> pairs;
    for (const auto& [name, value] : values) pairs.insert(encode_hex(name) + '=' + encode_hex(value));
    fmt::print("{}\n", fmt::join(pairs, " "));
  }
}
