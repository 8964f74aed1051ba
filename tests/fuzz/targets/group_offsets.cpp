// Fuzzes the inputs of `mq group reset`: an offsets file, which must round-trip, and an ISO 8601 duration.
#include "base/iso_duration.h"
#include "format/csv_layout.h"
#include "format/line_decoder.h"
#include "format/offsets_csv.h"
#include "fuzz/target.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  return {"orders,0,12\r\norders,1,9223372036854775807\n\n", "\"a, \"\"b\"\"\nc\",orders,0,1\ng,t,2147483647,0",
          "sep=;\rTopic;Partition;Offset;\rorders; 0; 12;\r", "P1DT2H3M4.5S", "pt15m"};
}

void run_target(std::string_view input) {
  const auto duration = parse_iso_duration(input);
  MQ_CHECK(duration ? *duration >= 0ms : !duration.error().message.contains('\x1b'));

  const auto offsets = format::parse_offsets_csv(input);
  MQ_CHECK(offsets || !offsets.error().message.contains('\x1b'));
  if (!offsets) return;
  const std::string text = format::format_offsets_csv(*offsets);
  // A name that starts with a byte order mark loses it, and one whose first line is "sep=;" declares a delimiter.
  if (text.contains(format::byte_order_mark) || format::has_utf16_mark(text) ||
      format::parse_delimiter_line(text.substr(0, text.find('\n'))))
    return;
  const auto parsed_offsets = format::parse_offsets_csv(text);
  MQ_CHECK(parsed_offsets && *parsed_offsets == *offsets);
}

}  // namespace mq::fuzz
