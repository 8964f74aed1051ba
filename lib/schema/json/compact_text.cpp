#include "schema/json/compact_text.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/json.h"

namespace mq::schema::json_schema {
namespace {

Result<> append_string(std::string_view text, Buffer& output) {
  if (append_json_string(output, text)) return {};
  return make_error(ErrorCode::bad_input, "a string is not UTF-8");
}

Result<> append_value(format::ondemand::value& value, KeyOrder key_order, Buffer& output);

Result<> append_object(format::ondemand::value& object, KeyOrder key_order, Buffer& output) {
  output.append("{");
  const std::size_t start = output.size();
  std::vector<std::pair<std::string_view, std::string>> members;
  MQ_TRY(format::for_each_json_field(object, [&](std::string_view name, format::ondemand::value& value) -> Result<> {
    if (output.size() > start) output.append(",");
    MQ_TRY(append_string(name, output));
    output.append(":");
    MQ_TRY(append_value(value, key_order, output));
    if (key_order == KeyOrder::sorted) {
      members.emplace_back(name, output.view().substr(start));
      output.resize(start);
    }
    return {};
  }));
  std::ranges::stable_sort(members, {}, [](const auto& member) { return member.first; });
  for (const auto& [name, text] : members) {
    if (output.size() > start) output.append(",");
    output.append(text);
  }
  output.append("}");
  return {};
}

Result<> append_value(format::ondemand::value& value, KeyOrder key_order, Buffer& output) {
  switch (MQ_TRY(format::unwrap_json_result(value.type()))) {
    case format::json_type::object:
      return append_object(value, key_order, output);
    case format::json_type::array: {
      output.append("[");
      const std::size_t start = output.size();
      MQ_TRY(format::for_each_json_element(value, [&](format::ondemand::value& element) {
        if (output.size() > start) output.append(",");
        return append_value(element, key_order, output);
      }));
      output.append("]");
      return {};
    }
    case format::json_type::string:
      return append_string(MQ_TRY(format::unwrap_json_result(value.get_string())), output);
    default:
      output.append(MQ_TRY(format::read_json_token(value)));
      return {};
  }
}

}  // namespace

Result<> append_compact_json(format::JsonDocument& document, std::string_view json, KeyOrder key_order,
                             Buffer& output) {
  const std::size_t start = output.size();
  if (document.visit_root(json, [&](format::ondemand::value& value) { return append_value(value, key_order, output); }))
    return {};
  output.resize(start);
  return make_error(ErrorCode::bad_input, "invalid JSON");
}

}  // namespace mq::schema::json_schema
