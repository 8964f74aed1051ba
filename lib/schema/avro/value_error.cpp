#include "schema/avro/value_error.h"

#include <ranges>

#include "base/text.h"
#include "schema/field_error.h"
#include "schema/schema.h"

namespace mq::schema::avro {

bool ValueError::set_message(std::string message) {
  message_ = std::move(message);
  reversed_path_.clear();
  return false;
}

bool ValueError::set_nesting_exceeded() {
  return set_message(fmt::format("the value is nested deeper than the limit of {} levels", max_value_nesting));
}

bool ValueError::prepend_field(std::string_view name) {
  reversed_path_.push_back(fmt::format(".{}", name));
  return false;
}

bool ValueError::prepend_index(std::size_t index) {
  reversed_path_.push_back(fmt::format("[{}]", index));
  return false;
}

bool ValueError::prepend_key(std::string_view key) {
  reversed_path_.push_back(fmt::format("[{}]", quote(key)));
  return false;
}

std::unexpected<Error> ValueError::to_error() const {
  std::string path;
  for (const std::string& component : reversed_path_ | std::views::reverse) path += component;
  return make_field_error(path, message_);
}

}  // namespace mq::schema::avro
