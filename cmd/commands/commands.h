#pragma once
#include "cli/command.h"

// Every subcommand, in the order of `mq --help`. X(name) stands for `Command make_name_command()`, defined in name.cpp.
// clang-format off
#define MQ_COMMANDS(X) \
  X(broker) \
  X(topic) \
  X(produce) \
  X(consume) \
  X(group) \
  X(transaction) \
  X(schema) \
  X(config) \
  X(top) \
  X(cluster) \
  X(node) \
  X(fault) \
  X(user) \
  X(acl) \
  X(quota) \
  X(mirror) \
  X(dump_log) \
  X(verify_index) \
  /* the end */
// clang-format on

namespace mq::cmd {

#define MQ_DECLARE(name) [[nodiscard]] Command make_##name##_command();
MQ_COMMANDS(MQ_DECLARE)
#undef MQ_DECLARE

}  // namespace mq::cmd
