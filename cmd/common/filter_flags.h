#pragma once
#include <vector>

#include "cli/command.h"
#include "format/record_filter.h"

// The record filters of mq consume and mq dump-log.
namespace mq::cmd {

[[nodiscard]] std::vector<Flag> make_filter_flags();
// Must be called before the command starts a thread.
[[nodiscard]] Result<format::RecordFilter> parse_record_filter(const Arguments& arguments);

}  // namespace mq::cmd
