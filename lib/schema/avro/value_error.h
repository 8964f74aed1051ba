#pragma once
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace mq::schema::avro {

// The error in a value. Its path is collected while the recursion returns, so valid values do not pay for it. Each
// modifier returns false, which is the result of a failed function of the encoder or the decoder.
class ValueError {
 public:
  [[gnu::cold]] bool set_message(std::string message);
  [[gnu::cold]] bool set_nesting_exceeded();
  [[gnu::cold]] bool prepend_field(std::string_view name);
  [[gnu::cold]] bool prepend_index(std::size_t index);
  [[gnu::cold]] bool prepend_key(std::string_view key);
  // Returns a message such as "field items[2].price: expected double, got null".
  [[nodiscard]] std::unexpected<Error> to_error() const;

 private:
  std::string message_;
  std::vector<std::string> reversed_path_;
};

}  // namespace mq::schema::avro
