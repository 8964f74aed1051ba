#pragma once
#include <map>

#include "controller/pending_metadata.h"
#include "metadata/controller_messages.h"

namespace mq::controller {

// The controller state machine for one term as the Raft leader. Performs no I/O and reads no clock: it handles events,
// and take_records() returns the records that must be committed for its decisions to take effect.
class Controller {
 public:
  Controller(const metadata::Image& image, const ConfigValues& static_configs, std::int32_t configured_node_count,
             Instant now);

  void handle_message(const Registration& registration, Instant now);
  void handle_message(const Heartbeat& heartbeat, Instant now);
  void handle_message(const IsrChanges& proposals);
  [[nodiscard]] std::vector<CommandResult> handle_message(const Commands& commands);
  // Fences `node` without waiting for its session timeout.
  void on_connection_refused(NodeId node);
  // Sets the last heartbeat time of `node` to `time`, which precedes this controller's term.
  void set_last_heartbeat_time(NodeId node, Instant time);
  void handle_tick(Instant now);

  [[nodiscard]] std::vector<metadata::Record> take_records() { return pending_metadata_.take_records(); }
  [[nodiscard]] const metadata::Image& get_image() const { return pending_metadata_.get_image(); }
  // Discards the uncommitted records, and continues from `image`.
  void reset_to(const metadata::Image& image);

  // Returns the lowest Raft index that any live broker has applied.
  [[nodiscard]] std::uint64_t get_min_applied_index() const;

 private:
  struct Session {
    Instant last_heartbeat_time;
    std::uint64_t applied_index = 0;
    Instant next_generation_time;
    std::vector<PartitionId> lost_replicas;  // From the latest applied heartbeat.
  };

  void fence_broker(NodeId node, std::string_view reason);
  void restore_preferred_leaders();

  const ConfigValues& static_configs_;
  std::int32_t configured_node_count_;
  PendingMetadata pending_metadata_;
  std::map<NodeId, Session> sessions_;
  Duration session_timeout_;
  Instant last_tick_;
  Instant last_rebalance_;
};

}  // namespace mq::controller
