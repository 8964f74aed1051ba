#include "security/oauth_bearer.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace mq::security {
namespace {

// In `text`, | stands for the separator 0x01.
Result<BearerMessage> parse_bearer_text(std::string text) {
  std::ranges::replace(text, '|', '\x01');
  return BearerMessage::parse(text);
}

TEST_CASE("an OAUTHBEARER message has an authorization id, a token and extensions") {
  const BearerMessage expected{"a.b-c_d==", {{"host", "example"}, {"port", "143"}}, "ann,=@example"};
  CHECK(*parse_bearer_text("n,a=ann=2C=3D@example,|host=example|port=143|auth=bearer  a.b-c_d==||") == expected);
  CHECK(*BearerMessage::parse(expected.serialize()) == expected);
}

TEST_CASE("a malformed OAUTHBEARER message is rejected without being quoted") {
  for (const char* text :
       {"", "|", "||", "n,,||", "n,,|auth=Bearer s3cret|", "p=tls,,|auth=Bearer s3cret||", "n,,|auth=Basic s3cret||",
        "n,,|auth=Bearer ||", "n,,|auth=Bearer s3cret s3cret||", "n,,|auth=Bearer a|auth=Bearer s3cret||",
        "n,,|auth=Bearer a|s3cret||", "n,,|auth=Bearer a|s3cret=a||", "n,,|auth=Bearer a|b=1|b=s3cret||"}) {
    CAPTURE(text);
    const Result<BearerMessage> message = parse_bearer_text(text);
    REQUIRE(get_error_code(message) == ErrorCode::sasl_authentication_failed);
    CHECK(!message.error().message.contains("s3cret"));
  }
}

}  // namespace
}  // namespace mq::security
