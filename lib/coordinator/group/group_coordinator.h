#pragma once
#include <deque>

#include "coordinator/group/offset_metadata_manager.h"
#include "protocol/messages/transactions.h"

namespace mq::coordinator {

// The groups of one partition of __consumer_offsets, while this broker leads that partition. Performs no I/O: see
// CoordinatorRecordBuffer.
class GroupCoordinator {
 public:
  GroupCoordinator(const env::CorrectedClock& clock, GroupConfig config, metadata::ImagePtr image);
  GroupCoordinator(const GroupCoordinator&) = delete;

  // Must be called for each batch up to the log end offset, followed by finish_loading(). After loading, it must be
  // called for each marker and each transactional batch that has been appended.
  [[nodiscard]] Result<> replay_batch(record::Batch batch);
  void finish_loading();
  [[nodiscard]] std::vector<Buffer> take_changes() { return context_.changes.take_batches(); }

  void set_image(metadata::ImagePtr image);
  void handle_tick();
  [[nodiscard]] Instant get_next_tick_time() const;

  // `respond` is called during this call or a later call, or is destroyed with the coordinator.
  void join_group(const Caller& caller, protocol::JoinGroupRequest request, ClassicGroup::JoinCallback respond);
  void sync_group(protocol::SyncGroupRequest request, ClassicGroup::SyncCallback respond);
  [[nodiscard]] protocol::HeartbeatResponse handle_heartbeat(const protocol::HeartbeatRequest& request);
  [[nodiscard]] protocol::LeaveGroupResponse leave_group(const protocol::LeaveGroupRequest& request);
  [[nodiscard]] ConsumerGroup::Response handle_heartbeat(const Caller& caller, ConsumerGroup::Request request);
  [[nodiscard]] ShareGroup::Response handle_heartbeat(const Caller& caller, ShareGroup::Request request);
  [[nodiscard]] StreamsGroup::Response handle_heartbeat(const Caller& caller, StreamsGroup::Request request);

  [[nodiscard]] auto& get_offset_manager(this auto& self) { return self.offsets_; }

  [[nodiscard]] std::vector<protocol::ListGroupsResponse::Group> list_groups(
      const protocol::ListGroupsRequest& filter) const;
  [[nodiscard]] protocol::DescribeGroupsResponse::Group describe_classic_group(const Caller& caller,
                                                                               const std::string& id) const;
  [[nodiscard]] protocol::ConsumerGroupDescribeResponse::Group describe_consumer_group(const std::string& id) const;
  [[nodiscard]] protocol::ShareGroupDescribeResponse::Group describe_share_group(const std::string& id) const;
  [[nodiscard]] protocol::StreamsGroupDescribeResponse::Group describe_streams_group(const std::string& id) const;
  // The precondition for changing the state of share group `id`: succeeds if that exists and has no members.
  [[nodiscard]] Result<> check_share_group_is_empty(const std::string& id) const;
  // Has no effect if a share group `id` exists.
  [[nodiscard]] Result<> create_share_group(const std::string& id);
  [[nodiscard]] bool was_deleted_by(const std::string& id, Uuid request_id) const;
  // A retry with the `request_id` of a successful deletion also succeeds, and changes nothing.
  [[nodiscard]] ErrorCode delete_group(const std::string& id, Uuid request_id = {});

 private:
  template <class GroupType>
  [[nodiscard]] GroupType* convert_group(const std::string& id);
  template <class GroupType>
  [[nodiscard]] Result<GroupType*> get_joinable_group(const std::string& id);
  template <class GroupType>
  [[nodiscard]] GroupType::Response handle_modern_heartbeat(const Caller& caller, GroupType::Request request);
  template <class GroupType>
  [[nodiscard]] auto describe_modern_group(const std::string& id) const;
  template <class Key, std::size_t type_index = 0>
  void replay_group_record(StoredRecord<Key> record);
  void replay_batch(StoredRecord<OffsetKey> record, record::Batch batch);
  void record_deletion(GroupDeletionKey deletion);

  GroupContext context_;
  GroupTable groups_{context_};
  OffsetMetadataManager offsets_{context_, groups_};
  std::map<ProducerId, std::set<std::string>> groups_in_transaction_;
  std::deque<GroupDeletionKey> recent_deletions_;
  Instant next_retention_check_time_;
  Buffer scratch_;
};

}  // namespace mq::coordinator
