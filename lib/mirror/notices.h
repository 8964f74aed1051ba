#pragma once
#include <set>
#include <string>

#include "base/diagnostics.h"

namespace mq::mirror {

// Prints each distinct diagnostic once, because a mirror repeats its steps.
class Notices {
 public:
  void print_once(const std::string& message) {
    if (printed_messages_.insert(message).second) print_diagnostic(message);
  }

 private:
  std::set<std::string> printed_messages_;
};

}  // namespace mq::mirror
