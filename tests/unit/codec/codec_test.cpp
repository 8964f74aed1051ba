#include "codec/codec.h"

#include <doctest/doctest.h>

using namespace mq;
using namespace mq::codec;
using namespace std::string_literals;

namespace {

struct TestMessage {
  std::string name;
  std::optional<std::string> description;
  std::vector<NodeId> nodes;
  std::optional<std::int16_t> optional_field;
  void visit_fields(auto& visitor) { visitor(name)(description, since(1))(nodes).tagged(3, optional_field); }
};

}  // namespace

TEST_CASE("the version selects the fields and the length encoding") {
  const TestMessage test_message{.name = "a", .nodes = {NodeId(7)}, .optional_field = 9};
  CHECK(encode_message(test_message, {0, false}) == "\0\1a\0\0\0\1\0\0\0\7"s);
  CHECK(encode_message(test_message, {1, false}) == "\0\1a\xff\xff\0\0\0\1\0\0\0\7"s);
  CHECK(encode_message(test_message, {1, true}) == "\2a\0\2\0\0\0\7\1\3\2\0\x09"s);
}

TEST_CASE("unknown tags are skipped") {
  const auto test_message = decode_message<TestMessage>("\2a\0\1\2\1\1x\3\2\0\x09"s, {1, true});
  REQUIRE(test_message);
  CHECK(test_message->optional_field == 9);
}

TEST_CASE("every truncated message is rejected") {
  const std::string encoded_message = encode_message(TestMessage{"a", "b", {NodeId(1), NodeId(2)}, 3}, {1, true});
  for (std::size_t size = 0; size < encoded_message.size(); ++size)
    CHECK(!decode_message<TestMessage>(encoded_message.substr(0, size), {1, true}));
  CHECK(decode_message<TestMessage>(encoded_message, {1, true}));
}

TEST_CASE("an array length beyond the input is rejected without allocation") {
  CHECK(decode_message<TestMessage>("\0\1a\x7f\xff\xff\xff"s, {0, false}).error().message.contains("too long"));
  CHECK(decode_message<TestMessage>("\0\1a\0\x0f\0\0"s, {0, false}).error().message.contains("beyond the end"));
}
