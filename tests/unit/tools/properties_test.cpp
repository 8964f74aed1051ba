#include "tools/properties.h"

#include <doctest/doctest.h>

#include <map>
#include <string>

#include "support/require_value.h"
#include "tools/jaas_config.h"

using namespace mq;
using namespace mq::tools;

namespace {

using PropertyValues = std::map<std::string, std::string>;

PropertyValues parse_property_values(std::string_view text, PropertySyntax syntax = PropertySyntax::java) {
  PropertyValues values;
  const Properties properties = require_value(Properties::parse_text(text, "file", syntax));
  for (const auto& [name, property] : properties.entries) values[name] = property.value;
  return values;
}

}  // namespace

TEST_CASE("a name ends at an equals sign, a colon or whitespace, unless that is escaped") {
  CHECK(parse_property_values("a=1\nb : 2\n  c \t 3 = 4\nd\\=e\\ f==5\ng") ==
        PropertyValues{{"a", "1"}, {"b", "2"}, {"c", "3 = 4"}, {"d=e f", "=5"}, {"g", ""}});
}

TEST_CASE("only whole lines are comments, and a comment does not continue") {
  CHECK(parse_property_values("# a=1\\\nb=2 # 3\n ! c=4\nd=\\\n#5") == PropertyValues{{"b", "2 # 3"}, {"d", "#5"}});
}

TEST_CASE("an odd number of backslashes continues a line") {
  CHECK(parse_property_values("a=1\\\n  2\\\\\nb=3\\\n\nc=4\\") ==
        PropertyValues{{"a", "12\\"}, {"b", "3"}, {"c", "4"}});
}

TEST_CASE("whitespace after a backslash continues a line only if the next line is indented") {
  CHECK(parse_property_values("a=1 \\ \n  2\nb=\\ \nc=3") == PropertyValues{{"a", "1 2"}, {"b", ""}, {"c", "3"}});
}

TEST_CASE("byte order marks, line ends and trailing spaces are not part of a value, and the last entry applies") {
  CHECK(parse_property_values("\xef\xbb\xbfx=1 \r\ny=2\t\ry=3\n") == PropertyValues{{"x", "1"}, {"y", "3"}});
  CHECK(parse_property_values(std::string("\xff\xfex\0=\0y\0", 8)) == PropertyValues{{"x", "y"}});
}

TEST_CASE("escapes are decoded to UTF-8, except for librdkafka") {
  CHECK(parse_property_values(R"(a=\u00e9\u20AC\ud83d\ude00\t\z)") == PropertyValues{{"a", "é€😀\tz"}});
  CHECK(parse_property_values("a=\\user\\\nb=1", PropertySyntax::librdkafka) ==
        PropertyValues{{"a", "\\user\\"}, {"b", "1"}});
  for (const char* text : {"\na=\\u12", "\na=\\ud83d", "\na=\\ude00", "\na=\\u-123"})
    CHECK(Properties::parse_text(text, "file").error().message.starts_with("file, line 2: invalid"));
}

TEST_CASE("JAAS options are words or quoted strings, between comments") {
  const JaasConfig config = require_value(JaasConfig::parse_property(
      {"sasl.jaas.config", R"(org.apache.kafka.common.security.scram.ScramLoginModule REQUIRED /* a=b */ )"
                           R"(username = ann password='x"; //\'\101\\' ; // end)"}));
  CHECK(config.login_module == JaasConfig::LoginModule::scram);
  CHECK(config.options == decltype(config.options){{"username", "ann"}, {"password", "x\"; //'A\\"}});
}
