#pragma once
#include "cli/command.h"
#include "format/format.h"

// The record format of mq produce and mq consume, including the properties of Kafka's console tools.
namespace mq::cmd {

// Parses the format flags, --property, --reader-config and --line-reader.
[[nodiscard]] Result<format::Format> parse_input_format(const Arguments& arguments);
// Parses the format flags, --property, --formatter-config, --formatter and the deserializer flags.
[[nodiscard]] Result<format::Format> parse_output_record_format(const Arguments& arguments);

}  // namespace mq::cmd
