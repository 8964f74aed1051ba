#pragma once
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/coordinator.h"
#include "client/share_delivery.h"

namespace mq::client {

// A member of a share group (KIP-932), with one share session on each leader. It is confined to the loop of its
// Cluster, and must be destroyed together with it.
class ShareConsumer {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // The records that were accepted in `deliveries` are acknowledged once the task has returned true. Until then their
    // locks are renewed. Tasks for different brokers may overlap.
    virtual Task<bool> process_deliveries(std::vector<ShareDelivery>& deliveries) = 0;
    // Returns how many more records are needed. No more are acquired, because a release uses up one of a record's
    // deliveries.
    [[nodiscard]] virtual std::int64_t get_remaining_count() const = 0;
    // Accepted records may be delivered again.
    virtual void on_acknowledge_failure(const Error& cause) = 0;
    virtual void on_assignment() = 0;
    // The consumer has stopped fetching.
    virtual void on_failure(const Error& cause) = 0;
  };

  ShareConsumer(Cluster& cluster, std::string group, Cluster::Names topics, Listener& listener);

  void start();
  // Sends the last acknowledgements, releases all other records, and leaves the group.
  Task<> close();
  // Fails if the last fetch from any leader has failed.
  [[nodiscard]] Result<> check_readable() const;

 private:
  using PartitionId = std::pair<Uuid, std::int32_t>;
  using Topics = std::vector<protocol::ShareTopicOf<protocol::AcknowledgedPartition>>;
  using Acknowledgements = std::map<PartitionId, std::vector<protocol::AcknowledgementBatch>>;

  struct Session {
    std::int32_t epoch = protocol::initial_share_session_epoch;
    std::set<PartitionId> partitions;
    Acknowledgements acknowledgements;  // Sent with the next request.
    Millis lock_timeout{};
    Result<> status;
  };

  Task<> run_heartbeats();
  Task<Result<Millis>> send_heartbeat();
  void start_sessions();
  [[nodiscard]] const std::string* find_topic_name(Uuid id) const;
  [[nodiscard]] std::set<PartitionId> list_partitions(NodeId leader) const;
  Task<> run_session(NodeId leader);
  Task<Result<>> fetch_and_process(NodeId leader, Session& session, std::set<PartitionId> partitions,
                                   std::int32_t max_records);
  Task<> process_deliveries(NodeId leader, Session& session, std::vector<ShareDelivery> deliveries);
  template <class Request>
  Task<ResponseResult<Request>> send_in_session(NodeId leader, Session& session, Request request);
  [[nodiscard]] static Topics make_topics(Acknowledgements acknowledgements);
  void set_fatal_error(const Error& cause);

  Cluster& cluster_;
  Coordinator coordinator_;
  Cluster::Names topics_;
  Listener& listener_;
  std::string member_id_;
  std::int32_t member_epoch_ = 0;
  std::set<PartitionId> assignment_;
  std::map<NodeId, Session> sessions_;
  std::int64_t requested_count_ =
      0;  // The sum of the record limits of the fetches that are in flight or being processed.
  bool is_closing_ = false;
  async::Event state_changed_;
};

}  // namespace mq::client
