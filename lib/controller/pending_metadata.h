#pragma once
#include <functional>

#include "controller/elections.h"
#include "metadata/image.h"

namespace mq::controller {

// The image that includes all uncommitted records, and the uncommitted records that have not been proposed yet.
class PendingMetadata {
 public:
  // `static_configs` holds this node's static configs, and must outlive this object.
  PendingMetadata(metadata::Image image, const ConfigValues& static_configs)
      : image_(std::move(image)), static_configs_(&static_configs) {}

  [[nodiscard]] const metadata::Image& get_image() const { return image_; }
  [[nodiscard]] LayeredConfig get_config(const metadata::Topic* topic = nullptr) const {
    return image_.get_config({}, *static_configs_, topic);
  }

  void append_record(metadata::Record record);
  [[nodiscard]] std::vector<metadata::Record> take_records() { return std::exchange(records_, {}); }

  using Edit = std::function<void(metadata::PartitionId, metadata::Partition&)>;
  // Applies `edit`, updates the leader and minimum ISR, and writes the partition with a new epoch if it has changed.
  void change_partition(metadata::PartitionId id, const Edit& edit);
  void change_topic(Uuid id, const Edit& edit);
  void change_all_partitions(const Edit& edit);
  void add_partition(Uuid topic, metadata::NodeIds replicas);

 private:
  struct ElectionConfig {
    std::int64_t min_isr = 0;  // Zero selects the default.
    Election election = Election::clean;

    [[nodiscard]] std::int32_t get_min_isr(const metadata::Partition& partition) const;
  };

  [[nodiscard]] ElectionConfig get_election_config(Uuid topic) const;
  void change_partition(metadata::PartitionId id, const Edit& edit, ElectionConfig election_config);

  metadata::Image image_;
  const ConfigValues* static_configs_;
  std::vector<metadata::Record> records_;
};

}  // namespace mq::controller
