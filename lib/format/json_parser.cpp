#include "format/json_parser.h"

#include <array>
#include <deque>

#include "base/base64.h"
#include "base/text.h"
#include "format/json_document.h"

namespace mq::format {
namespace {

enum class JsonField {
  key,
  value,
  headers,
  partition,
  timestamp,
  key_message,
  value_message,
  topic,
  offset,
  timestamp_type,
  broker
};

// A header object may have only the first `header_field_count` fields. The last four are those of kcat -J.
constexpr auto json_fields = std::to_array<std::string_view>(
    {"key", "key_base64", "value", "value_base64", "headers", "partition", "timestamp", "topic", "offset", "key_json",
     "value_json", "key_message", "value_message", "payload", "ts", "tstype", "broker"});
constexpr std::size_t header_field_count = 4;
// The field that each entry of `json_fields` names.
constexpr std::array<JsonField, json_fields.size()> json_field_types = [] {
  using enum JsonField;
  return std::array{key, key,   value,       value,         headers, partition, timestamp,      topic, offset,
                    key, value, key_message, value_message, value,   timestamp, timestamp_type, broker};
}();

constexpr unsigned get_field_bit(JsonField field) { return 1U << std::to_underlying(field); }

// rpk prints these fields for every record, with "offset" last, and omits the value of a tombstone.
constexpr unsigned rpk_field_bits = get_field_bit(JsonField::topic) | get_field_bit(JsonField::timestamp) |
                                    get_field_bit(JsonField::partition) | get_field_bit(JsonField::offset);

[[gnu::cold]] std::unexpected<Error> make_unknown_field_error(std::string_view name,
                                                              std::span<const std::string_view> allowed_fields) {
  if (name == "value_size")
    return make_error(ErrorCode::bad_input, "the dump has no values: repeat it without rpk's --meta-only");
  const std::string hint = format_suggestion(name, allowed_fields);
  return make_error(ErrorCode::bad_input, "unknown field {}{}", quote(name),
                    hint.empty() ? "; use -f lines to send lines as they are" : hint);
}

[[gnu::cold]] std::unexpected<Error> make_headers_error() {
  return make_error(ErrorCode::bad_input,
                    R"("headers" is a list like [{{"key":"a","value":"1"}}], or like kcat's ["a","1"])");
}

// The loop is unrolled, so that each comparison is with a constant and needs no function call.
std::size_t find_field(std::string_view name) {
#pragma GCC unroll 32
  for (std::size_t index = 0; index < json_fields.size(); ++index) {
    if (name.size() == json_fields[index].size() && name.starts_with(json_fields[index])) return index;
  }
  return json_fields.size();
}

template <class Integer>
Result<> read_json_integer(ondemand::value& value, std::string_view name, std::optional<Integer>& destination) {
  const std::string_view token = trim_whitespace(value.raw_json_token());
  destination = parse_integer<Integer>(token);
  if (destination || token == "null") return {};
  return make_error(ErrorCode::bad_input, "\"{}\" must be an integer, not {}", name, quote(token));
}

Result<> read_json_string(ondemand::value& value, std::string_view name, std::string_view& destination) {
  if (MQ_TRY(unwrap_json_result(value.type())) != json_type::string)
    return make_error(ErrorCode::bad_input, "\"{}\" must be a string", name);
  destination = MQ_TRY(unwrap_json_result(value.get_string()));
  return {};
}

}  // namespace

class JsonParser::Reader {
 public:
  Result<> read(std::string_view line, ParsedRecord& record) {
    headers_.clear();
    if (!decoded_fields_.empty()) decoded_fields_.clear();
    record.key = record.value = std::nullopt;
    record.partition = std::nullopt;
    record.timestamp = std::nullopt;
    record.key_message_name = record.value_message_name = {};
    if (!trim_whitespace(line).starts_with('{')) {
      return make_error(ErrorCode::bad_input,
                        R"(a record is one object like {{"value":"hi"}}; use -f lines to send lines as they are)");
    }
    MQ_TRY(read_object(MQ_TRY(document_.open_object(line)), json_fields, record));
    if (document_.has_trailing_data()) {
      return make_error(ErrorCode::bad_input, "trailing data after the object: write one object per line");
    }
    record.headers = headers_;
    return {};
  }

 private:
  Result<> read_object(ondemand::object object, std::span<const std::string_view> allowed_fields,
                       ParsedRecord& record) {
    unsigned seen_field_bits = 0;
    JsonField field_type = JsonField::key;
    for (auto&& field_result : object) {
      if (field_result.error() != simdjson::SUCCESS) return make_json_error(field_result.error());
      ondemand::field& field = field_result.value_unsafe();
      const std::string_view name = MQ_TRY(read_field_name(field));
      const std::size_t index = find_field(name);
      if (index >= allowed_fields.size()) return make_unknown_field_error(name, allowed_fields);
      field_type = json_field_types[index];
      if ((seen_field_bits & get_field_bit(field_type)) != 0) {
        return make_error(ErrorCode::bad_input, "\"{}\" is given twice",
                          json_fields[std::ranges::find(json_field_types, field_type) - json_field_types.begin()]);
      }
      seen_field_bits |= get_field_bit(field_type);
      MQ_TRY(read_field(field_type, name, field.value(), record));
    }
    if (allowed_fields.size() == header_field_count || (seen_field_bits & get_field_bit(JsonField::value)) != 0)
      return {};
    if (field_type == JsonField::offset && (seen_field_bits & rpk_field_bits) == rpk_field_bits) return {};
    return make_error(ErrorCode::bad_input, R"("value" is missing; a tombstone is "value":null)");
  }

  Result<> read_field(JsonField field, std::string_view name, ondemand::value& value, ParsedRecord& record) {
    if (field >= JsonField::topic) return visit_json(value);
    if (field == JsonField::partition) return read_json_integer(value, name, record.partition);
    if (field == JsonField::timestamp) return read_json_integer(value, name, record.timestamp);
    if (is_json_null(value)) return {};
    if (field == JsonField::headers) return read_headers(value);
    if (field == JsonField::key_message) return read_json_string(value, name, record.key_message_name);
    if (field == JsonField::value_message) return read_json_string(value, name, record.value_message_name);

    const bool is_string = MQ_TRY(unwrap_json_result(value.type())) == json_type::string;
    std::string_view bytes = MQ_TRY(is_string ? unwrap_json_result(value.get_string()) : document_.read_text(value));
    if (name.ends_with("_base64")) {
      auto decoded_bytes = is_string ? from_base64(bytes) : std::nullopt;
      if (!decoded_bytes) return make_error(ErrorCode::bad_input, "\"{}\" is not base64", name);
      bytes = decoded_fields_.emplace_back(std::move(*decoded_bytes));
    }
    (field == JsonField::key ? record.key : record.value) = bytes;
    (field == JsonField::key ? record.key_syntax : record.value_syntax) =
        is_string && !name.ends_with("_json") ? TextSyntax::string : TextSyntax::json;
    return {};
  }

  Result<> read_headers(ondemand::value& value) {
    if (MQ_TRY(unwrap_json_result(value.type())) != json_type::array) return make_headers_error();
    bool expects_value = false;  // In kcat's list, names and values alternate.
    MQ_TRY(for_each_json_element(value, [&](ondemand::value& element) -> Result<> {
      const json_type type = MQ_TRY(unwrap_json_result(element.type()));
      if (std::exchange(expects_value, false)) {
        if (is_json_null(element)) return {};
        if (type != json_type::string) return make_headers_error();
        headers_.back().value = MQ_TRY(unwrap_json_result(element.get_string()));
        return {};
      }
      ParsedRecord header;
      expects_value = type == json_type::string;
      if (expects_value) header.key = MQ_TRY(unwrap_json_result(element.get_string()));
      if (type == json_type::object) {
        MQ_TRY(read_object(MQ_TRY(unwrap_json_result(element.get_object())),
                           std::span(json_fields).first(header_field_count), header));
      }
      if (!header.key) return make_headers_error();
      headers_.push_back({*header.key, header.value});
      return {};
    }));
    if (expects_value) return make_headers_error();
    return {};
  }

  JsonDocument document_;
  std::vector<record::Header> headers_;
  std::deque<std::string> decoded_fields_;
};

JsonParser::JsonParser() : reader_(std::make_unique<Reader>()) {}
JsonParser::~JsonParser() = default;

Result<> JsonParser::parse_line(std::string_view line, ParsedRecord& record) { return reader_->read(line, record); }

}  // namespace mq::format
