#pragma once
#include "cli/command.h"
#include "tools/consume_job.h"

// The flags and consumer properties of Kafka's console consumer and of kcat, for mq consume.
namespace mq::cmd {

[[nodiscard]] KafkaSyntax make_console_consumer_syntax();
// Kafka's tool takes one topic or pattern and at most one --partition, which --offset requires.
[[nodiscard]] bool is_rejected_by_console_consumer(const Arguments& arguments);

// Sets --from and --until from kcat's -o.
[[nodiscard]] Result<> translate_kcat_offsets(Arguments& arguments);

// Sets the group, the start position, the commit policy and the default isolation level from the flags and from
// group.id, auto.offset.reset and enable.auto.commit. The end of `job` must be set.
[[nodiscard]] Result<> apply_consumer_properties(const Arguments& arguments, tools::ConsumeJob& job,
                                                 tools::ClientConfig& client_config);

}  // namespace mq::cmd
