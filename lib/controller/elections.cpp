#include "controller/elections.h"

namespace mq::controller {
namespace {

using metadata::contains;
using metadata::NodeIds;
using metadata::Partition;

void complete_reassignment(Partition& partition) {
  const NodeIds& target_replicas = partition.target_replicas;
  if (target_replicas.empty() ||
      !std::ranges::all_of(target_replicas, [&](NodeId node) { return contains(partition.isr, node); })) {
    return;
  }
  for (const NodeId node : partition.replicas) {
    if (!contains(target_replicas, node)) remove_from_isr(partition, node, DataLoss::certain);
  }
  partition.replicas = std::exchange(partition.target_replicas, {});
  partition.original_replicas.clear();
}

// A replica whose appends fail leaves the ISR if the ISR keeps at least `min_isr` members, and otherwise loses only the
// leadership.
void avoid_unwritable_replicas(Partition& partition, metadata::PartitionId id, const metadata::Image& image) {
  const auto can_append = [&](NodeId node) { return contains(partition.isr, node) && image.can_append(node, id); };
  const auto successor = std::ranges::find_if(partition.replicas, can_append);
  if (successor == partition.replicas.end() || !partition.leader.is_valid()) return;
  if (!can_append(partition.leader)) partition.leader = *successor;
  for (const NodeId node : NodeIds(partition.isr)) {
    if (!can_append(node) && std::ssize(partition.isr) > partition.min_isr)
      remove_from_isr(partition, node, DataLoss::none);
  }
}

}  // namespace

void set_isr(Partition& partition, NodeIds isr) {
  const NodeIds previous_isr = std::exchange(partition.isr, std::move(isr));
  if (!partition.is_below_min_isr()) return partition.eligible_leader_replicas.clear();
  partition.eligible_leader_replicas.insert(partition.eligible_leader_replicas.end(), previous_isr.begin(),
                                            previous_isr.end());
  std::erase_if(partition.eligible_leader_replicas, [&](NodeId node) { return contains(partition.isr, node); });
}

void remove_from_isr(Partition& partition, NodeId node, DataLoss data_loss) {
  const bool was_candidate = contains(partition.isr, node) || contains(partition.eligible_leader_replicas, node);
  NodeIds isr = partition.isr;
  std::erase(isr, node);
  set_isr(partition, std::move(isr));
  if (partition.leader == node) partition.leader = {};

  if (data_loss != DataLoss::none) std::erase(partition.eligible_leader_replicas, node);
  if (data_loss == DataLoss::certain || (data_loss == DataLoss::possible && was_candidate))
    std::erase(partition.last_known_elr, node);
  // The replica that was removed last has the most records.
  if (data_loss == DataLoss::possible && was_candidate)
    partition.last_known_elr.insert(partition.last_known_elr.begin(), node);
}

void skip_reserved_offsets(Partition& partition) {
  partition.min_append_offset = partition.get_reserved_end_offset();
  ++partition.extra_offset_blocks;
}

void replace_leader(Partition& partition, NodeId successor, DataLoss data_loss) {
  const bool was_eligible = partition.is_eligible(successor);
  remove_from_isr(partition, partition.leader, data_loss);
  // A replica that has left the ISR may be more complete than the former leader, and still lack committed records.
  const bool has_other_candidates = !partition.isr.empty() || !partition.eligible_leader_replicas.empty();
  if (!successor.is_valid() || (!was_eligible && has_other_candidates)) return;
  partition.leader = successor;
  if (contains(partition.isr, successor)) return;
  NodeIds isr = partition.isr;
  isr.push_back(successor);
  set_isr(partition, std::move(isr));
}

void complete_reassignment_and_elect_leader(Partition& partition, metadata::PartitionId id,
                                            const metadata::Image& image, Election election) {
  complete_reassignment(partition);
  const auto elect_from_candidates = [&](const NodeIds& preference_order, const NodeIds& candidates) {
    for (const NodeId node : preference_order) {
      if (partition.leader.is_valid() || !contains(candidates, node) || !image.can_serve(node, id)) continue;
      partition.leader = node;
      if (!contains(partition.isr, node)) set_isr(partition, {node});
    }
  };
  elect_from_candidates(partition.replicas, partition.isr);
  std::erase_if(partition.awaited_replicas, [&](NodeId node) { return !contains(partition.replicas, node); });
  if (std::ranges::any_of(partition.awaited_replicas, [&](NodeId node) { return image.is_alive(node); }) ||
      std::ranges::count_if(partition.replicas, [&](NodeId node) { return image.can_serve(node, id); }) > 1)
    partition.awaited_replicas.clear();
  const bool is_waiting = !partition.awaited_replicas.empty();
  if (!is_waiting) elect_from_candidates(partition.replicas, NodeIds(partition.eligible_leader_replicas));

  if (!partition.leader.is_valid()) {
    if (!is_waiting && partition.eligible_leader_replicas.empty())
      elect_from_candidates(partition.last_known_elr, partition.last_known_elr);
    if (!partition.leader.is_valid() && election == Election::unclean) {
      elect_from_candidates(partition.last_known_elr, partition.last_known_elr);
      elect_from_candidates(partition.replicas, partition.replicas);
      if (partition.leader.is_valid()) skip_reserved_offsets(partition);
    }
    // The other replicas will truncate to this leader's log.
    if (partition.leader.is_valid()) {
      partition.eligible_leader_replicas.clear();
      partition.last_unclean_leader_epoch = partition.leader_epoch + 1;
    }
  }
  if (!partition.leader.is_valid()) return;
  partition.awaited_replicas.clear();
  complete_reassignment(partition);
  avoid_unwritable_replicas(partition, id, image);
  // Until records can be committed, the new leader's log may turn out to be less complete than the logs in
  // `last_known_elr`. An offline replica is removed from that list, because it will be replicated again from the
  // leader.
  std::erase_if(partition.last_known_elr, [&](NodeId node) {
    return !partition.is_below_min_isr() || node == partition.leader ||
           (image.is_alive(node) && !image.can_serve(node, id));
  });
}

}  // namespace mq::controller
