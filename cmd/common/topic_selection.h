#pragma once
#include "cli/command.h"
#include "tools/session.h"

// The topics that the arguments of an mq topic command select. After a Kafka action such as --delete, a --topic that
// cannot be a name is a pattern.
namespace mq::cmd {

[[nodiscard]] bool has_topic_pattern(const Arguments& arguments);
// Returns the existing topics that TOPIC or --topic-id selects, or all topics without them.
[[nodiscard]] Result<client::Cluster::Names> find_existing_topics(tools::Session& session, const Arguments& arguments);
// Fails if a pattern matches nothing. With --if-exists, the result has only existing topics and may be empty.
[[nodiscard]] Result<client::Cluster::Names> select_named_topics(tools::Session& session, const Arguments& arguments);

}  // namespace mq::cmd
