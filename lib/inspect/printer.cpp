#include "inspect/printer.h"

#include "base/base64.h"

namespace mq::inspect {

RowPrinter& RowPrinter::add_unescaped_field(std::string_view name, std::string_view text) {
  append_field(name, is_json_ ? "\"" : "");
  output_.append(text);
  if (is_json_) output_.append("\"");
  return *this;
}

RowPrinter& RowPrinter::add_bytes(std::string_view name, record::NullableBytes bytes) {
  if (!bytes) return append_field(name, "null");
  const std::size_t start = output_.size();
  const std::string_view separator = separator_;
  append_field(name, "");
  if (append_json_string(output_, *bytes)) return *this;
  output_.resize(start);
  separator_ = separator;
  return add_unescaped_field(std::string(name) + "_base64", to_base64(*bytes));
}

RowPrinter& RowPrinter::add_headers(record::Headers headers) {
  if (headers.empty() && !is_json_) return *this;
  append_field("headers", "[");
  bool is_first = true;
  for (const record::Header& header : headers) {
    output_.append(std::exchange(is_first, false) ? "{" : ",{");
    separator_ = is_json_ ? "\"" : "";
    add_bytes("key", header.name).add_bytes("value", header.value);
    output_.append("}");
  }
  output_.append("]");
  return *this;
}

RowPrinter& RowPrinter::add_field(const ReportRow& fields) {
  for (const auto& [name, value] : fields.get_fields()) append_field(name, is_json_ ? value.json : value.plain_text);
  return *this;
}

Result<> RowPrinter::flush_output() {
  auto write_result = output_.empty() ? Result<>{} : sink_(output_.view());
  output_.clear();
  return write_result;
}

}  // namespace mq::inspect
