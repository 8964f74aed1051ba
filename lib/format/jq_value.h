#pragma once
extern "C" {
#include <jq.h>
}

#include <string_view>
#include <utility>

#include "base/dynamic_loader.h"

// libjq is available only as a shared library, so it is loaded on first use.
#define MQ_JQ(function) MQ_LATE(MQ_LATE_jq, function)

namespace mq::format {

// Owns one reference to a value of libjq.
class JqValue {
 public:
  explicit JqValue(jv value) : value_(value) {}
  JqValue(JqValue&& other) noexcept : value_(other.release()) {}
  JqValue& operator=(JqValue&& other) noexcept {
    std::swap(value_, other.value_);
    std::swap(is_owner_, other.is_owner_);
    return *this;
  }
  ~JqValue() {
    if (is_owner_) MQ_JQ(jv_free)(value_);
  }

  [[nodiscard]] static JqValue make_null() { return JqValue(MQ_JQ(jv_null)()); }
  [[nodiscard]] static JqValue make_object() { return JqValue(MQ_JQ(jv_object)()); }
  [[nodiscard]] static JqValue make_array() { return JqValue(MQ_JQ(jv_array)()); }
  [[nodiscard]] static JqValue make_boolean(bool value) { return JqValue(MQ_JQ(jv_bool)(value ? 1 : 0)); }
  [[nodiscard]] static JqValue make_number(double number) { return JqValue(MQ_JQ(jv_number)(number)); }
  // Replaces bytes that are not UTF-8 with U+FFFD.
  [[nodiscard]] static JqValue make_string(std::string_view text) {
    return JqValue(MQ_JQ(jv_string_sized)(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
  }

  void set_field(std::string_view name, JqValue value) {
    value_ = MQ_JQ(jv_object_set)(value_, make_string(name).release(), value.release());
  }
  void append_element(JqValue value) { value_ = MQ_JQ(jv_array_append)(value_, value.release()); }

  [[nodiscard]] jv_kind get_kind() const { return jv_get_kind(value_); }
  // Returns the text of a string, and an empty view for any other kind.
  [[nodiscard]] std::string_view get_text() const {
    return get_kind() == JV_KIND_STRING ? MQ_JQ(jv_string_value)(value_) : "";
  }
  // Passes the reference to the caller.
  [[nodiscard]] jv release() {
    is_owner_ = false;
    return value_;
  }

 private:
  jv value_;
  bool is_owner_ = true;
};

}  // namespace mq::format
