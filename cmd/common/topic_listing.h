#pragma once
#include "cli/command.h"

// mq topic list and mq topic describe.
namespace mq::cmd {

[[nodiscard]] Command make_topic_list_command();
[[nodiscard]] Command make_topic_describe_command();

}  // namespace mq::cmd
