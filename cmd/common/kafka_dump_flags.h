#pragma once
#include <span>

#include "cli/command.h"
#include "inspect/dump.h"

// The command line of Kafka's DumpLogSegments, for mq dump-log.
namespace mq::cmd {

[[nodiscard]] KafkaSyntax make_dump_log_syntax();

// Returns true if Kafka's tool would accept this command line. Fails if a flag that only Kafka's tool has is mixed with
// mq's own.
[[nodiscard]] Result<bool> has_kafka_dump_layout(const Arguments& arguments, std::span<const inspect::Target> targets);

[[nodiscard]] Result<> print_kafka_dump(const Arguments& arguments, std::span<const inspect::Target> targets,
                                        inspect::LogDumper dumper);

}  // namespace mq::cmd
