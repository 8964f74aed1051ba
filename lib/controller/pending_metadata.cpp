#include "controller/pending_metadata.h"

namespace mq::controller {

using metadata::Partition;
using metadata::PartitionId;

void PendingMetadata::append_record(metadata::Record record) {
  image_.apply_metadata_record(record);
  records_.push_back(std::move(record));
}

std::int32_t PendingMetadata::ElectionConfig::get_min_isr(const Partition& partition) const {
  // Adding replicas do not count towards the minimum ISR.
  const std::int64_t replica_count =
      (partition.original_replicas.empty() ? partition.replicas : partition.original_replicas).size();
  return min_isr > 0 ? std::min(min_isr, replica_count) : metadata::get_default_min_isr(replica_count);
}

PendingMetadata::ElectionConfig PendingMetadata::get_election_config(Uuid topic) const {
  const LayeredConfig topic_config = get_config(image_.find_topic(topic));
  return {topic_config.get<"min.insync.replicas">().value_or(0),
          topic_config.get<"unclean.leader.election.enable">() ? Election::unclean : Election::clean};
}

void PendingMetadata::change_partition(PartitionId id, const Edit& edit, ElectionConfig election_config) {
  const Partition& old_partition = *image_.find_partition(id);
  Partition new_partition = old_partition;
  edit(id, new_partition);
  complete_reassignment_and_elect_leader(new_partition, id, image_, election_config.election);
  new_partition.min_isr = election_config.get_min_isr(new_partition);
  if (!new_partition.is_below_min_isr()) new_partition.eligible_leader_replicas.clear();
  if (new_partition == old_partition) return;
  new_partition.partition_epoch = old_partition.partition_epoch + 1;
  const bool is_unclean = new_partition.last_unclean_leader_epoch != old_partition.last_unclean_leader_epoch;
  if (new_partition.leader != old_partition.leader || is_unclean)
    new_partition.leader_epoch = old_partition.leader_epoch + 1;
  if (is_unclean) new_partition.last_unclean_leader_epoch = new_partition.leader_epoch;
  if (new_partition.replicas != old_partition.replicas) {
    new_partition.former_replicas.append_range(old_partition.replicas);
    std::erase_if(new_partition.former_replicas,
                  [&](NodeId node) { return metadata::contains(new_partition.replicas, node); });
  }
  append_record(metadata::PartitionRecord{id, std::move(new_partition)});
}

void PendingMetadata::change_partition(PartitionId id, const Edit& edit) {
  change_partition(id, edit, get_election_config(id.topic));
}

void PendingMetadata::change_topic(Uuid id, const Edit& edit) {
  const ElectionConfig election_config = get_election_config(id);
  const std::int32_t partition_count = image_.find_topic(id)->size();
  for (std::int32_t index = 0; index < partition_count; ++index) change_partition({id, index}, edit, election_config);
}

void PendingMetadata::change_all_partitions(const Edit& edit) {
  std::vector<Uuid> topic_ids;
  for (const metadata::Topic* topic : image_.get_topics()) topic_ids.push_back(topic->id);
  for (const Uuid id : topic_ids) change_topic(id, edit);
}

void PendingMetadata::add_partition(Uuid topic, metadata::NodeIds replicas) {
  const PartitionId id{topic, image_.find_topic(topic)->size()};
  Partition partition{.replicas = replicas, .isr = replicas};
  partition.min_isr = get_election_config(topic).get_min_isr(partition);
  for (const NodeId node : replicas) {
    if (!image_.is_alive(node)) remove_from_isr(partition, node, DataLoss::none);
  }
  complete_reassignment_and_elect_leader(partition, id, image_, Election::clean);
  append_record(metadata::PartitionRecord{id, std::move(partition)});
}

}  // namespace mq::controller
