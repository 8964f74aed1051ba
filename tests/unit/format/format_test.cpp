#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "format/parser.h"
#include "format/printer.h"
#include "record/builder.h"
#include "record/partitioner.h"

namespace mq::record {
namespace {

using OptionalBytes = std::optional<std::string>;

struct OwnedRecord {
  OptionalBytes key;
  OptionalBytes value;
  std::vector<std::pair<std::string, OptionalBytes>> headers;
  Timestamp timestamp = 0;
  friend bool operator==(const OwnedRecord&, const OwnedRecord&) = default;
};

// Generates the same cases on every run, unless RC_PARAMS is set.
bool check_property(auto property) {
  setenv("RC_PARAMS", "seed=1 max_success=300", 0);
  return rc::check(property);
}

// Generates mostly text, to exercise escaping, and otherwise arbitrary bytes.
std::string generate_bytes() {
  if (*rc::gen::inRange(0, 4) == 0) return *rc::gen::container<std::string>(rc::gen::arbitrary<char>());
  const std::vector<std::string> fragments{
      "a", "plain text ", "sixteen letters!", "\"", "\\", "\n", {'\0'}, "\x7f", "é", "→", "😀"};
  std::string text;
  for (int remaining_count = *rc::gen::inRange(0, 9); remaining_count > 0; --remaining_count)
    text += *rc::gen::elementOf(fragments);
  return text;
}

OptionalBytes generate_nullable_bytes() { return *rc::gen::inRange(0, 5) == 0 ? OptionalBytes() : generate_bytes(); }

std::string format_records(const std::vector<OwnedRecord>& records, const format::Format& format) {
  BatchBuilder builder;
  for (const OwnedRecord& owned_record : records) {
    std::vector<Header> headers;
    headers.reserve(owned_record.headers.size());
    for (const auto& [name, value] : owned_record.headers) headers.push_back({name, value});
    builder.append_record(owned_record.key, owned_record.value, owned_record.timestamp, headers);
  }
  const Buffer batch = builder.finish_batch();
  const format::Printer printer = format::Printer::make(format, format::Printer::Target::pipe).value();
  Buffer scratch;
  Buffer output;
  for_each_record(Batch::wrap_unchecked(batch.view()), scratch, [&](const Record& record) {
    printer.print_record(record, output);
  }).value();
  return std::string(output.view());
}

Result<std::vector<OwnedRecord>> parse_in_chunks(std::string_view input, const format::Format& format,
                                                 std::size_t read_size = 1) {
  format::Parser parser(format, 1 << 20);
  std::vector<OwnedRecord> records;
  std::string pending_bytes;
  for (std::size_t position = 0; position < input.size() + read_size; position += read_size) {
    pending_bytes =
        std::string(parser.get_remaining()) + std::string(input.substr(std::min(position, input.size()), read_size));
    parser.set_input(pending_bytes, position >= input.size());
    for (format::ParsedRecord parsed_record; parser.read_next_record(parsed_record);) {
      records.push_back({OptionalBytes(parsed_record.key),
                         OptionalBytes(parsed_record.value),
                         {},
                         parsed_record.timestamp.value_or(0)});
      for (const Header& header : parsed_record.headers) records.back().headers.emplace_back(header.name, header.value);
    }
    MQ_TRY(parser.get_status());
  }
  return records;
}

TEST_CASE("random records round-trip through json and length, with any read size") {
  CHECK(check_property([] {
    std::vector<OwnedRecord> records(*rc::gen::inRange(1, 12));
    std::vector<OwnedRecord> value_only_records;
    for (OwnedRecord& owned_record : records) {
      owned_record = {
          generate_nullable_bytes(), generate_nullable_bytes(), {}, *rc::gen::inRange<Timestamp>(0, 1L << 62)};
      for (int remaining_count = *rc::gen::inRange(0, 3); remaining_count > 0; --remaining_count)
        owned_record.headers.emplace_back(generate_bytes(), generate_nullable_bytes());
      value_only_records.push_back({.value = owned_record.value});
    }
    const std::size_t read_size = *rc::gen::inRange(1, 200);
    const format::Format json_format{format::Format::Kind::json};
    const format::Format length_format{format::Format::Kind::length};
    RC_ASSERT(bool(parse_in_chunks(format_records(records, json_format), json_format, read_size).value() == records));
    RC_ASSERT(bool(parse_in_chunks(format_records(records, length_format), length_format, read_size).value() ==
                   value_only_records));
  }));
}

TEST_CASE("lines are parsed correctly from one-byte reads") {
  const std::vector<OwnedRecord> expected_records{{.value = "a"}, {.value = ""}, {.value = "b\rc"}, {.value = "d"}};
  CHECK(parse_in_chunks("\xef\xbb\xbf"
                        "a\r\n\r\nb\rc\nd",
                        {})
            .value() == expected_records);
  CHECK(parse_in_chunks("a<><>b\rc<>d<>", {.delimiter = "<>"}).value() == expected_records);
  CHECK(parse_in_chunks("\xef\xbb\xbf", {}).value().empty());
}

TEST_CASE("peek_lines returns the same lines as next") {
  CHECK(check_property([] {
    const std::vector<std::string> fragments{
        "\n", "\r\n", "\r", "\n\n\n", "word", std::string(61, 'x'), std::string(900, 'y')};
    std::string input;
    for (int remaining_count = *rc::gen::inRange(0, 400); remaining_count > 0; --remaining_count)
      input += *rc::gen::elementOf(fragments);
    input += '\n';
    format::Parser parser({}, 1 << 20);
    parser.set_input(input, true);
    std::vector<OwnedRecord> records;
    for (format::ParsedRecord parsed_record; parser.read_next_record(parsed_record);) {
      records.push_back({.value = OptionalBytes(parsed_record.value)});
      const auto lines = parser.peek_lines(8 << 10);
      const auto consumed_lines = lines.first(*rc::gen::inRange<std::size_t>(0, lines.size() + 1));
      for (const std::string_view line : consumed_lines) records.push_back({.value = std::string(line)});
      parser.take_lines(consumed_lines.size());
      RC_ASSERT(parser.get_record_location() == fmt::format("line {}", records.size()));
    }
    RC_ASSERT(records == parse_in_chunks(input, {}, 1000).value());
  }));
}

TEST_CASE("JSON that is not exactly one record is rejected") {
  for (const std::string_view line :
       {R"([1])", R"({"value":1} x)", R"({"value":1}{"value":2})", R"({"value":01})", R"({"value":tru})",
        R"({"value":[1 2]})", R"({"value":{"a":}})", R"({"value":"a)", R"({"value":"\q"})", R"({"value":1,})",
        R"({"value":1,"value_base64":"AA=="})", R"({"value_base64":"!"})", R"({"value":1,"partition":"1"})",
        R"({"value":1,"headers":{"a":"1"}})", R"({"value":1,"headers":[{"value":"1"}]})", R"({"value":{"a":1})",
        R"({"value":[{"a":1]}})", R"({"value":["\q"]})", "{\"value\":\"\xff\"}"}) {
    INFO(std::string(line));
    CHECK(get_error_code(parse_in_chunks(line, {format::Format::Kind::json})) == ErrorCode::bad_input);
  }
}

TEST_CASE("the murmur2 and crc32 partitioners match the Java client and librdkafka") {
  CHECK(compute_murmur2_partition("TT0124", 15) == 10);
  CHECK(compute_crc32_partition("TT0124", 15) == 9);
}

}  // namespace
}  // namespace mq::record
