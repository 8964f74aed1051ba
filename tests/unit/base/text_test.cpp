#include "base/text.h"

#include <doctest/doctest.h>

#include "base/base64.h"
#include "base/uuid.h"

using namespace mq;

TEST_CASE("quoted text holds no control bytes") {
  CHECK(quote("a\nb\x1b[2J") == "'a\\x0ab\\x1b[2J'");
  CHECK(quote("\xc2\x9b caf\xc3\xa9") == "'\\xc2\\x9b caf\xc3\xa9'");
  CHECK(quote("\x9b[2J") == "'\\x9b[2J'");
  CHECK(quote(std::string(10'000, 'x')).size() < 400);
}

TEST_CASE("only a similar name is suggested") {
  const std::string_view config_names[] = {"retention.ms", "segment.bytes"};
  CHECK(format_suggestion("retension.ms", config_names) == "; did you mean 'retention.ms'?");
  CHECK(format_suggestion("colour", config_names).empty());
}

TEST_CASE("base64 follows RFC 4648") {
  for (const auto& [bytes, text] : {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}) {
    CHECK(to_base64(bytes) == text);
    CHECK(from_base64(text) == bytes);
  }
  CHECK(!from_base64("Zm9v!"));
  CHECK(!from_base64("Zm9vY"));
}

TEST_CASE("a uuid has Kafka's text format") {
  CHECK(Uuid{0, 1}.to_string() == "AAAAAAAAAAAAAAAAAAAAAQ");
  const Uuid id{0xfbefbeffffffULL, 42};
  CHECK(Uuid::parse(id.to_string()) == id);
}
