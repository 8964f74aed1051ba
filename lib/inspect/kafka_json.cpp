#include "inspect/kafka_json.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>
#include <utility>

#include "base/java_text.h"
#include "base/text.h"
#include "coordinator/records.h"
#include "inspect/metadata_records.h"

namespace mq::inspect {
namespace {

char convert_to_upper_case(char character) {
  return static_cast<char>(std::toupper(static_cast<unsigned char>(character)));
}

std::string convert_to_camel_case(std::string_view name) {
  std::string camel_name;
  for (bool starts_word = false; const char character : name) {
    if (character != '_') camel_name += starts_word ? convert_to_upper_case(character) : character;
    starts_word = character == '_';
  }
  if (camel_name.starts_with("kraft")) camel_name[1] = 'R';
  return camel_name;
}

// `json` must be valid and have no whitespace between tokens.
std::string convert_member_names(std::string_view json) {
  std::string converted_json;
  for (std::size_t start = 0; (start = json.find('"')) != std::string_view::npos;) {
    std::size_t end = start + 1;
    while (json[end] != '"') end += json[end] == '\\' ? 2 : 1;
    const std::string_view text = json.substr(start + 1, end - start - 1);
    converted_json.append(json.substr(0, start + 1));
    json.remove_prefix(end + 1);
    converted_json.append(json.starts_with(':') ? convert_to_camel_case(text) : std::string(text)).append("\"");
  }
  return converted_json.append(json);
}

std::string format_object(std::string_view kind, std::span<const ReportRow::Field> fields) {
  ReportRow row;
  for (auto [name, value] : fields) {
    if (kind == "client_quota" && name == "value" && !value.json.starts_with('"')) {
      double number = 0;
      std::from_chars(value.json.data(), value.json.data() + value.json.size(), number);
      value.json = format_java_number(number);
    } else if (kind == "transaction" && name == "transaction_status") {
      const auto state =
          static_cast<coordinator::TransactionState>(parse_integer<std::int8_t>(value.json).value_or(-1));
      const std::string_view state_name = coordinator::get_state_name(state);
      value = ReportValue(state_name == "Unknown" ? value.json : std::string(state_name));
    }
    row.add_field(name, std::move(value));
  }
  return convert_member_names(ReportValue(row).json);
}

}  // namespace

Result<KafkaJson> format_kafka_json(TopicContentType content_type, const record::Record& record) {
  const DecodedRecord decoded_record = MQ_TRY(decode_record(content_type, record));
  const std::span fields = decoded_record.data.get_fields();
  const std::string value = format_object(decoded_record.kind, fields.subspan(decoded_record.key_field_count));
  if (content_type == TopicContentType::cluster_metadata) {
    std::string type(decoded_record.kind);
    std::ranges::transform(type, type.begin(), convert_to_upper_case);
    return KafkaJson{.payload = fmt::format(R"({{"type":"{}_RECORD","version":{},"data":{}}})", type,
                                            decoded_record.version.value_or(0), value)};
  }
  return KafkaJson{fmt::format(R"({{"type":"{}","data":{}}})", load_big_endian<std::int16_t>(record.key->data()),
                               format_object(decoded_record.kind, fields.first(decoded_record.key_field_count))),
                   decoded_record.version
                       ? fmt::format(R"({{"version":"{}","data":{}}})", *decoded_record.version, value)
                       : "<DELETE>"};
}

Result<std::string> format_kraft_control_record(const record::Record& record) {
  const DecodedRecord decoded_record = MQ_TRY(decode_kraft_control_record(record));
  std::string name = convert_to_camel_case(decoded_record.kind);
  name.front() = convert_to_upper_case(name.front());
  return fmt::format("{}{} {}", name, decoded_record.kind == "leader_change" ? ":" : "",
                     format_object(decoded_record.kind, decoded_record.data.get_fields()));
}

}  // namespace mq::inspect
