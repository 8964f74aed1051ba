#pragma once
#include <deque>

#include "client/offsets.h"
#include "protocol/messages/fetch.h"
#include "record/batch.h"

namespace mq::client {

// A broker that has just started, or has stale metadata, also reports an existing topic as unknown.
inline constexpr Duration topic_deletion_grace_period = 2s;

struct ConsumerOptions {
  protocol::Isolation isolation = protocol::Isolation::read_committed;
  bool check_crcs = true;
  Millis max_wait = 500ms;
  std::int32_t min_bytes = 1;
  std::int32_t partition_max_bytes = 1 << 20;
  std::int32_t max_bytes = 4 << 20;  // The limit for one fetch response.
  std::optional<Duration> timeout;   // Limits how long a partition may be unreadable. Unlimited if null.
};

// Fetches partitions from their leaders and delivers whole batches, overlapping each fetch with the processing of the
// previous response. It is confined to one loop, and must not be destroyed from its own callbacks.
class Consumer {
 public:
  // The callbacks may call the consumer.
  class Listener {
   public:
    virtual ~Listener() = default;
    // `batch` is neither a control batch nor aborted, and is valid during the call. The listener must skip records
    // below `start_offset`.
    virtual void on_batch(const TopicPartition& source, record::Batch batch, Offset start_offset) = 0;
    // All records below `next_offset` have been delivered or skipped. The last batch had the leader epoch `epoch`.
    virtual void on_advanced(const TopicPartition& /*source*/, Offset /*next_offset*/, LeaderEpoch /*epoch*/) {}
    // Reading continues at `next_offset` instead of `position`. `next_offset` is higher if records were deleted, and
    // lower if the log was truncated.
    virtual void on_position_reset(const TopicPartition& /*source*/, Offset /*position*/, Offset /*next_offset*/) {}
    // A partition has been unreadable for `wait_notice_delay`. It is called again only after all partitions have been
    // readable.
    virtual void on_stalled(const Error& /*cause*/) {}
    // Returns true if the listener itself detects the deletion of `topic` and unassigns its partitions. Otherwise the
    // deletion is a failure.
    [[nodiscard]] virtual bool handles_topic_deletion(const std::string& /*topic*/) const { return false; }
    // No callback is called after on_failure().
    virtual void on_failure(const Error& cause) = 0;
  };

  Consumer(env::Loop& loop, ClusterOptions cluster_options, ConsumerOptions options, Listener& listener);

  // The topic must have been loaded with Cluster::load_metadata().
  void assign_partition(const TopicPartition& topic_partition, Offset start_offset);
  void unassign_partition(const TopicPartition& topic_partition);
  // While paused, no batch is delivered, and at most one more fetch response per broker is buffered.
  void pause_delivery() { is_paused_ = true; }
  void resume_delivery();

  [[nodiscard]] Cluster& get_cluster() { return cluster_; }
  // Returns the end offset in the last fetch response for `topic_partition`, which is invalid if there was none.
  [[nodiscard]] Offset get_known_end_offset(const TopicPartition& topic_partition) const;
  // Fails if the last attempt to read any assigned partition failed, because that partition may have unread records.
  [[nodiscard]] Result<> check_readable() const;

 private:
  using FetchedPartition = protocol::FetchResponse::Partition;
  struct Partition {
    TopicPartition name;
    Uuid topic_id;
    bool is_assigned = true;
    Offset fetch_offset;
    Offset delivery_offset;
    Offset known_end_offset;
    LeaderEpoch requested_epoch;  // The leader epoch in the last fetch.
    LeaderEpoch validated_epoch;  // The last leader epoch whose log is known to contain all fetched records.
    std::map<LeaderEpoch, Offset> epoch_starts;  // Maps each leader epoch to its first fetched offset.
    std::optional<NodeId> fetch_broker;          // The broker of the fetch in flight.
    bool is_seeking = false;
    std::optional<Instant> first_error_time;
    std::string last_error;
  };
  using PartitionHandle = std::shared_ptr<Partition>;
  struct CompletedFetch {
    PartitionHandle partition;
    SharedBytes bytes;
    std::vector<protocol::FetchResponse::AbortedTransaction> pending_aborts;  // Sorted by descending first offset.
    std::set<ProducerId> aborted_producers;
  };
  struct Broker {
    bool is_fetching = false;  // True while a fetch is in flight or a failed fetch is backing off.
    std::uint32_t generation = 0;
    async::Backoff backoff;
    std::size_t rotation_index = 0;
  };

  void schedule_fetch();
  void send_fetches();
  void send_fetch(NodeId leader, std::vector<PartitionHandle> partitions);
  void cancel_fetch(NodeId leader);
  void on_fetch_response(NodeId leader, const std::vector<PartitionHandle>& requested_partitions,
                         ResponseResult<protocol::FetchRequest> response);
  // Returns false if the next fetch has to back off.
  bool process_partition_response(const PartitionHandle& partition, FetchedPartition& fetched_partition,
                                  bool is_response_empty);
  void record_error(Partition& partition, const Error& cause);
  Task<> reset_out_of_range_offset(PartitionHandle partition);
  void handle_divergence(const PartitionHandle& partition, protocol::FetchResponse::DivergingEpoch diverging_epoch);
  Task<> reset_position(PartitionHandle partition, Offset next_offset);
  void deliver_batches();
  [[nodiscard]] static bool is_aborted(CompletedFetch& completed_fetch, record::Batch batch);
  void check_timeouts();
  void set_fatal_error(const Error& cause);

  ConsumerOptions options_;
  Listener& listener_;
  Cluster cluster_;
  std::map<TopicPartition, PartitionHandle> partitions_;
  std::map<NodeId, Broker> brokers_;
  std::deque<CompletedFetch> completed_fetches_;
  bool is_paused_ = false;
  bool has_failed_ = false;
  bool is_fetch_scheduled_ = false;
  bool is_timeout_check_scheduled_ = false;
  bool is_stall_reported_ = false;
};

}  // namespace mq::client
