// Fuzzes the checkpoints that `mq mirror` reads from its destination, which must round-trip.
#include "base/result.h"
#include "fuzz/target.h"
#include "mirror/checkpoints.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  return {mirror::TopicCheckpoint{{1, 2}, 300, {LeaderEpoch(4), LeaderEpoch()}}.to_string(),
          mirror::PartitionCheckpoint{{1, 2},
                                      ProducerId(7),
                                      LeaderEpoch(4),
                                      {{Offset(10), Offset(8)}, {Offset(25), Offset(20)}},
                                      {Offset(9), Offset(8)}}
              .to_string()};
}

void run_target(std::string_view input) {
  if (const auto checkpoint = mirror::TopicCheckpoint::parse(input))
    MQ_CHECK(mirror::TopicCheckpoint::parse(checkpoint->to_string()) == checkpoint);
  if (const auto checkpoint = mirror::PartitionCheckpoint::parse(input))
    MQ_CHECK(mirror::PartitionCheckpoint::parse(checkpoint->to_string()) == checkpoint);
}

}  // namespace mq::fuzz
