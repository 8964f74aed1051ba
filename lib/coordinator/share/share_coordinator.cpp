#include "coordinator/share/share_coordinator.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace mq::coordinator {
namespace {

using Operation = ShareStateRequest::Operation;

bool is_later_snapshot(std::int32_t epoch, std::int32_t stored_epoch) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(epoch) - static_cast<std::uint32_t>(stored_epoch)) > 0;
}

}  // namespace

Result<> ShareCoordinator::replay_batch(record::Batch batch) {
  if (batch.is_control()) return {};
  record::RecordReader reader = MQ_TRY(record::RecordReader::open(batch, scratch_));
  for (record::Record record; reader.read_next_record(record);) {
    ShareRecord decoded_record = MQ_TRY(decode_share_record(record.key, record.value));
    auto* snapshot = std::get_if<StoredRecord<ShareSnapshotKey>>(&decoded_record);
    if (!snapshot) continue;
    const auto& [group, topic, index] = snapshot->key;
    if (snapshot->value) {
      last_state_epoch_ = std::max(last_state_epoch_, snapshot->value->state_epoch);
      groups_[group][{topic, index}] = std::move(*snapshot->value);
    } else {
      groups_[group].erase({topic, index});
    }
  }
  return reader.check_end_of_input();
}

void ShareCoordinator::store_state(const std::string& group, metadata::PartitionId partition,
                                   ShareSnapshotValue& state) {
  state.write_time = clock_.get_wall_time();
  if (state.create_time < 0) state.create_time = state.write_time;
  changes_.put_record(ShareSnapshotKey{group, partition.topic, partition.index}, state);
}

// Erases the states whose topic id satisfies `is_selected`, and returns their number.
std::size_t ShareCoordinator::erase_states(const std::string& group, States& states, auto is_selected) {
  return std::erase_if(states, [&](const auto& entry) {
    const auto& [topic, index] = entry.first;
    if (!is_selected(topic)) return false;
    changes_.erase(ShareSnapshotKey{group, topic, index});
    return true;
  });
}

void ShareCoordinator::erase_states_of_deleted_topics() {
  for (auto& [group, states] : groups_)
    erase_states(group, states, [&](Uuid topic) { return !image_->find_topic(topic); });
  std::erase_if(groups_, [](const auto& entry) { return entry.second.empty(); });
}

void ShareCoordinator::set_image(metadata::ImagePtr image) {
  const metadata::ImagePtr previous_image = std::exchange(image_, std::move(image));
  if (!image_->get_topics_removed_since(*previous_image).empty()) erase_states_of_deleted_topics();
}

std::int32_t ShareCoordinator::allocate_state_epoch() {
  return last_state_epoch_ = last_state_epoch_ % std::numeric_limits<std::int32_t>::max() + 1;
}

ShareStateResponse ShareCoordinator::execute_request(const ShareStateRequest& request) {
  if (request.operation == Operation::initialize || request.operation == Operation::reset) {
    // The sender's metadata may be newer. A state for an unknown topic would be erased as that of a deleted topic.
    for (const SharePartitionState& item : request.partitions) {
      if (!image_->find_topic(item.partition.topic)) return {.error = ErrorCode::coordinator_load_in_progress};
    }
  }
  const auto group_entry = groups_.try_emplace(request.group).first;
  States& states = group_entry->second;
  ShareStateResponse response;
  for (const SharePartitionState& item : request.partitions) {
    SharePartitionState& result = response.partitions.emplace_back(item.partition);
    result.error = execute_operation(request, item, states, result.snapshot);
  }
  if (request.operation == Operation::read_group) {
    for (const auto& [partition, state] : states) response.partitions.push_back({partition, state});
  }
  if (request.operation == Operation::erase_group) erase_states(request.group, states, [](Uuid) { return true; });
  if (states.empty()) groups_.erase(group_entry);
  return response;
}

ErrorCode ShareCoordinator::execute_operation(const ShareStateRequest& request, const SharePartitionState& item,
                                              States& states, ShareSnapshotValue& result) {
  const Operation operation = request.operation;
  const ShareSnapshotValue& given = item.snapshot;
  if (operation == Operation::erase_topic) {
    const auto is_selected = [&](Uuid topic) { return topic == item.partition.topic; };
    return erase_states(request.group, states, is_selected) > 0 ? ErrorCode::none
                                                                : ErrorCode::unknown_topic_or_partition;
  }
  const auto entry = states.find(item.partition);
  if (operation == Operation::reset || (operation == Operation::initialize && entry == states.end())) {
    store_state(request.group, item.partition,
                states[item.partition] = {.state_epoch = allocate_state_epoch(), .start_offset = given.start_offset});
    return ErrorCode::none;
  }
  if (entry == states.end()) return ErrorCode::unknown_topic_or_partition;
  ShareSnapshotValue& state = entry->second;
  if (operation == Operation::load || operation == Operation::write) {
    if (given.leader_epoch < state.leader_epoch) return ErrorCode::fenced_leader_epoch;
  }
  if (operation == Operation::load) {
    state.snapshot_epoch = 0;
    state.state_epoch = allocate_state_epoch();
    state.leader_epoch = given.leader_epoch;
    if (!state.start_offset.is_valid()) state.start_offset = given.start_offset;
    store_state(request.group, item.partition, state);
  }
  if (operation == Operation::write) {
    if (given.state_epoch != state.state_epoch || given.leader_epoch != state.leader_epoch)
      return ErrorCode::fenced_state_epoch;
    if (!is_later_snapshot(given.snapshot_epoch, state.snapshot_epoch)) return ErrorCode::none;
    const Timestamp create_time = std::exchange(state, given).create_time;
    state.create_time = create_time;
    store_state(request.group, item.partition, state);
  }
  if (operation == Operation::load || operation == Operation::read) result = state;
  return ErrorCode::none;
}

}  // namespace mq::coordinator
