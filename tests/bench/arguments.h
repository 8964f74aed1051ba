#pragma once
#include <map>
#include <string>

#include "base/result.h"
#include "base/text.h"

namespace mq::bench {

// Parses the arguments MODE NAME=VALUE... that the benchmark scripts pass.
class Arguments {
 public:
  Arguments(int count, char** argv) : mode(count > 1 ? argv[1] : "") {
    for (int i = 2; i < count; ++i) {
      const std::string argument = argv[i];
      values_[argument.substr(0, argument.find('='))] = argument.substr(argument.find('=') + 1);
    }
  }
  [[nodiscard]] bool has_option(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] const std::string& get_text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] std::int64_t get_number(const std::string& name, std::int64_t default_value = 0) const {
    return has_option(name) ? parse_integer<std::int64_t>(get_text(name)).value() : default_value;
  }

  const std::string mode;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace mq::bench
