#include "base/units.h"

#include <doctest/doctest.h>

#include "base/json.h"
#include "base/timestamp.h"

namespace mq {
namespace {

TEST_CASE("durations and sizes are read with their units, and never overflow") {
  CHECK(parse_duration("1h30m").value() == 90min);
  CHECK(parse_duration("1.5s").value() == 1500ms);
  CHECK(parse_size("64MiB").value() == 64 << 20);
  CHECK(parse_size("2 kB").value() == 2000);
  for (const char* invalid_text : {"", "10", "-1s", "5x", "9999999999999999d"}) CHECK(!parse_duration(invalid_text));
  for (const char* invalid_text : {"", "-1", "1MiBs", "99999999TiB"}) CHECK(!parse_size(invalid_text));
}

TEST_CASE("times are parsed in every format") {
  constexpr Timestamp timestamp = 1'700'000'000'000;
  for (const char* text : {"2023-11-14T22:13:20Z", "2023-11-14 17:13:20.000-05:00", "@1700000000000", "15m ago"}) {
    CHECK(parse_time(text, timestamp + 900'000).value() == timestamp);
  }
  for (const char* invalid_text : {"2023-02-30", "14/11/2023", "2023-11-14T25:00", "1969-12-31", "@-1"})
    CHECK(!parse_time(invalid_text, timestamp));
  CHECK(format_time(timestamp) == "2023-11-14T22:13:20.000Z");
}

TEST_CASE("calendar times have fixed-width fields that are in range") {
  CHECK(parse_time("1970-01-01t00:01", 0).value() == 60'000);
  CHECK(parse_time("1970-01-01T00:00:60z", 0).value() == 60'000);
  CHECK(parse_time("1970-01-01T05:30:00.9999+0530", 0).value() == 999);
  for (const char* invalid_text :
       {"2023-1-14", "+2023-1-14", "2023-11-14T", "2023-11-14T1:00", "2023-11-14T24:00", "2023-11-14T22:60",
        "2023-11-14T22:13:61", "2023-11-14T22:13+05", "2023-11-14T22:13+05:60"})
    CHECK(!parse_time(invalid_text, 0));
}

TEST_CASE("only well-formed UTF-8 becomes a JSON string") {
  Buffer output;
  for (const char* invalid_text :
       {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x86", "more than sixteen bytes, then \x80"}) {
    CHECK(!append_json_string(output, invalid_text));
  }
  CHECK(output.empty());
  CHECK(ReportValue("é\"\x01\n and more than sixteen bytes").json == R"("é\"\u0001\n and more than sixteen bytes")");
  CHECK(escape_unprintable("é\x1b\xc2\x9b") == R"(é\x1b\xc2\x9b)");
}

}  // namespace
}  // namespace mq
