#pragma once
#include <map>

#include "broker/dispatch.h"
#include "broker/handlers/fetch_resources.h"
#include "protocol/messages/fetch.h"

namespace mq::broker {

// An incremental fetch session (KIP-227): requests, responses and work cover only the partitions that change. It
// belongs to one connection; after a reconnect the client starts a new session.
class FetchSession {
 public:
  // Starts, continues or ends the connection's session, as `request` specifies. Returns null if the request is served
  // without a session.
  [[nodiscard]] static Result<std::shared_ptr<FetchSession>> open(const RequestContext& context,
                                                                  FetchResources& resources,
                                                                  const protocol::FetchRequest& request,
                                                                  bool uses_topic_ids);
  FetchSession(const RequestContext& context, FetchResources& resources, bool uses_topic_ids);
  FetchSession(const FetchSession&) = delete;
  ~FetchSession() { capacity_ += std::ssize(entries_); }

  // Returns the partitions that may have changed. Read each partition with its watcher, and pass the responses, in this
  // order, to postpone_response() or complete_response().
  [[nodiscard]] std::vector<protocol::FetchRequest::Topic> take_dirty_partitions();
  [[nodiscard]] std::shared_ptr<replication::Watcher> get_watcher(std::size_t index);
  void postpone_response(const protocol::FetchResponse& response);
  // Removes the partitions that are unchanged since the last response.
  void complete_response(protocol::FetchResponse& response);

 private:
  using Token = replication::Token;
  using Key = std::tuple<std::string, Uuid, std::int32_t>;
  using ReportedOffsets = std::array<Offset, 3>;
  struct Entry {
    std::map<Key, Token>::iterator key;
    protocol::FetchRequest::Partition requested_partition;
    ReportedOffsets last_sent_offsets;
    bool is_dirty = false;
    std::shared_ptr<replication::Watcher> watcher;
  };

  [[nodiscard]] bool update_partitions(const protocol::FetchRequest& request);
  void mark_dirty(Token token);
  [[nodiscard]] static ReportedOffsets get_offsets(const protocol::FetchResponse::Partition& result);
  [[nodiscard]] static bool must_respond(const Entry& entry, const protocol::FetchResponse::Partition& result);
  [[nodiscard]] bool is_behind(const Entry& entry, const protocol::FetchResponse::Partition& result) const;

  std::atomic<std::int64_t>& capacity_;
  std::int32_t id_;
  std::int32_t next_epoch_ = 1;
  bool uses_topic_ids_;
  bool is_read_committed_ = false;
  std::map<Key, Token> tokens_;
  std::map<Token, Entry> entries_;
  Token last_token_ = 0;
  std::vector<Token> dirty_tokens_;
  std::vector<Token> taken_tokens_;
  std::shared_ptr<replication::ChangeNotifier> notifier_;
};

}  // namespace mq::broker
