#include <doctest/doctest.h>

#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "format/record_filter.h"

namespace mq::format {
namespace {

struct FilterResult {
  std::string match_flags;  // '1' for each value that matches, and '0' for each other value.
  std::vector<std::string> notices;
};

FilterResult filter_values(const std::string& expression, const std::vector<record::NullableBytes>& values) {
  FilterResult result;
  auto filter = RecordFilter::make({.jq_expression = expression},
                                   [&](const std::string& notice) { result.notices.push_back(notice); });
  REQUIRE_MESSAGE(filter.has_value(), expression);
  for (const record::NullableBytes& value : values)
    result.match_flags += filter->matches_record({"t", 2}, {Offset(3), 4, "k", value}) ? '1' : '0';
  return result;
}

std::string describe_selection(const FieldSelection& selection) {
  if (selection.is_whole) return selection.name + "*";
  std::string description = selection.name + "(";
  for (const FieldSelection& member : selection.members) description += describe_selection(member);
  return description + ")";
}

TEST_CASE("a regular expression finds its match at every position of a value") {
  for (const auto& [pattern, match, near_match] : {std::tuple{"Needle", "Needle", "needle"},
                                                   {"Né", "Né", "Ne"},
                                                   {"id=[0-9]+;", "id=12;", "id=;"},
                                                   {"ERROR|WARN", "WARN", "Warn"},
                                                   {"ab(cdef)?g", "abg", "abcg"},
                                                   {"x*@|longer", "@", "`"},
                                                   {"(?i)kelvin", "\u212aELVIN", "celvin"},
                                                   {"\\x{212a}+elvin", "\u212aelvin", "kelvin"}}) {
    INFO(std::string(pattern));
    const Regex regex = Regex::compile_pattern(pattern).value();
    int error_count = 0;
    for (std::size_t prefix_size = 0; prefix_size < 40; ++prefix_size) {
      for (const std::size_t suffix_size : {0, 1, 15, 33}) {
        const auto is_found = [&](std::string_view text) {
          return regex.has_partial_match(std::string(prefix_size, '\xff').append(text).append(suffix_size, '-'));
        };
        error_count += is_found(match) && !is_found(near_match) ? 0 : 1;
      }
    }
    CHECK(error_count == 0);
  }
}

TEST_CASE("a jq expression selects only the fields that it can observe") {
  for (const auto& [expression, expected_selection] : {
           std::pair{".value.a.b > 1 and .key == \".offset\" # .topic", "(value(a(b*))key*)"},
           {"select(.value.a == 1)", "(value(a*))"},
           {"(.value.a | length > .b) or .value.c[.offset]", "(value(a*c*)offset*)"},
           {".value.a == 1 or (.value | has(\"b\"))", "(value*)"},
           {"\"\\(.key | ascii_downcase)-\\(.topic)\" == \"a\"", "(key*topic*)"},
           {"select(.key) | .value", "*"},
           {"(.key | length) < length", "*"},
           {".key as $key | .value", "*"},
           {".[\"key\"]", "*"},
           {"{key} == {}", "*"},
           {".key |= 1 | .value", "*"},
       }) {
    CHECK(describe_selection(JqProgram::analyze_expression(expression).value().fields) == expected_selection);
  }
}

TEST_CASE("the input of a jq expression is the record's JSON object with a parsed value") {
  CHECK(filter_values(R"(. == {topic: "t", partition: 2, offset: 3, timestamp: 4, key: "k", headers: [],
                               value: {a: [1.5, true, null, "é"]}})",
                      {R"( {"a": [15e-1, true, null, "\u00e9"]} )", "{}"})
            .match_flags == "10");
  CHECK(filter_values(R"(.value | IN(5, "text", "", null))", {"5", "text", R"("text")", "", std::nullopt, "6"})
            .match_flags == "111110");
  CHECK(filter_values(R"(.value_base64 == "/w==")", {"\xff", "x"}).match_flags == "10");
  CHECK(filter_values(".value[] > 1", {"[1,2]", "[1]", "[]"}).match_flags == "100");
}

TEST_CASE("a value that is not JSON matches no expression on its fields, without a notice") {
  const FilterResult result =
      filter_values(".value.a != 1", {R"({"a":2})", "text", "\xff", "", R"({"a":2,"b":})", R"({"a":2} 3)", "7"});
  CHECK(result.match_flags == "1000000");
  CHECK(result.notices.empty());
}

TEST_CASE("a null value matches no expression on its fields, but equals null") {
  for (const char* expression :
       {".value.a != 1", ".value.a.b == null", ".value | .key != 1", R"(.["value"]["a"] != 1)", R"(.value."a" != 1)",
        R"(.value | ."a" != 1)", "(.value).a != 1", ".value as $v | $v.a != 1", ".value.a? != 1",
        "first(.value).a != 1", R"(.value | has("a") | not)", R"x("\(.value.a)" != "1")x",
        "if .key then .value.a != 1 else false end", "select({v: .value}.v.a != 1) # comment"}) {
    INFO(std::string(expression));
    const FilterResult result = filter_values(expression, {std::nullopt, "null", "text", "{}"});
    CHECK(result.match_flags == "0001");
    CHECK(result.notices.empty());
  }
  for (const char* expression : {".value == null", ".value == null or .value.a == 1", ".value | not",
                                 R"(.key[0:1] == "k" and (.value | type) == "null" and .headers[0] == null)",
                                 "reduce (.headers[], .value) as [$a] (0; . + 1) == 1 and .value == null"}) {
    CHECK_MESSAGE(filter_values(expression, {std::nullopt, "text", "{}"}).match_flags == "100",
                  std::string(expression));
  }
}

TEST_CASE("the first failure of a jq expression on a JSON object is reported") {
  const FilterResult result = filter_values(R"(.value.a | startswith("x"))", {"{}", "{}", R"({"a":"x"})"});
  CHECK(result.match_flags == "001");
  REQUIRE(result.notices.size() == 1);
  CHECK(result.notices[0].contains("offset 3: --filter failed with 'startswith() requires string inputs'"));
}

TEST_CASE("comparisons with large integer literals are exact") {
  const std::vector<record::NullableBytes> values{"9007199254740991",     "9007199254740992",    "9007199254740993",
                                                  "9007199254740994",     "-9007199254740993",   "18446744073709551614",
                                                  "18446744073709551615", "18446744073709551616"};
  for (const auto& [expression, expected_flags] : {
           std::pair{".value == 9007199254740993", "00100000"},
           {".value < 9007199254740993", "11001000"},
           {".value == -9007199254740993 or .value >= 18446744073709551615", "00001011"},
           {".value > 18446744073709551614 and .value < 18446744073709551616", "00000010"},
       }) {
    const FilterResult result = filter_values(expression, values);
    CHECK(result.match_flags == expected_flags);
    CHECK(result.notices.empty());
  }
  CHECK(filter_values(".value % 2 == 0", values).notices.size() == 1);
}

TEST_CASE("a jq expression cannot use files, the environment or standard streams") {
  for (const char* expression : {"env.HOME", "$ENV.HOME", "$ ENV", "\"\\(env)\"", "input", "[inputs]", "{a: env}",
                                 "import \"a\" as $a; .", "include \"a\"; .", "\"a\" | modulemeta", "stderr"}) {
    const auto program = JqProgram::analyze_expression(expression);
    CHECK_MESSAGE((!program && program.error().message.contains("is not available")), std::string(expression));
  }
  CHECK(filter_values(R"(.value as $env | $env == {input: "env"} and .value.input)", {R"({"input":"env"})"})
            .match_flags == "1");
}

}  // namespace
}  // namespace mq::format
