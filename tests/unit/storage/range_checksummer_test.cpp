#include "storage/range_checksummer.h"

#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

TEST_CASE("a range CRC derived from prefix CRCs equals the directly computed CRC") {
  LogFixture fixture;
  sim::Random random(1);
  std::string bytes(100'000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random.next_value());
  const auto file = require_value(fixture.disk.open("/data/random", env::OpenMode::replace));
  require_value(file->write(0, bytes));

  constexpr std::uint64_t base_position = 123;
  RangeChecksummer checksummer(*file, base_position);
  for (int i = 0; i < 500; ++i) {
    const std::uint64_t range_start =
        i == 0 ? base_position : base_position + random.next_below(bytes.size() - base_position);
    const std::uint64_t range_end = i < 2 ? bytes.size() : range_start + random.next_below(bytes.size() - range_start);
    CHECK(require_value(checksummer.compute_crc(range_start, range_end)) ==
          record::crc32c(std::string_view(bytes).substr(range_start, range_end - range_start)));
  }
}

}  // namespace
}  // namespace mq::storage
