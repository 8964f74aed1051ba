#pragma once
#include "broker/metadata_log.h"
#include "env/clock_skew.h"

namespace mq::broker {

// Compares this node's wall clock with the voters' clocks, and publishes the result. Runs on the control loop.
class ClockMonitor {
 public:
  ClockMonitor(NodeId own_node_id, env::Loop& loop, Peers& peers, const MetadataLog& log, env::ClockSkew& skew,
               Job on_response);

  // A single broker has no other clock to compare with, and a host may boot with a wrong clock. This function therefore
  // postpones expiry if much time seems to have passed since `last_write_time`, which is zero if unknown.
  void check_downtime(Timestamp last_write_time);
  // Requests each voter's wall time. Must be called about once a second.
  void poll_voters();
  void poll_clock(NodeId node);
  // Append times cannot be corrected until this function returns true. While it returns false, each call polls the
  // voters again.
  [[nodiscard]] bool has_compared_clocks();
  // Recomputes the skew from the responses so far. Must be called when the voters may have changed.
  void update_skew();
  // Set while time-based retention and expiry are paused for a reason other than missing responses.
  [[nodiscard]] const std::optional<metadata::Alert>& get_alert() const { return alert_; }

 private:
  void update_alert();
  [[nodiscard]] std::int64_t get_monotonic_ms() const { return loop_.now().time_since_epoch() / 1ms; }

  NodeId local_node_id_;
  env::Loop& loop_;
  Peers& peers_;
  const MetadataLog& log_;
  env::ClockSkew& skew_;
  Job on_response_;
  // Each peer's wall time minus this node's monotonic time, which stays valid while the peer is down.
  std::map<NodeId, std::int64_t> origins_ms_;
  Instant next_retry_time_;
  bool has_majority_of_responses_ = false;
  std::optional<metadata::Alert> alert_;
  bool is_alert_about_own_clock_ = false;
};

}  // namespace mq::broker
