#pragma once
#include <optional>
#include <vector>

#include "coordinator/group/modern_group.h"

namespace mq::coordinator {

// An item is a partition of a consumer group, or a task of a Streams group.
template <class ItemType>
struct ReconcilingMember : ModernMember {
  using Item = ItemType;
  using ItemEpochs = std::map<Item, std::int32_t>;  // The member's epoch when each item was assigned.

  std::vector<Item> target;  // Sorted.
  ItemEpochs assigned_items;
  ItemEpochs revoking_items;
};

// Extends the ModernGroup `Base` with static members and with exclusive ownership: each member reconciles with its
// target independently, and gets an item only when no other member owns it. `Member` extends ReconcilingMember.
template <class Base, class Member>
class ReconcilingGroup : public Base {
 public:
  using Base::Base;

  // Removes a member at an administrator's request.
  [[nodiscard]] ErrorCode handle_leave(const std::string& member, const OptionalString& instance) {
    const bool is_instance_lookup = member.empty() && instance && instances_.contains(*instance);
    const auto member_result = find_member(is_instance_lookup ? instances_.at(*instance) : member, instance);
    if (member_result) this->remove_member(**member_result);
    return get_error_code(member_result);
  }

  [[nodiscard]] ErrorCode check_fetch(const std::string& member, std::int32_t epoch) const {
    const auto member_entry = this->members_.find(member);
    if (member_entry == this->members_.end()) return ErrorCode::unknown_member_id;
    return epoch == member_entry->second.epoch ? ErrorCode::none : ErrorCode::stale_member_epoch;
  }

 protected:
  using Item = typename Member::Item;
  using ItemEpochs = typename Member::ItemEpochs;
  // The items that a heartbeat reports. Null means that they are unchanged.
  using OwnedItems = std::optional<std::vector<Item>>;

  [[nodiscard]] virtual bool can_acquire_item(const Member& member, const Item& item) const = 0;
  virtual void acquire_item(const Member& member, const Item& item) = 0;
  virtual void release_item(const Member& member, const Item& item) = 0;
  virtual void store_assignment(const Member& member) = 0;
  // Must store the metadata and the target of a static member that has rejoined with a new id.
  virtual void on_member_replaced(const Member& member) = 0;

  // Validates the fields that identify the sender of a heartbeat.
  [[nodiscard]] static Result<> validate_identity(const auto& request) {
    if (request.group.empty()) return make_invalid_request_error("the group id is empty");
    if (request.instance == "") return make_invalid_request_error("the instance id is empty");
    if (request.member_epoch < temporary_leave_epoch)
      return make_invalid_request_error("the member epoch is below the minimum of -2");
    if (request.member_epoch == temporary_leave_epoch && !request.instance)
      return make_invalid_request_error("member epoch -2 requires an instance id");
    if (request.member_epoch == join_group_epoch && request.rebalance_timeout_ms < 0)
      return make_invalid_request_error("a joining member needs a rebalance timeout");
    return {};
  }

  [[nodiscard]] static std::unexpected<Error> make_invalid_request_error(std::string_view reason) {
    return make_error(ErrorCode::invalid_request, "{}", reason);
  }

  [[nodiscard]] Result<Member*> find_member(const std::string& member, const OptionalString& instance) {
    if (const Member* static_member = find_static_member(instance); static_member && static_member->id != member) {
      return make_error(ErrorCode::fenced_instance_id, "instance {} belongs to another member id", quote(*instance));
    }
    const auto entry = this->members_.find(member);
    if (entry != this->members_.end() && (!instance || instance == entry->second.member_metadata.instance))
      return &entry->second;
    return this->make_unknown_member_error(member);
  }

  // Returns null if `instance` is null, or if no member has it.
  [[nodiscard]] Member* find_static_member(const OptionalString& instance) {
    const auto instance_entry = instance ? instances_.find(*instance) : instances_.end();
    return instance_entry == instances_.end() ? nullptr : &this->members_.at(instance_entry->second);
  }

  // `max_size` is the value of the config `config_name`.
  [[nodiscard]] Result<Member*> add_member(const std::string& id, const OptionalString& instance, std::size_t max_size,
                                           std::string_view config_name) {
    if (const auto existing_member = this->members_.find(id); existing_member != this->members_.end()) {
      if (existing_member->second.member_metadata.instance == instance) return &existing_member->second;
      return make_invalid_request_error("a member cannot change its instance id");
    }
    const auto instance_entry = instance ? instances_.find(*instance) : instances_.end();
    if (instance_entry == instances_.end()) {
      Member* member = MQ_TRY(this->insert_member(id, max_size, config_name));
      if (instance) instances_[*instance] = id;
      return member;
    }

    if (this->members_.at(instance_entry->second).epoch != temporary_leave_epoch)
      return make_error(ErrorCode::unreleased_instance_id, "instance {} is still in use", quote(*instance));
    auto entry = this->members_.extract(instance_entry->second);
    this->erase_member_records(entry.mapped());
    entry.key() = entry.mapped().id = instance_entry->second = id;
    Member& member = this->members_.insert(std::move(entry)).position->second;
    on_member_replaced(member);
    return &member;
  }

  // `epoch` is leave_group_epoch or temporary_leave_epoch.
  void leave_group(Member& member, std::int32_t epoch) {
    if (epoch == leave_group_epoch) return this->remove_member(member);
    release_items(member, member.revoking_items);
    member.revocation_deadline = no_deadline;
    member.epoch = temporary_leave_epoch;
    member.state = MemberState::stable;
    store_assignment(member);
  }

  [[nodiscard]] static Result<> check_epoch(const Member& member, std::int32_t epoch, const OwnedItems& owned_items) {
    if (epoch == join_group_epoch || epoch == member.epoch) return {};
    const auto is_assigned = [&](const Item& item) { return member.assigned_items.contains(item); };
    const bool has_missed_response = epoch == member.previous_epoch && epoch < member.epoch && owned_items &&
                                     std::ranges::all_of(*owned_items, is_assigned);
    if (has_missed_response) return {};
    return Base::make_fenced_epoch_error(member, epoch);
  }

  // Performs one reconciliation step. Returns true if the member's assignment has changed.
  [[nodiscard]] bool reconcile_member(Member& member, const OwnedItems& owned_items) {
    if (this->is_reconciled(member) || may_own_items(owned_items, member.revoking_items)) return false;
    const auto previous_state = std::pair(member.epoch, member.state);
    release_items(member, member.revoking_items);
    member.revocation_deadline = no_deadline;

    for (auto next_entry = member.assigned_items.begin(); next_entry != member.assigned_items.end();) {
      const auto entry = next_entry++;
      if (std::ranges::binary_search(member.target, entry->first)) continue;
      member.revoking_items.insert(member.assigned_items.extract(entry));
    }
    bool has_changed = !member.revoking_items.empty();
    if (may_own_items(owned_items, member.revoking_items)) {
      member.state = MemberState::unrevoked_partitions;
      this->await_revocation(member);
    } else {
      release_items(member, member.revoking_items);
      if (member.epoch != this->target_epoch_) member.previous_epoch = std::exchange(member.epoch, this->target_epoch_);
      for (const Item& item : member.target) {
        if (!can_acquire_item(member, item)) continue;
        acquire_item(member, item);
        has_changed = member.assigned_items.emplace(item, member.epoch).second;
      }
      member.state = member.assigned_items.size() == member.target.size() ? MemberState::stable
                                                                          : MemberState::unreleased_partitions;
    }
    if (has_changed || previous_state != std::pair(member.epoch, member.state)) store_assignment(member);
    return has_changed;
  }

  // Checks a commit for a partition that belongs to `item`.
  [[nodiscard]] ErrorCode check_item_commit(const Committer& committer, const Item& item) const {
    if (committer.generation < 0 && this->empty()) return ErrorCode::none;
    if (committer.is_anonymous() && committer.is_transactional) return ErrorCode::none;
    const ErrorCode error = check_fetch(committer.member, committer.generation);
    if (error != ErrorCode::stale_member_epoch) return error;
    // A commit that raced with a heartbeat is valid if the member has owned the item since the epoch of the commit
    // (KIP-1251).
    const Member& member = this->members_.at(committer.member);
    for (const ItemEpochs* item_epochs : {&member.assigned_items, &member.revoking_items}) {
      const auto entry = item_epochs->find(item);
      if (entry != item_epochs->end() && entry->second <= committer.generation && committer.generation < member.epoch)
        return ErrorCode::none;
    }
    return error;
  }

  void on_member_loaded(Member& member) override {
    if (member.member_metadata.instance) instances_[*member.member_metadata.instance] = member.id;
    for (const ItemEpochs* item_epochs : {&member.assigned_items, &member.revoking_items}) {
      for (const auto& [item, assignment_epoch] : *item_epochs) acquire_item(member, item);
    }
    if (!member.revoking_items.empty()) this->await_revocation(member);
  }

  void on_member_removed(Member& member) override {
    release_items(member, member.assigned_items);
    release_items(member, member.revoking_items);
    if (member.member_metadata.instance) instances_.erase(*member.member_metadata.instance);
  }

 private:
  [[nodiscard]] static bool may_own_items(const OwnedItems& owned_items, const ItemEpochs& item_epochs) {
    if (item_epochs.empty()) return false;
    return !owned_items ||
           std::ranges::any_of(*owned_items, [&](const Item& item) { return item_epochs.contains(item); });
  }

  void release_items(const Member& member, ItemEpochs& item_epochs) {
    for (const auto& [item, assignment_epoch] : std::exchange(item_epochs, {})) release_item(member, item);
  }

  std::map<std::string, std::string> instances_;  // The member ids of static members.
};

}  // namespace mq::coordinator
