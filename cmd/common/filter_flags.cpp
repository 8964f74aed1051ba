#include "common/filter_flags.h"

#include <utility>

#include "base/diagnostics.h"

namespace mq::cmd {

std::vector<Flag> make_filter_flags() {
  return {{"-k,--key", "KEY", "Only records with exactly this key."},
          {"-H,--header", "NAME=VALUE", "Only records with exactly this header.", true},
          {"--grep", "REGEX", "Only records whose value contains a match of this RE2 pattern."},
          {"--filter", "JQ",
           "Only records for which this jq expression is true. Its input is the object of -f json, in which a value "
           "that is JSON is parsed."}};
}

Result<format::RecordFilter> parse_record_filter(const Arguments& arguments) {
  format::FilterOptions options{.headers = MQ_TRY(arguments.get_pairs("--header"))};
  options.key = arguments.get_string("--key");
  options.value_pattern = arguments.get_string("--grep");
  options.jq_expression = arguments.get_string("--filter");
  return format::RecordFilter::make(std::move(options), print_diagnostic);
}

}  // namespace mq::cmd
