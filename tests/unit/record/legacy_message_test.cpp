#include <doctest/doctest.h>

#include "support/legacy_messages.h"

namespace mq::record {
namespace {

constexpr int gzip_attribute = static_cast<int>(Compression::gzip);

std::string encode_inner_messages(int magic, std::initializer_list<int> offsets) {
  std::string messages;
  for (const int offset : offsets) messages += encode_legacy_message(magic, {Offset(offset), 1000 + offset, "k", "v"});
  return messages;
}

// Returns "offset@timestamp " for each record of a fetch, or the error message.
std::string list_fetched_records(std::string_view records, CrcCheck crc_check = CrcCheck::enabled) {
  const auto converted_batches = LegacyConverter(crc_check).convert_fetched_records(records);
  if (!converted_batches) return converted_batches.error().message;
  std::string text;
  Buffer scratch;
  for (BatchReader batches(converted_batches->view()); const auto batch = batches.read_next_batch();) {
    CHECK(batch->is_crc_valid());
    CHECK(for_each_record(*batch, scratch, [&](const Record& record) {
      text += fmt::format("{}@{} ", record.offset, record.timestamp);
    }));
  }
  return text;
}

TEST_CASE("inner offsets are absolute in format 0, and relative in format 1") {
  for (const int codec : {1, 2, 3}) {
    CHECK(list_fetched_records(
              encode_legacy_wrapper(0, {Offset(9), -1, {}, encode_inner_messages(0, {5, 9})}, codec)) == "5@-1 9@-1 ");
    CHECK(list_fetched_records(encode_legacy_wrapper(1, {Offset(50), 1004, {}, encode_inner_messages(1, {1, 4})},
                                                     codec)) == "47@1001 50@1004 ");
  }
}

TEST_CASE("a wrapper's LogAppendTime overrides the inner timestamps") {
  const std::string inner_messages = encode_inner_messages(1, {0, 1});
  CHECK(list_fetched_records(encode_legacy_wrapper(1, {Offset(1), 7, {}, inner_messages},
                                                   gzip_attribute | attribute::log_append_time)) == "0@7 1@7 ");
}

TEST_CASE("the header checksum of an lz4 frame is ignored only in format 0") {
  constexpr std::size_t checksum_position = 6;
  for (const int magic : {0, 1}) {
    Buffer frame;
    compress_records(Compression::lz4, encode_inner_messages(magic, {0}), frame);
    frame.data()[checksum_position] ^= 1;
    const std::string wrapper = encode_legacy_message(magic, {Offset(0), 0, {}, frame.view()}, 3);
    CHECK(list_fetched_records(wrapper).ends_with(magic == 0 ? "0@-1 " : "not valid lz4 data"));
  }
}

TEST_CASE("a partial message at the end of a fetch is dropped") {
  const std::string messages = encode_inner_messages(1, {3, 4});
  for (std::size_t size = 0; size < messages.size(); ++size) {
    CHECK(list_fetched_records(messages.substr(0, size)) == (size < messages.size() / 2 ? "" : "3@1003 "));
  }
}

TEST_CASE("a corrupt message is an error once the messages before it have been returned") {
  std::string corrupt_message = encode_inner_messages(1, {4});
  corrupt_message.back() = 'x';
  CHECK(list_fetched_records(encode_inner_messages(1, {3}) + corrupt_message) == "3@1003 ");
  CHECK(list_fetched_records(corrupt_message).contains("at offset 4 is corrupt: the contents do not match CRC"));
  CHECK(list_fetched_records(corrupt_message, CrcCheck::disabled) == "4@1004 ");
  CHECK(list_fetched_records(encode_legacy_wrapper(1, {Offset(4), 0, {}, corrupt_message}, gzip_attribute))
            .contains("CRC"));
}

TEST_CASE("a wrapper with invalid contents is corrupt") {
  const std::string nested_wrapper =
      encode_legacy_wrapper(1, {Offset(0), 0, {}, encode_inner_messages(1, {0})}, gzip_attribute);
  for (const std::string& inner_messages :
       {std::string(), nested_wrapper, encode_inner_messages(0, {0}), encode_inner_messages(1, {1, 1}),
        encode_inner_messages(1, {0, 6}), encode_inner_messages(1, {0}) + "x"}) {
    CHECK(list_fetched_records(encode_legacy_wrapper(1, {Offset(5), 0, {}, inner_messages}, gzip_attribute))
              .contains("is corrupt"));
  }
}

}  // namespace
}  // namespace mq::record
