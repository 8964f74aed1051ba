#include "controller/controller.h"

#include "base/log.h"
#include "controller/commands.h"
#include "metadata/retention_configs.h"

namespace mq::controller {

using metadata::Broker;
using metadata::contains;
using metadata::Partition;

Controller::Controller(const metadata::Image& image, const ConfigValues& static_configs,
                       std::int32_t configured_node_count, Instant now)
    : static_configs_(static_configs),
      configured_node_count_(configured_node_count),
      pending_metadata_(image, static_configs),
      session_timeout_(pending_metadata_.get_config().get<"broker.session.timeout.ms">()),
      last_tick_(now),
      last_rebalance_(now) {
  for (const auto& [id, broker] : image.get_brokers()) sessions_[id] = {now};
}

void Controller::handle_message(const Registration& registration, Instant now) {
  Broker broker = registration.broker;
  if (get_image().get_removed_brokers().contains(broker.id)) return;
  const Broker* previous_broker = get_image().find_broker(broker.id);
  if (broker.epoch != (previous_broker ? previous_broker->epoch : BrokerEpoch{})) return;
  if (previous_broker && previous_broker->incarnation == broker.incarnation) return;
  const bool has_new_directory = previous_broker && previous_broker->directory != broker.directory;
  if (has_new_directory)
    log::warn("broker {} has registered with an empty directory; its replicas will be restored from their leaders",
              broker.id);
  const bool is_old_copy = previous_broker && !has_new_directory && broker.generation < previous_broker->generation;
  if (is_old_copy) {
    log::warn(
        "broker {} has registered with an old copy of its data directory (generation {}, expected at least {}); its "
        "replicas must catch up before they lead",
        broker.id, broker.generation, previous_broker->generation);
  }

  broker.epoch = broker.epoch + 1;
  broker.generation = previous_broker && !has_new_directory ? previous_broker->generation : 0;
  broker.inherited_retention_configs = previous_broker && !has_new_directory
                                           ? previous_broker->inherited_retention_configs
                                           : metadata::list_inheritable_configs(get_image());
  // An explicit value permanently replaces the inherited value.
  for (const metadata::NamedValue& config : broker.retention_configs.value_or({})) {
    std::erase_if(broker.inherited_retention_configs,
                  [&](const auto& inherited_config) { return inherited_config.name == config.name; });
  }
  sessions_[broker.id] = {now};
  pending_metadata_.append_record(broker);
  pending_metadata_.change_all_partitions([&](PartitionId id, Partition& partition) {
    if (has_new_directory || is_old_copy || std::ranges::binary_search(registration.lost_replicas, id)) {
      remove_from_isr(partition, broker.id, DataLoss::certain);
    } else if (registration.has_lost_unsynced_data || !get_image().can_serve(broker.id, id)) {
      remove_from_isr(partition, broker.id, DataLoss::possible);
    }
    // The new process may lack the last records of the previous process, so it must not append in the same epoch.
    if (get_image().find_partition(id)->leader == broker.id) partition.leader_epoch = partition.leader_epoch + 1;
  });
  add_internal_topic_replicas(pending_metadata_, configured_node_count_);
}

void Controller::handle_message(const Heartbeat& heartbeat, Instant now) {
  const Broker* registered_broker = get_image().find_broker(heartbeat.node);
  if (!registered_broker || registered_broker->epoch != heartbeat.epoch ||
      registered_broker->state == Broker::State::shut_down)
    return;
  Session& session = sessions_[heartbeat.node];
  session.last_heartbeat_time = now;
  if (heartbeat.applied_index < session.applied_index) return;  // A later heartbeat has already been handled.
  session.applied_index = heartbeat.applied_index;

  const bool was_alive = registered_broker->is_alive();
  const bool affects_partitions = !was_alive || registered_broker->offline_replicas != heartbeat.offline_replicas ||
                                  registered_broker->unwritable_replicas != heartbeat.unwritable_replicas ||
                                  session.lost_replicas != heartbeat.lost_replicas;
  // The generation increases every second under load, and is recorded less often.
  const bool is_generation_due =
      heartbeat.generation > registered_broker->generation && now >= session.next_generation_time;
  if (!affects_partitions && !is_generation_due && registered_broker->alerts == heartbeat.alerts) return;

  if (!was_alive) log::info("unfencing broker {}", heartbeat.node);
  if (is_generation_due) session.next_generation_time = now + session_timeout_;
  session.lost_replicas = heartbeat.lost_replicas;
  Broker broker = *registered_broker;
  broker.state = Broker::State::alive;
  broker.offline_replicas = heartbeat.offline_replicas;
  broker.unwritable_replicas = heartbeat.unwritable_replicas;
  broker.alerts = heartbeat.alerts;
  broker.generation = std::max(broker.generation, heartbeat.generation);
  pending_metadata_.append_record(std::move(broker));
  if (!affects_partitions) return;
  pending_metadata_.change_all_partitions([&](PartitionId id, Partition& partition) {
    if (get_image().can_serve(heartbeat.node, id)) return;
    remove_from_isr(partition, heartbeat.node,
                    std::ranges::binary_search(heartbeat.lost_replicas, id) ? DataLoss::certain : DataLoss::possible);
  });
  if (!was_alive) add_internal_topic_replicas(pending_metadata_, configured_node_count_);
}

void Controller::handle_message(const IsrChanges& proposals) {
  const Broker* leader = get_image().find_broker(proposals.leader);
  if (!leader || leader->epoch != proposals.epoch) return;
  for (const IsrChange& change : proposals.changes) {
    const Partition* current_partition = get_image().find_partition(change.id);
    if (!current_partition || current_partition->leader != proposals.leader ||
        current_partition->partition_epoch != change.partition_epoch)
      continue;
    const auto is_valid_added_replica = [&](NodeId node) {
      const auto added_replica = std::ranges::find(change.added_replicas, node, &IsrChange::AddedReplica::node);
      return added_replica != change.added_replicas.end() && contains(current_partition->replicas, node) &&
             get_image().can_serve(node, change.id) && get_image().find_broker(node)->epoch == added_replica->epoch;
    };
    const auto may_be_in_sync = [&](NodeId node) {
      return contains(current_partition->isr, node) ||
             (is_valid_added_replica(node) && get_image().can_append(node, change.id));
    };
    const bool is_valid = contains(change.isr, proposals.leader) && std::ranges::all_of(change.isr, may_be_in_sync);
    const NodeId successor = is_valid_added_replica(change.successor) ? change.successor : NodeId();
    pending_metadata_.change_partition(change.id, [&](PartitionId, Partition& partition) {
      ++partition.partition_epoch;
      if (change.successor.is_valid()) {
        // The search for the most complete log continues under the successor.
        if (partition.last_unclean_leader_epoch == partition.leader_epoch) ++partition.last_unclean_leader_epoch.value;
        ++partition.leader_epoch.value;  // The new epoch ends the resignation, even if the leader does not change.
        if (change.lacks_committed_records) return replace_leader(partition, successor, DataLoss::certain);
        if (successor.is_valid()) replace_leader(partition, successor, DataLoss::possible);
        return;
      }
      if (!change.awaited_replicas.empty()) {
        ++partition.leader_epoch.value;
        partition.awaited_replicas = change.awaited_replicas;
        return remove_from_isr(partition, proposals.leader, DataLoss::none);
      }
      if (is_valid) set_isr(partition, change.isr);
      const std::int64_t needed_blocks =
          (change.log_end.value + metadata::offset_block_size / 2) / metadata::offset_block_size;
      partition.extra_offset_blocks = std::max(partition.extra_offset_blocks, needed_blocks);
    });
  }
}

std::vector<CommandResult> Controller::handle_message(const Commands& commands) {
  PendingMetadata validation_metadata(get_image(), static_configs_);
  std::vector<CommandResult> results;
  results.reserve(commands.commands.size());
  for (const Command& command : commands.commands) {
    results.push_back(execute_command(commands.validate_only ? validation_metadata : pending_metadata_, command,
                                      configured_node_count_));
  }
  return results;
}

void Controller::reset_to(const metadata::Image& image) {
  pending_metadata_ = PendingMetadata(image, static_configs_);
  for (auto& [node, session] : sessions_) session.lost_replicas.clear();
}

void Controller::on_connection_refused(NodeId node) { fence_broker(node, "connection refused"); }

void Controller::set_last_heartbeat_time(NodeId node, Instant time) { sessions_[node].last_heartbeat_time = time; }

void Controller::fence_broker(NodeId node, std::string_view reason) {
  if (!get_image().is_alive(node)) return;
  log::warn("fencing broker {}: {}", node, reason);
  deactivate_broker(pending_metadata_, node, Broker::State::fenced);
}

void Controller::handle_tick(Instant now) {
  // A pause of this process does not count against the brokers' sessions.
  const Duration elapsed_time = now - std::exchange(last_tick_, now);
  for (auto& [node, session] : sessions_) {
    if (elapsed_time > session_timeout_ / 4)
      session.last_heartbeat_time = std::min(now, session.last_heartbeat_time + elapsed_time);
    if (now - session.last_heartbeat_time <= session_timeout_) continue;
    if (get_image().is_alive(node))
      fence_broker(node, fmt::format("no heartbeat for {} ms (broker.session.timeout.ms={})",
                                     (now - session.last_heartbeat_time) / 1ms, session_timeout_ / 1ms));
  }

  const LayeredConfig configs = pending_metadata_.get_config();
  if (now - last_rebalance_ >= std::chrono::seconds(configs.get<"leader.imbalance.check.interval.seconds">())) {
    last_rebalance_ = now;
    if (configs.get<"auto.leader.rebalance.enable">()) restore_preferred_leaders();
  }
}

void Controller::restore_preferred_leaders() {
  pending_metadata_.change_all_partitions([this](PartitionId id, Partition& partition) {
    const NodeId preferred_leader = partition.replicas.front();
    if (contains(partition.isr, preferred_leader) && get_image().can_append(preferred_leader, id))
      partition.leader = preferred_leader;
  });
}

std::uint64_t Controller::get_min_applied_index() const {
  std::uint64_t min_index = std::numeric_limits<std::uint64_t>::max();
  for (const auto& [node, session] : sessions_) {
    if (get_image().is_alive(node)) min_index = std::min(min_index, session.applied_index);
  }
  return min_index;
}

}  // namespace mq::controller
