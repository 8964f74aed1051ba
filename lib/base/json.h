#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/types.h"

namespace mq {

// Appends `text` to `output` as a JSON string. If `text` is not UTF-8, appends nothing and returns false.
[[nodiscard]] bool append_json_string(Buffer& output, std::string_view text);
// Appends `text` for display on a terminal: control bytes other than tab, and invalid UTF-8, are escaped as \xNN.
void append_printable(Buffer& output, std::string_view text);
[[nodiscard]] std::string escape_unprintable(std::string_view text);

// One value of a report, formatted both as JSON and as plain text.
struct ReportValue {
  std::string json = "null";
  std::string plain_text = "-";

  ReportValue() = default;
  ReportValue(std::string_view text);
  ReportValue(const std::string& text) : ReportValue(std::string_view(text)) {}
  ReportValue(const char* text) : ReportValue(std::string_view(text)) {}
  ReportValue(std::same_as<bool> auto boolean) : json(boolean ? "true" : "false"), plain_text(json) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  ReportValue(T number) : json(std::to_string(number)), plain_text(json) {}
  template <class Tag, class Integer>
  ReportValue(StrongInteger<Tag, Integer> number) : ReportValue(number.value) {}
  template <class T>
  ReportValue(const std::optional<T>& optional_value)
      : ReportValue(optional_value ? ReportValue(*optional_value) : ReportValue()) {}
  template <class T>
  ReportValue(const std::vector<T>& elements) : ReportValue(make_list({elements.begin(), elements.end()})) {}

  // Replaces the plain text with `text`, and keeps the JSON.
  [[nodiscard]] ReportValue with_plain_text(std::string text) &&;
  [[nodiscard]] static ReportValue make_list(const std::vector<ReportValue>& elements);
};

// An ordered list of named values.
class ReportRow {
 public:
  struct Field {
    std::string name;
    ReportValue value;
  };

  ReportRow& add_field(std::string_view name, ReportValue value);
  [[nodiscard]] const std::vector<Field>& get_fields() const { return fields_; }
  // The JSON form is {"a":1,"b":[2,3]}, and the plain form is a=1 b=2,3.
  operator ReportValue() const;

 private:
  std::vector<Field> fields_;
};

}  // namespace mq
