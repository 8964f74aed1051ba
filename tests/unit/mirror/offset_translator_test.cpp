#include "mirror/offset_translator.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <vector>

using namespace mq;
using mirror::OffsetTranslator;

TEST_CASE("an offset in a gap translates to the next record") {
  OffsetTranslator translator(Offset(0), Offset(0), Offset(0));
  translator.add_records(Offset(10), 3);
  translator.add_records(Offset(20), 2);
  CHECK(translator.translate_offset(Offset(0)) == Offset(0));
  CHECK(translator.translate_offset(Offset(11)) == Offset(1));
  CHECK(translator.translate_offset(Offset(15)) == Offset(3));
  CHECK(translator.translate_offset(Offset(21)) == Offset(4));
  CHECK(translator.translate_offset(Offset(30)) == Offset(5));
}

TEST_CASE("an offset from before a resumed run assumes no gaps, and stays in the destination's range") {
  const OffsetTranslator translator(Offset(100), Offset(5), Offset(60));
  CHECK(translator.translate_offset(Offset(90)) == Offset(50));
  CHECK(translator.translate_offset(Offset(0)) == Offset(5));
}

TEST_CASE("with any number of gaps, no translation skips a record and pinned offsets are exact") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const std::set pinned_offsets{Offset(7), Offset(1000), Offset(1001), Offset(4000)};
    OffsetTranslator translator(Offset(0), Offset(0), Offset(0));
    translator.set_pinned_offsets(pinned_offsets);
    std::vector<Offset> source_offsets;
    for (Offset next_offset(0); next_offset < Offset(10'000);) {
      next_offset = next_offset + random() % 3;
      const std::int64_t count = 1 + random() % 4;
      translator.add_records(next_offset, count);
      for (std::int64_t index = 0; index < count; ++index) source_offsets.push_back(next_offset + index);
      next_offset = next_offset + count;
    }
    CHECK(translator.get_anchor_count() <= OffsetTranslator::max_anchor_count + 2 * pinned_offsets.size());
    for (Offset offset(0); offset < Offset(10'000); offset = offset + 1) {
      const Offset expected(std::ranges::lower_bound(source_offsets, offset) - source_offsets.begin());
      const bool is_exact = pinned_offsets.contains(offset) || offset > Offset(9950);
      const Offset actual = translator.translate_offset(offset);
      REQUIRE((is_exact ? actual == expected : actual <= expected));
    }
  }
}
