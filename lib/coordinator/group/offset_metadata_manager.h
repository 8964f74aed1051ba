#pragma once
#include "coordinator/group/group_table.h"
#include "protocol/messages/transactions.h"

namespace mq::coordinator {

// Commits, fetches, deletes and expires the offsets of a coordinator's groups.
class OffsetMetadataManager {
 public:
  OffsetMetadataManager(GroupContext& context, GroupTable& groups) : context_(context), groups_(groups) {}

  [[nodiscard]] protocol::OffsetCommitResponse commit_offsets(const protocol::OffsetCommitRequest& request);
  // Changes no state, because the log may reject the producer: the caller appends the batches and then replays them.
  [[nodiscard]] std::pair<protocol::TxnOffsetCommitResponse, std::vector<Buffer>> prepare_commit(
      const protocol::TxnOffsetCommitRequest& request);
  [[nodiscard]] protocol::OffsetFetchResponse::Group fetch_offsets(const protocol::OffsetFetchRequest::Group& request,
                                                                   bool require_stable) const;
  [[nodiscard]] protocol::OffsetDeleteResponse delete_offsets(const protocol::OffsetDeleteRequest& request);

  void erase_offsets_of_deleted_topics();
  // Like erase_offsets_of_deleted_topics(), but only for the offsets of the topic `name`.
  void on_topic_deleted(const std::string& name);
  // Also deletes the groups that have neither members nor offsets afterwards.
  void expire_offsets();

 private:
  void erase_offsets_of_deleted_topics(const std::string& id, Group& group,
                                       const std::optional<std::string>& topic_name);
  template <class Request, class Accept>
  [[nodiscard]] decltype(Request::Response::topics) check_commits(const Request& request, Accept accept);

  GroupContext& context_;
  GroupTable& groups_;
};

}  // namespace mq::coordinator
