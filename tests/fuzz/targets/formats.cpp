// Fuzzes the record formats of the shell commands. An input is a format, a delimiter, a key separator, bytes to
// read in that format, and optionally a key field, a null marker, the three separators of headers and ignore.error. The
// parsed records must not depend on read boundaries, must round-trip through JSON and `length`, and must not print
// terminal escape sequences.
#include "base/json.h"
#include "format/parser.h"
#include "format/printer.h"
#include "fuzz/batches.h"
#include "fuzz/target.h"

namespace mq::fuzz {
namespace {

using format::Format;
using format::Printer;

struct ParseResult {
  std::string batch;  // The records parsed before the first error. Empty if there are none.
  std::vector<std::optional<std::string>> values;
  bool is_rejected = false;
  friend bool operator==(const ParseResult&, const ParseResult&) = default;
};

ParseResult read_records(std::string_view bytes, const format::Format& format, std::size_t read_size) {
  format::Parser parser(format, 1 << 20);
  record::BatchBuilder builder;
  ParseResult parse_result;
  std::string pending_bytes;
  for (std::size_t position = 0; position < bytes.size() + read_size && parser.get_status(); position += read_size) {
    pending_bytes =
        std::string(parser.get_remaining()).append(bytes.substr(std::min(position, bytes.size()), read_size));
    parser.set_input(pending_bytes, position >= bytes.size());
    for (format::ParsedRecord parsed_record; parser.read_next_record(parsed_record);) {
      builder.append_record(parsed_record.key, parsed_record.value, parsed_record.timestamp.value_or(0),
                            parsed_record.headers);
      parse_result.values.emplace_back(parsed_record.value);
    }
  }
  parse_result.is_rejected = !parser.get_status();
  MQ_CHECK(!parse_result.is_rejected || !parser.get_status().error().message.contains('\x1b'));
  if (!builder.empty()) parse_result.batch = builder.finish_batch().view();
  return parse_result;
}

std::string print_records(std::string_view batch, const format::Format& format, format::Printer::Target target) {
  auto printer = format::Printer::make(format, target);
  if (!printer) return {};
  printer->set_source({"t", 0});
  Buffer scratch;
  Buffer output;
  require_value(for_each_record(record::Batch::wrap_unchecked(batch), scratch,
                                [&](const auto& input_record) { printer->print_record(input_record, output); }));
  return std::string(output.view());
}

}  // namespace

std::vector<std::string> get_seeds() {
  const std::string batch = make_sample_batch(record::Compression::none);
  std::vector<std::string> inputs{
      join_parts({"json", "", "", R"({"key_base64":"AP8b","value":{"a":[1,-2.5e3,true,"\u00e9\n"]},"partition":1})"}),
      join_parts({"json", "", "", "{\n  \"payload\": \"}\\\"\",\n  \"headers\": [\"a\", null],\n  \"ts\": 1\n}\n"}),
      join_parts({"lines", "", "", R"({"a":[{"b":"\u00e9"},2]})", "a.0.b", "NULL"}),
      join_parts({"csv", "", "", "\xef\xbb\xbfTitle;\r\n;\r\nid;note\r\n1;\"a\n\"\"b\"\r\n2;-\r\n", "id", "-"}),
      join_parts({"lines", "", "=", "a:1,b:-,,;k=\xe2\x82\n-;k=v\nc;v\n", "", "-", ";", ",", ":", "ignore.error"}),
      join_parts({"csv", "", "", "sep=|\na|b\n5\" disk|x\n"}),
      join_parts({"csv", ",", "",
                  std::string("\xff\xfe"
                              "a\0,\0b\0\n\0x\0,\0y\0",
                              16)}),
      join_parts({"lines", "", "", "\xef\xbb\xbfone\r\n\x1b[2J\xc2\x9b\n"}),
      join_parts({"%t %p %o %T %k=%s %K %S %h %R%%\\n\\x41", "", "", "one\n\x1b\n"})};
  for (const auto& [name, delimiter, separator] : {std::tuple{"lines", "", ""},
                                                   {"lines", "<>", "::"},
                                                   {"lines", "", "="},
                                                   {"json", "", ""},
                                                   {"raw", "", ""},
                                                   {"length", "", ""}}) {
    const auto to_optional = [](std::string text) { return text.empty() ? std::nullopt : std::optional(text); };
    const format::Format format =
        require_value(format::Format::parse_format(name, to_optional(delimiter), to_optional(separator)));
    inputs.push_back(
        join_parts({name, delimiter, separator, print_records(batch, format, format::Printer::Target::pipe)}));
  }
  return inputs;
}

void run_target(std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  if (parts.size() < 4) return;
  const auto to_optional = [&](std::size_t part_index) {
    return part_index >= parts.size() || parts[part_index].empty() ? std::nullopt : std::optional(parts[part_index]);
  };
  auto format = format::Format::parse_format(parts[0], to_optional(1), to_optional(2));
  if (!format) return;
  format->key_field = to_optional(4);
  format->null_marker = to_optional(5);

  if (format->kind == format::Format::Kind::lines && to_optional(6) && to_optional(7) && to_optional(8))
    format->header_syntax = {parts[6], parts[7], parts[8]};
  format->allows_missing_separator = to_optional(9).has_value();

  // Templates are only for printing.
  const format::Format input_format = format->kind == format::Format::Kind::pattern ? format::Format{} : *format;
  const ParseResult unsplit_result = read_records(parts[3], input_format, parts[3].size() + 1);
  MQ_CHECK(read_records(parts[3], input_format, 1 + input.size() % 16) == unsplit_result);
  if (unsplit_result.batch.empty()) return;

  const auto round_trip = [&](format::Format::Kind kind) {
    return read_records(print_records(unsplit_result.batch, {kind}, format::Printer::Target::pipe), {kind}, 1 << 20);
  };
  MQ_CHECK(round_trip(format::Format::Kind::json).batch == unsplit_result.batch);
  MQ_CHECK(round_trip(format::Format::Kind::length).values == unsplit_result.values);

  constexpr auto string_deserializer = format::Deserializer::string;
  const format::Format console_format{.formatter =
                                          format::ConsoleFormatter{.prints_headers = true,
                                                                   .prints_key = true,
                                                                   .key_deserializer = string_deserializer,
                                                                   .value_deserializer = string_deserializer,
                                                                   .header_deserializer = string_deserializer}};
  Buffer json;  // append_json_string() fails for text that is not UTF-8.
  MQ_CHECK(append_json_string(json, print_records(unsplit_result.batch, console_format, Printer::Target::pipe)));
  MQ_CHECK(!print_records(unsplit_result.batch, console_format, Printer::Target::terminal).contains('\x1b'));

  const std::string terminal_output = print_records(unsplit_result.batch, *format, format::Printer::Target::terminal);
  // Escape characters from the user's own format are printed, and a binary length can contain any byte.
  const bool has_user_escape =
      (format->pattern + parts[1] + parts[2] + format->null_marker.value_or("")).contains('\x1b');
  const bool has_lengths = format->kind == format::Format::Kind::length || format->pattern.contains("%R");
  MQ_CHECK(has_user_escape || has_lengths || !terminal_output.contains('\x1b'));
}

}  // namespace mq::fuzz
