#pragma once
#include <functional>
#include <string_view>

#include "async/task.h"
#include "metadata/controller_messages.h"
#include "replication/replica.h"

// Operations on the compacted topics in which the coordinators and the schema registry keep their state.
namespace mq::broker {

[[nodiscard]] controller::CreateTopic make_internal_topic_command(std::string_view topic,
                                                                  const LayeredConfig& broker_configs,
                                                                  env::Clock& clock);

// Passes each batch from `start_offset` on to `replay_batch`, and returns the log end offset. It reads beyond the high
// watermark, because a leader commits every record in its log. Blocks on the disk.
[[nodiscard]] Result<Offset> replay_log(replication::Replica& replica, LeaderEpoch epoch, Offset start_offset,
                                        const std::function<Result<>(record::Batch)>& replay_batch);

// Returns ErrorCode::none once the high watermark has reached `end_offset` in the leader epoch `epoch`.
Task<ErrorCode> wait_until_committed(env::Loop& loop, replication::Replica& replica, LeaderEpoch epoch,
                                     Offset end_offset, Duration timeout);

}  // namespace mq::broker
