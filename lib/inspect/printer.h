#pragma once
#include <functional>

#include "base/json.h"
#include "base/timestamp.h"
#include "record/records.h"

namespace mq::inspect {

// Prints rows of named values, as JSON or as name=value, and collects them into large writes without allocating.
class RowPrinter {
 public:
  using Sink = std::function<Result<>(std::string_view)>;

  RowPrinter(Sink sink, bool is_json) : sink_(std::move(sink)), is_json_(is_json) {}

  // Makes plain text show times in RFC 3339 instead of epoch milliseconds, for a terminal.
  void enable_readable_times() { has_readable_times_ = !is_json_; }

  [[nodiscard]] bool is_json() const { return is_json_; }
  // Returns the output buffer, for text that is not a row of fields.
  [[nodiscard]] Buffer& get_buffer() { return output_; }

  // Starts a row. JSON output includes `type`; plain text starts with `prefix` instead.
  RowPrinter& begin_row(std::string_view type, std::string_view prefix = {}) {
    output_.append(is_json_ ? R"({"type":")" : prefix);
    if (is_json_) {
      output_.append(type);
      output_.append("\"");
    }
    separator_ = is_json_ ? ",\"" : "";
    return *this;
  }

  template <std::integral T>
  RowPrinter& add_field(std::string_view name, T number) {
    if constexpr (std::same_as<T, bool>) {
      return append_field(name, number ? "true" : "false");
    } else {
      const fmt::format_int digits(number);
      return append_field(name, {digits.data(), digits.size()});
    }
  }
  template <class Tag, class Integer>
  RowPrinter& add_field(std::string_view name, StrongInteger<Tag, Integer> number) {
    return add_field(name, number.value);
  }
  RowPrinter& add_time(std::string_view name, Timestamp time) {
    return has_readable_times_ && time >= 0 ? add_unescaped_field(name, format_time(time)) : add_field(name, time);
  }
  // `text` must not need escaping.
  RowPrinter& add_unescaped_field(std::string_view name, std::string_view text);
  // Escapes arbitrary `bytes`. If they are not UTF-8, they are printed in base64 as `name`_base64.
  RowPrinter& add_bytes(std::string_view name, record::NullableBytes bytes);
  RowPrinter& add_headers(record::Headers headers);
  RowPrinter& add_field(const ReportRow& fields);

  [[nodiscard]] Result<> end_row() {
    output_.append(is_json_ ? "}\n" : "\n");
    return flush_if_full();
  }
  [[nodiscard]] Result<> flush_if_full() { return output_.size() < write_size ? Result<>{} : flush_output(); }
  [[nodiscard]] Result<> flush_output();

 private:
  static constexpr std::size_t write_size = 128 << 10;

  RowPrinter& append_field(std::string_view name, std::string_view value) {
    output_.append(std::exchange(separator_, is_json_ ? ",\"" : " "));
    output_.append(name);
    output_.append(is_json_ ? "\":" : "=");
    output_.append(value);
    return *this;
  }

  Sink sink_;
  bool is_json_;
  bool has_readable_times_ = false;
  std::string_view separator_;
  Buffer output_;
};

}  // namespace mq::inspect
