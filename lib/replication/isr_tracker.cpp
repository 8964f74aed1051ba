#include "replication/isr_tracker.h"

namespace mq::replication {
namespace {

using metadata::contains;

constexpr Duration proposal_retry_backoff = 200ms;
constexpr Duration offset_block_retry_backoff = 1s;
// The high watermark waits for an out-of-sync follower whose lag is below this threshold, so that it can rejoin the
// ISR.
constexpr Duration max_rejoin_lag = 250ms;

}  // namespace

IsrTracker::IsrTracker(NodeId own_node_id, PartitionId id, const metadata::Partition& partition, Offset log_end,
                       Instant now)
    : local_node_id_(own_node_id), id_(id), epoch_start_(log_end), log_end_(log_end) {
  update_partition(partition, now);
}

void IsrTracker::update_partition(const metadata::Partition& partition, Instant now) {
  if (partition.partition_epoch == partition_epoch_) return;
  partition_epoch_ = partition.partition_epoch;
  isr_ = partition.isr;
  min_isr_ = partition.min_isr;
  reserved_end_ = partition.get_reserved_end_offset();
  proposal_.reset();

  std::erase_if(followers_, [&](const Follower& follower) { return !contains(partition.replicas, follower.node); });
  for (const NodeId node : partition.replicas) {
    if (node != local_node_id_ && !find_follower(node))
      followers_.push_back({.node = node, .last_caught_up_time = now});
  }
  for (Follower& follower : followers_) follower.is_nearly_caught_up = false;
}

IsrTracker::Follower* IsrTracker::find_follower(NodeId node) {
  const auto follower = std::ranges::find(followers_, node, &Follower::node);
  return follower == followers_.end() ? nullptr : &*follower;
}

void IsrTracker::on_append(Offset log_end, Instant now) {
  for (Follower& follower : followers_) {
    if (follower.synced_offset < log_end_) continue;
    follower.last_caught_up_time = follower.sample_time = now;
    follower.sampled_log_end = log_end;
  }
  log_end_ = log_end;
}

bool IsrTracker::on_follow(NodeId node, BrokerEpoch epoch, std::uint64_t stream_number, Instant now) {
  Follower* follower = find_follower(node);
  if (!follower || epoch < follower->epoch) return false;
  *follower = {.node = node,
               .epoch = epoch,
               .stream = stream_number,
               .last_caught_up_time = follower->last_caught_up_time,
               .sampled_log_end = log_end_,
               .sample_time = now};
  return true;
}

void IsrTracker::on_progress(NodeId node, std::uint64_t stream_number, Offset synced_offset, Offset log_start,
                             Instant now) {
  if (!is_following(node, stream_number)) return;
  Follower& follower = *find_follower(node);
  follower.synced_offset = std::min(synced_offset, log_end_);
  follower.log_start = log_start;
  if (synced_offset < follower.sampled_log_end) return;
  follower.last_caught_up_time =
      std::max(follower.last_caught_up_time, synced_offset >= log_end_ ? now : follower.sample_time);
  follower.is_nearly_caught_up = !is_in_sync(node) && now - follower.last_caught_up_time < max_rejoin_lag;
  follower.sampled_log_end = log_end_;
  follower.sample_time = now;
}

void IsrTracker::on_stream_closed(NodeId node, std::uint64_t stream_number) {
  if (!is_following(node, stream_number)) return;
  find_follower(node)->stream = 0;
  find_follower(node)->is_nearly_caught_up = false;
}

bool IsrTracker::is_following(NodeId node, std::uint64_t stream_number) const {
  return std::ranges::any_of(
      followers_, [&](const Follower& entry) { return entry.node == node && entry.stream == stream_number; });
}

std::optional<controller::IsrChange> IsrTracker::compute_isr_change(const metadata::Image& image, Offset high_watermark,
                                                                    Duration max_lag, Instant now) {
  controller::IsrChange change{.id = id_, .partition_epoch = partition_epoch_, .isr = isr_};
  for (Follower& follower : followers_) {
    const Duration lag = follower.synced_offset >= log_end_ ? Duration{} : now - follower.last_caught_up_time;
    if (is_in_sync(follower.node)) {
      if (lag > max_lag) std::erase(change.isr, follower.node);
      continue;
    }
    const bool is_available = follower.stream != 0 && image.can_append(follower.node, id_) &&
                              image.find_broker(follower.node)->epoch == follower.epoch;
    if (!is_available || lag > 2 * max_rejoin_lag) follower.is_nearly_caught_up = false;
    // An earlier leader may have committed any offset below the start of this epoch.
    if (is_available && lag <= max_lag && follower.synced_offset >= std::max(high_watermark, epoch_start_)) {
      change.isr.push_back(follower.node);
      change.added_replicas.push_back({follower.node, follower.epoch});
    }
  }

  if (needs_offset_block() && now - proposal_time_ >= offset_block_retry_backoff) change.log_end = log_end_;

  const bool is_unchanged = change.isr == isr_ && !change.log_end.is_valid();
  if (proposal_ ? now - proposal_time_ < proposal_retry_backoff : is_unchanged) return std::nullopt;
  if (!proposal_) proposal_ = std::move(change);
  proposal_time_ = now;
  return proposal_;
}

bool IsrTracker::needs_isr_check() const {
  return proposal_ || needs_offset_block() || std::ranges::any_of(followers_, [this](const Follower& follower) {
           return is_in_sync(follower.node) ? follower.synced_offset < log_end_ : follower.stream != 0;
         });
}

Offset IsrTracker::get_max_high_watermark(Offset synced_offset) const {
  // Eligible leader replicas remain eligible only because nothing is committed below the minimum ISR (KIP-966).
  if (is_below_min_isr()) return {};
  for (const Follower& follower : followers_) {
    // The controller may already have accepted a proposal, so both the current and the proposed ISR count.
    const bool is_required = is_in_sync(follower.node) || follower.is_nearly_caught_up ||
                             (proposal_ && contains(proposal_->isr, follower.node));
    if (is_required) synced_offset = std::min(synced_offset, follower.synced_offset);
  }
  return synced_offset;
}

Offset IsrTracker::get_min_log_start_offset(Offset local_offset) const {
  for (const Follower& follower : followers_) {
    if (follower.stream != 0 || is_in_sync(follower.node)) local_offset = std::min(local_offset, follower.log_start);
  }
  return local_offset;
}

}  // namespace mq::replication
