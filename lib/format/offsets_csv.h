#pragma once
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/types.h"

// The CSV files of kafka-consumer-groups.sh, whose rows are TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET.
namespace mq::format {

// The key is nullopt for rows without a group.
using OffsetsByGroup = std::map<std::optional<std::string>, std::map<TopicPartition, Offset>>;

// Also reads what a spreadsheet saves: UTF-16, semicolons or tabs, a header, blank rows and empty last columns. Fails
// with ErrorCode::bad_input and the line number, also if only some rows have a group, or one partition has two offsets.
[[nodiscard]] Result<OffsetsByGroup> parse_offsets_csv(std::string_view text);
[[nodiscard]] std::string format_offsets_csv(const OffsetsByGroup& offsets);

}  // namespace mq::format
