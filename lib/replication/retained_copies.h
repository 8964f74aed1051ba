#pragma once
#include <set>
#include <vector>

#include "base/uuid.h"
#include "env/disk.h"

namespace mq::replication {

// Partition directories that were renamed instead of deleted, and are kept for the operator until their topic is
// deleted. Not thread-safe.
class RetainedCopies {
 public:
  static constexpr std::string_view corrupt_suffix = ".damaged";
  static constexpr std::string_view stray_suffix = ".stray";

  RetainedCopies(env::Disk& disk, env::Path data_directory) : disk_(disk), data_directory_(std::move(data_directory)) {}

  // Does nothing unless the broker has generated `directory_name`. The topic id is read from the copy if `topic_id` is
  // not valid.
  void add_copy(std::string_view directory_name, Uuid topic_id = {});
  // Returns the paths of the copies of `topic_ids`, and stops tracking them.
  [[nodiscard]] std::vector<env::Path> take_topic_copies(const std::set<Uuid>& topic_ids);
  // Like the overload above, for a topic that has just been deleted. A copy without a topic id is matched by
  // `topic_name`.
  [[nodiscard]] std::vector<env::Path> take_topic_copies(Uuid topic_id, std::string_view topic_name);
  // Returns the stray directories that the operator has not removed yet.
  [[nodiscard]] std::vector<env::Path> find_stray_replicas();

 private:
  struct RetainedCopy {
    env::Path path;
    std::string topic_name;
    Uuid topic_id;
  };

  [[nodiscard]] std::vector<env::Path> take_if(const std::function<bool(const RetainedCopy&)>& predicate);

  env::Disk& disk_;
  env::Path data_directory_;
  std::vector<RetainedCopy> copies_;
};

// Reads the topic id from `partition.metadata`. Returns an invalid id if that file cannot be read.
[[nodiscard]] Uuid read_topic_id(env::Disk& disk, const env::Path& partition_directory);

}  // namespace mq::replication
