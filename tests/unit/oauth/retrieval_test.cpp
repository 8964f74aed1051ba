#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "oauth/token_command.h"
#include "oauth/token_endpoint.h"
#include "sim/clock.h"
#include "support/oauth_samples.h"

namespace mq::oauth {
namespace {

struct CacheFixture {
  sim::ManualClock clock;
  Result<IssuedToken> next_token = IssuedToken{"first", 100s};
  int retrieval_count = 0;
  TokenCache cache{clock, [this] {
                     ++retrieval_count;
                     return next_token;
                   }};
};

TEST_CASE_FIXTURE(CacheFixture, "a token is reused for half of its lifetime") {
  CHECK(*cache.get_token() == "first");
  next_token = IssuedToken{"second", 100s};
  clock.advance_time(49s);
  CHECK(*cache.get_token() == "first");
  clock.advance_time(1s);
  CHECK(*cache.get_token() == "second");
}

TEST_CASE_FIXTURE(CacheFixture, "without a lifetime, the claim exp applies") {
  next_token = IssuedToken{std::string(sample_ec_token)};
  CHECK(cache.get_token());
  clock.advance_time(1h);
  CHECK(cache.get_token());
  CHECK(retrieval_count == 1);
}

TEST_CASE_FIXTURE(CacheFixture, "a token outlasts failed refreshes until it expires") {
  CHECK(cache.get_token());
  next_token = make_error(ErrorCode::network_exception, "unreachable");
  clock.advance_time(99s);
  CHECK(*cache.get_token() == "first");
  CHECK(*cache.get_token() == "first");
  CHECK(retrieval_count == 2);
  clock.advance_time(1s);
  CHECK(get_error_code(cache.get_token()) == ErrorCode::network_exception);
  next_token = IssuedToken{"second", 100s};
  clock.advance_time(1s);
  CHECK(*cache.get_token() == "second");
}

TEST_CASE_FIXTURE(CacheFixture, "the failure to get a first token is permanent") {
  next_token = make_error(ErrorCode::network_exception, "unreachable");
  CHECK(get_error_code(cache.get_token()) == ErrorCode::sasl_authentication_failed);
}

TEST_CASE("a token response has a token, or an error that is permanent or transient") {
  CHECK(parse_token_response({200, R"({"access_token":"a","expires_in":1.5})"})->lifetime == 1500ms);
  CHECK(!parse_token_response({200, "<html>"}));
  CHECK(get_error_code(parse_token_response({503, ""})) == ErrorCode::network_exception);
  CHECK(get_error_code(parse_token_response({400, ""})) == ErrorCode::sasl_authentication_failed);
  CHECK(parse_token_response({400, R"({"error":"s3cret"})"}).error().message == "HTTP status 400");
}

TEST_CASE("a command line is split at whitespace outside double quotes") {
  CHECK(*parse_command_line(R"( a  "b \" c" "" $d\ )") == std::vector<std::string>{"a", "b \" c", "", "$d\\"});
  CHECK(!parse_command_line(" "));
  CHECK(!parse_command_line("a \"b"));
}

TEST_CASE("a token command is limited in time and output") {
  CHECK(run_token_command({"echo", " token "})->token == "token");
  CHECK(run_token_command({"sleep", "60"}, 20ms).error().message.contains("did not finish within 20ms"));
  CHECK(run_token_command({"yes"}).error().message.contains("printed more than"));
  CHECK(run_token_command({"/no/such/program"}).error().message.contains("No such file"));
}

}  // namespace
}  // namespace mq::oauth
