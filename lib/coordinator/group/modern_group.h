#pragma once
#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "coordinator/group/group_context.h"

namespace mq::coordinator {

inline constexpr std::int32_t join_group_epoch = 0;
inline constexpr std::int32_t leave_group_epoch = -1;
inline constexpr std::int32_t temporary_leave_epoch = -2;  // A static member leaves temporarily.

struct ModernMember {
  std::string id;
  std::int32_t epoch = 0;
  std::int32_t previous_epoch = 0;
  MemberState state = MemberState::stable;
  Instant expiry;
  Instant revocation_deadline = no_deadline;
};

// The members, sessions and epochs of a group in which the coordinator assigns, and each member reconciles with its
// target in heartbeats (KIP-848). `Member` extends ModernMember with a field `member_metadata`. `Keys` names the
// group's record keys, as ConsumerGroupKeys does.
template <class Member, class Keys>
class ModernGroup {
 public:
  // A tombstone for this key deletes the group.
  using GroupKey = typename Keys::GroupEpoch;

  ModernGroup(GroupContext& context, std::string id) : context_(context), id_(std::move(id)) {}
  ModernGroup(const ModernGroup&) = delete;
  virtual ~ModernGroup() = default;

  // After compaction a member's records may be replayed in any order.
  void replay_record(StoredRecord<GroupKey> record) {
    epoch_ = record.value->epoch;
    topics_hash_ = record.value->topics_hash;
  }
  void replay_record(StoredRecord<typename Keys::TargetEpoch> record) {
    if (!record.value) return;
    target_epoch_ = record.value->epoch;
    assignment_timestamp_ = record.value->time.value_or(-1);
  }
  void replay_record(StoredRecord<typename Keys::Member> record) {
    if (record.value) {
      members_[record.key.member].member_metadata = std::move(*record.value);
    } else {
      members_.erase(record.key.member);
    }
  }

  void finish_loading() {
    for (auto& [id, member] : members_) {
      member.id = id;
      renew_session(member);
      on_member_loaded(member);
    }
  }

  // Writes the tombstones of an empty group.
  virtual void erase_records() {
    if (is_unused()) return;
    context_.changes.erase(typename Keys::TargetEpoch{id_});
    context_.changes.erase(GroupKey{id_});
  }

  void handle_tick() {
    const Instant now = context_.clock.now();
    for (auto next_member = members_.begin(); next_member != members_.end();) {
      Member& member = next_member++->second;
      if (const Instant deadline = std::min(member.expiry, member.revocation_deadline); deadline > now) {
        context_.deadlines.schedule_deadline(deadline, id_);
        continue;
      }
      log::info("removing {} from group {}: {}", quote(member.id), quote(id_),
                member.expiry <= now ? "its session timed out"
                                     : "it did not complete a rebalance within the rebalance timeout");
      remove_member(member);
    }
  }

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] bool is_unused() const { return epoch_ == 0; }
  [[nodiscard]] Timestamp get_empty_since_timestamp() const { return assignment_timestamp_; }
  [[nodiscard]] std::string_view get_state() const {
    if (empty()) return "Empty";
    if (epoch_ > target_epoch_) return "Assigning";
    const auto is_member_reconciled = [&](const auto& member) { return is_reconciled(member.second); };
    return std::ranges::all_of(members_, is_member_reconciled) ? "Stable" : "Reconciling";
  }

 protected:
  [[nodiscard]] virtual Millis get_session_timeout() const = 0;
  [[nodiscard]] virtual Millis get_member_session_timeout(const Member& /*member*/) const {
    return get_session_timeout();
  }
  virtual void on_member_loaded(Member& /*member*/) {}
  // Called before `member` is erased.
  virtual void on_member_removed(Member& /*member*/) {}
  // Must call update_topics_hash(), and compute and store the members' targets if that returns true.
  virtual void update_targets() = 0;

  [[nodiscard]] std::unexpected<Error> make_unknown_member_error(const std::string& member) const {
    return make_error(ErrorCode::unknown_member_id, "{} is not a member of group {}", quote(member), quote(id_));
  }
  [[nodiscard]] static std::unexpected<Error> make_fenced_epoch_error(const Member& member, std::int32_t epoch) {
    return make_error(ErrorCode::fenced_member_epoch, "the member's epoch is {}, not {}; it has to join again",
                      member.epoch, epoch);
  }

  // `max_size` is the value of the config `config_name`.
  [[nodiscard]] Result<Member*> insert_member(const std::string& id, std::size_t max_size,
                                              std::string_view config_name) {
    if (members_.size() >= max_size) {
      return make_error(ErrorCode::group_max_size_reached, "group {} has {} members, as many as {} allows", quote(id_),
                        members_.size(), config_name);
    }
    Member& member = members_[id];
    member.id = id;
    return &member;
  }

  void remove_member(Member& member) {
    on_member_removed(member);
    erase_member_records(member);
    members_.erase(members_.find(member.id));
    bump_group_epoch();
    if (empty()) update_assignment_if_due();
  }

  void erase_member_records(const Member& member) {
    context_.changes.erase(typename Keys::Assignment{id_, member.id});
    context_.changes.erase(typename Keys::Target{id_, member.id});
    context_.changes.erase(typename Keys::Member{id_, member.id});
  }

  void store_assignment_value(const Member& member, const typename Keys::Assignment::Value& value) {
    context_.changes.put_record(typename Keys::Assignment{id_, member.id}, value);
    short_heartbeat_deadline_ = context_.clock.now() + short_heartbeat_duration;
  }

  void renew_session(Member& member) {
    member.expiry = context_.clock.now() + get_member_session_timeout(member);
    context_.deadlines.schedule_deadline(member.expiry, id_);
  }

  void await_revocation(Member& member) {
    member.revocation_deadline = context_.clock.now() + Millis(member.member_metadata.rebalance_timeout_ms);
    context_.deadlines.schedule_deadline(member.revocation_deadline, id_);
  }

  void bump_group_epoch() { context_.changes.put_record(GroupKey{id_}, {++epoch_, topics_hash_}); }

  void update_assignment_if_due() {
    if (epoch_ == target_epoch_ && topics_version_ == context_.topics_version) return;
    if (!empty() && context_.clock.now() < next_assignment_time_) return;
    next_assignment_time_ = context_.clock.now() + delay_per_member * members_.size();
    topics_version_ = context_.topics_version;
    update_targets();
    if (epoch_ == target_epoch_) return;
    target_epoch_ = epoch_;
    assignment_timestamp_ = context_.clock.get_wall_time();
    context_.changes.put_record(typename Keys::TargetEpoch{id_}, {target_epoch_, assignment_timestamp_});
  }

  // `hash` identifies the subscribed topics and their sizes. Returns true if the members need new targets.
  [[nodiscard]] bool update_topics_hash(std::int64_t hash) {
    if (std::exchange(topics_hash_, hash) != hash) {
      if (epoch_ == target_epoch_) ++epoch_;
      context_.changes.put_record(GroupKey{id_}, {epoch_, topics_hash_});
    }
    return epoch_ != target_epoch_;
  }

  [[nodiscard]] bool is_reconciled(const Member& member) const {
    return member.state == MemberState::stable && member.epoch == target_epoch_;
  }

  // A reconciliation takes several heartbeats, so the result is below `stable_interval` while an assignment changes.
  [[nodiscard]] std::int32_t get_heartbeat_interval_ms(const Member& member, Duration stable_interval) const {
    const bool is_stable =
        epoch_ == target_epoch_ && is_reconciled(member) && context_.clock.now() >= short_heartbeat_deadline_;
    const Duration short_interval = short_heartbeat_interval + delay_per_member * members_.size();
    return (is_stable ? stable_interval : std::min(stable_interval, short_interval)) / 1ms;
  }

  GroupContext& context_;
  std::string id_;
  std::int32_t epoch_ = 0;
  std::int32_t target_epoch_ = 0;  // The group epoch for which the members' target assignments were computed.
  std::map<std::string, Member> members_;

 private:
  static constexpr Millis short_heartbeat_interval = 50ms;
  static constexpr Millis short_heartbeat_duration = 1s;
  // The assignment interval and the short heartbeat interval grow with the group, which bounds the coordinator's work.
  static constexpr Duration delay_per_member = 200us;

  std::int64_t topics_hash_ = 0;
  std::uint64_t topics_version_ = 0;
  Timestamp assignment_timestamp_ = -1;
  Instant next_assignment_time_;
  Instant short_heartbeat_deadline_;
};

}  // namespace mq::coordinator
