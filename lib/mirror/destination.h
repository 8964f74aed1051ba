#pragma once
#include "base/text.h"
#include "mirror/source.h"

namespace mq::mirror {

// How far a partition has been copied.
struct Position {
  client::OffsetAndEpoch source{.offset = Offset(0)};
  Offset destination_end{0};
  Offset destination_start{0};          // Only a destination that keeps offsets reports it.
  std::int64_t undecided_distance = 0;  // See TopicCheckpoint.
  // The number of records that were copied from those offsets. Only a destination that renumbers records reports it.
  std::optional<std::int64_t> undecided_record_count;
};
// Indexed by partition.
using Positions = std::vector<Position>;

// Writes to a cluster. It is confined to one loop. Calls for different topics may run concurrently.
class Destination {
 public:
  virtual ~Destination() = default;

  // Finds where earlier runs ended, and changes nothing. `existing_topic` is the destination's topic of the same name.
  // Fails with ErrorCode::diverged if that has records from anywhere but `topic`.
  virtual Task<Result<Positions>> find_positions(Topic topic, Topic existing_topic) = 0;
  // Creates or extends the topic, and prepares it for write_chunks(). `positions` is the result of find_positions(),
  // or all zero for a missing topic. The result is further ahead if a write of an earlier run has completed since.
  virtual Task<Result<Positions>> open_topic(Topic topic, std::optional<Topic> existing_topic, Configs configs,
                                             Positions positions) = 0;
  virtual Task<Result<>> update_configs(std::string topic, Configs configs) = 0;
  // Makes the topic an ordinary one. No write may be pending.
  virtual Task<Result<>> close_topic(std::string topic) = 0;

  // Returns once `chunks` are committed. Each must start where its partition's previous chunk ended.
  virtual Task<Result<>> write_chunks(Chunks chunks) = 0;
  // Returns how many calls of write_chunks() may be pending.
  [[nodiscard]] virtual std::size_t get_max_pending_writes() const = 0;

  // Announces commits that will be passed to translate_offset().
  virtual void expect_commits(const GroupCommits& /*commits*/) {}
  // Returns an offset from which a consumer gets every record from `source_offset` on, which has been written.
  [[nodiscard]] virtual Offset translate_offset(const TopicPartition& partition, Offset source_offset) const = 0;
};

[[nodiscard]] inline std::unexpected<Error> make_own_records_error(std::string_view topic_or_partition) {
  return make_error(ErrorCode::diverged,
                    "{} has records of its own in the destination, which is the second argument; select other topics "
                    "or another destination",
                    topic_or_partition);
}

[[nodiscard]] inline std::unexpected<Error> make_other_source_error(const Topic& topic, Uuid copied_id) {
  return make_error(ErrorCode::diverged,
                    "topic {} was created again in the source, or the source is another one: its id is {}, and the "
                    "destination has a copy of {}; {}",
                    quote(topic.name), topic.id.to_string(), copied_id.to_string(), new_copy_advice);
}

}  // namespace mq::mirror
