#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "format/parser.h"

namespace mq::format {
namespace {

// Returns a line for each record and notice, followed by the error if there is one.
std::string describe_reads(std::string_view input, const Format& format, std::size_t read_size) {
  std::string description;
  Parser parser(format, 1 << 10, [&](const std::string& notice) { description += notice + '\n'; });
  std::string pending_bytes;
  for (std::size_t position = 0; position < input.size() + read_size && parser.get_status(); position += read_size) {
    pending_bytes =
        std::string(parser.get_remaining()).append(input.substr(std::min(position, input.size()), read_size));
    parser.set_input(pending_bytes, position >= input.size());
    for (ParsedRecord record; parser.read_next_record(record);) {
      if (record.key) description += fmt::format("{}=", *record.key);
      description += record.value.value_or("(null)");
      for (const record::Header& header : record.headers)
        description += fmt::format(" {}:{}", header.name, header.value.value_or("(null)"));
      if (record.timestamp) description += fmt::format(" @{}", *record.timestamp);
      description += '\n';
    }
  }
  if (parser.get_status()) return description;
  return fmt::format("{}{}: {}", description, parser.get_record_location(), parser.get_status().error().message);
}

std::string describe_input(std::string_view input, const Format& format = {Format::Kind::csv}) {
  std::string description = describe_reads(input, format, input.size() + 1);
  CHECK(describe_reads(input, format, 1) == description);
  return description;
}

std::string encode_utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8);
  }
  return bytes;
}

constexpr std::string_view clean_records = R"({"id":"007","note":"a\nb"})"
                                           "\n"
                                           R"({"id":"8","note":"😀"})"
                                           "\n";

TEST_CASE("a spreadsheet's export gives the records of a clean CSV file") {
  for (const std::string_view input : {
           "id,note\n007,\"a\nb\"\n8,😀\n",
           "\xef\xbb\xbfid,note\r\n007,\"a\r\nb\"\r\n8,😀",
           "id,note\r007,\"a\rb\"\r8,😀\r",
           "\"id\";\"note\"\n\"007\";\"a\nb\"\n\"8\";\"😀\"\n",
           "id\tnote\n007\t\"a\nb\"\n8\t😀\n",
           "id|note\n007|\"a\nb\"\n8|😀\n",
           "\xef\xbb\xbfsep=:\r\nid:note\n007:\"a\nb\"\n8:😀\n",
           "\n,\n id , note \n\n007,\"a\nb\"\n,\n  \n8,😀\n,\n\n",
           "id, note\n007, \"a\nb\"\n8, 😀\n",
           "id,note,,\n007,\"a\nb\",,\n8,😀\n",
       }) {
    INFO(std::string(input));
    CHECK(describe_input(input) == clean_records);
  }
  for (const bool is_big_endian : {false, true})
    CHECK(describe_input(encode_utf16(u"\ufeffid\tnote\r\n007\t\"a\nb\"\r\n8\t😀\r\n", is_big_endian)) ==
          clean_records);
}

TEST_CASE("a CSV title and a repeated header are skipped with a notice") {
  for (const std::string_view input : {"Orders,\n,\na,b\n1,2\n", "Orders\nMarch\na,b\n1,2\n",
                                       "Orders, March\n\na;b\n1;2\n", "sep=;\nOrders\na;b\n1;2\n"}) {
    INFO(std::string(input));
    CHECK(describe_input(input) == "skipped the title above the header on line 3\n{\"a\":\"1\",\"b\":\"2\"}\n");
  }
  CHECK(describe_input("a,b\n\xef\xbb\xbf"
                       "a,b\n1,2\n") == "skipped line 2, which repeats the header\n{\"a\":\"1\",\"b\":\"2\"}\n");
}

TEST_CASE("a CSV row of totals and a row without a key are sent with a notice") {
  CHECK(describe_input("a,b\n,kg\nTotal,1\n", {.kind = Format::Kind::csv, .key_field = "a"}) ==
        R"(line 2 is the first row whose key cell 'a' is empty
={"a":"","b":"kg"}
line 3 starts with 'Total', but is sent like any other row
Total={"a":"Total","b":"1"}
)");
}

TEST_CASE("CSV cells keep their text") {
  CHECK(describe_input("a;b;c\n 1,50 ;5\" disk;=1+1\n") == R"({"a":" 1,50 ","b":"5\" disk","c":"=1+1"})"
                                                           "\n");
  CHECK(describe_input("name\nname\n01\n") == "{\"name\":\"name\"}\n{\"name\":\"01\"}\n");
  CHECK(describe_input("tags\na;b\n", {.kind = Format::Kind::csv, .delimiter = ","}) == "{\"tags\":\"a;b\"}\n");
  CHECK(describe_input("a,b\n-,1\n", {.kind = Format::Kind::csv, .key_field = "a", .null_marker = "-"}) ==
        "{\"a\":null,\"b\":\"1\"}\n");
  CHECK(describe_input("a,b\n").empty());
  CHECK(describe_input("").empty());
}

TEST_CASE("invalid or ambiguous CSV is rejected with its line and cause") {
  for (const auto& [input, expected_error] : std::initializer_list<std::pair<std::string, std::string>>{
           {"a,b,a\n1,2,3\n", "line 1: columns 1 and 3 of the header are both named 'a'"},
           {"\n,a\n0,x\n", "line 2: column 1 of the header has no name"},
           {"a,\n1,x\n2,y\n", "line 2: cell 2 is 'x', but that column of the header on line 1 has no name"},
           {"a,b\n1\n", "line 2: the row has 1 cell, but the header on line 1 has 2"},
           {"a,b\n1,5,\n", "line 2: the row has 3 cells"},
           {"name\nAnn\nDoe, Jane\n", "line 3: the row has 2 cells"},
           {"a,b\n1,\"x\n2,y\n", "line 2: a quoted cell of this row has no closing quote"},
           {"a,b\n1,\"x\"y\n", "line 2: cell 2 has text after its closing quote"},
           {"a,b\n1, \"x\"\n", "line 2: cell 2 has whitespace before its opening quote"},
           {"a,b\n1,caf\xe9\n", "line 2: cell 2 is not UTF-8"},
           {"a,b;c\n1,2;3\n", "line 1: the header on line 1 can be split at ',' or at ';'"},
           {"tags\na;b\nc;d\n", "line 1: the header is either line 1, with --delimiter ',', or line 2"},
           {"a,b\n1," + std::string(2000, 'x'), "line 2: the row is over the limit"},
           {encode_utf16(u"a,b\n", false), "line 1: the header has a NUL byte"},
           {encode_utf16(u"\ufeffa,b\n1,2", false) + "x", "line 2: the UTF-16 text has an invalid"},
       }) {
    CHECK_MESSAGE(describe_input(input).contains(expected_error), describe_input(input));
  }
}

TEST_CASE("the record dumps of kcat and rpk are read, on one line or indented") {
  const Format json_format{Format::Kind::json};
  CHECK(describe_input(R"({"topic":"t","partition":0,"offset":3,"tstype":"create","ts":5,"broker":1,)"
                       R"("headers":["a","1","n",null],"key":"k","payload":"v"})",
                       json_format) == "k=v a:1 n:(null) @5\n");
  CHECK(describe_input(R"({
  "topic": "t",
  "key": "k",
  "value": "}\\\"{\\",
  "headers": [
    {
      "key": "a",
      "value": "1"
    }
  ],
  "timestamp": 5,
  "partition": 0,
  "offset": 3
}
{"topic":"t","key":"k","timestamp":6,"partition":0,"offset":4}
{"topic":"t","value_size":1}
)",
                       json_format) ==
        R"(k=}\"{\ a:1 @5
k=(null) @6
line 16: the dump has no values: repeat it without rpk's --meta-only)");
  for (const std::string_view input :
       {"{\n\"value\": 1\n", "{\n\"value\": \"a\n}\n", R"({"value":1,"payload":2})", R"({"value":1,"headers":["a"]})",
        R"({"topic":"t","partition":0,"offset":4,"timestamp":6,"key":"k"})"}) {
    CHECK_MESSAGE(describe_input(input, json_format).starts_with("line 1: "), std::string(input));
  }
}

TEST_CASE("a key field is found by field names and array indexes") {
  const std::string value = R"({"a":{"b":[7,{"c":"x\ty"}],"n":null},"d.e":1.50,"ab":true})";
  for (const auto& [path, expected_prefix] : {std::pair{"a.b.0", "7="},
                                              {".a.b.1.c", "x\ty="},
                                              {"a.b.1", R"({"c":"x\ty"}=)"},
                                              {"a.n", ""},
                                              {"d.e", "1.50="},
                                              {"ab", "true="}}) {
    CHECK(describe_input(value, {.key_field = path}) == expected_prefix + value + '\n');
  }
  CHECK(describe_input(value, {.key_field = "a.c"}) == "line 1: the value has no field 'a.c' for the key");
  for (const std::string_view input : {R"({"a":1,"b":})", R"({"a":1} {"a":2})", R"({"a":1},2)", R"({"a":1}],[2)"})
    CHECK(describe_input(input, {.key_field = "a"}).contains("requires a JSON value"));
}

}  // namespace
}  // namespace mq::format
