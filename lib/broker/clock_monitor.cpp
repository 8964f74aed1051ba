#include "broker/clock_monitor.h"

#include "base/log.h"
#include "base/units.h"

namespace mq::broker {
namespace {

constexpr Millis max_clock_difference = 10s;
constexpr Duration max_round_trip_time = 2s;
constexpr Millis downtime_check_threshold = 1h;
constexpr Millis correction_period = 10min;
constexpr Duration retry_backoff = 1ms;

struct ClockRequest {
  struct Response {
    Timestamp wall_time = -1;
    void visit_fields(auto& f) { f(wall_time); }
  };
  void visit_fields(auto& /*f*/) {}
};

}  // namespace

ClockMonitor::ClockMonitor(NodeId own_node_id, env::Loop& loop, Peers& peers, const MetadataLog& log,
                           env::ClockSkew& skew, Job on_response)
    : local_node_id_(own_node_id),
      loop_(loop),
      peers_(peers),
      log_(log),
      skew_(skew),
      on_response_(std::move(on_response)) {
  skew_.set_offset(std::nullopt);
  peers_.register_request_handler<ClockRequest>(
      PeerMessageType::clock,
      [this](ClockRequest, Callback<ClockRequest::Response> respond) { respond({loop_.get_clock().get_wall_time()}); });
}

void ClockMonitor::check_downtime(Timestamp last_write_time) {
  const Millis downtime(loop_.get_clock().get_wall_time() - last_write_time);
  if (last_write_time == 0 || downtime < downtime_check_threshold || log_.get_quorum().get_voters().size() > 1) return;
  log::warn(
      "by this host's clock, the data directory was last written {} ago; time-based retention and expiry resume in {}, "
      "so correct the clock before then if it is ahead",
      format_duration(downtime), format_duration(correction_period));
  skew_.is_awaiting_correction = true;
  loop_.post_after(correction_period, [this] { skew_.is_awaiting_correction = false; });
}

void ClockMonitor::poll_voters() {
  for (const NodeId node : log_.get_quorum().get_voters()) poll_clock(node);
  update_skew();
  update_alert();
}

bool ClockMonitor::has_compared_clocks() {
  if (skew_.get_offset() || !origins_ms_.empty()) return true;
  if (loop_.now() < next_retry_time_) return false;
  next_retry_time_ = loop_.now() + retry_backoff;
  for (const NodeId node : log_.get_quorum().get_voters()) poll_clock(node);
  return false;
}

void ClockMonitor::poll_clock(NodeId node) {
  if (node == local_node_id_ || !peers_.is_connected(node)) return;
  peers_.send_request(node, PeerMessageType::clock, ClockRequest{}, max_round_trip_time,
                      [this, node, start_time = loop_.now()](const Result<ClockRequest::Response>& response) {
                        // After a pause of this process, a response may be handled before its timeout.
                        if (!response || loop_.now() - start_time > max_round_trip_time) return;
                        origins_ms_[node] = response->wall_time - get_monotonic_ms();
                        update_skew();
                        if (skew_.get_offset()) update_alert();
                        on_response_();
                      });
}

void ClockMonitor::update_skew() {
  const std::vector<NodeId> voters = log_.get_quorum().get_voters();
  const std::int64_t own_origin_ms = loop_.get_clock().get_wall_time() - get_monotonic_ms();
  // The offset of this node's clock from each voter's clock. Positive if this clock is ahead.
  std::vector<Millis> offsets;
  for (const NodeId node : voters) {
    if (node == local_node_id_) offsets.emplace_back(0);
    if (origins_ms_.contains(node)) offsets.emplace_back(own_origin_ms - origins_ms_.at(node));
  }
  const auto is_majority_time = [&](Millis candidate) {
    const auto is_within_tolerance = [&](Millis offset) {
      return std::chrono::abs(offset - candidate) <= max_clock_difference;
    };
    return 2 * std::ranges::count_if(offsets, is_within_tolerance) > std::ssize(voters);
  };
  std::optional<Millis> offset;
  if (is_majority_time(0ms)) {
    offset = 0ms;
  } else if (const auto majority_offset = std::ranges::find_if(offsets, is_majority_time);
             majority_offset != offsets.end()) {
    offset = *majority_offset;
  }
  const Millis latest_clock_offset = offsets.empty() ? 0ms : std::ranges::min(offsets);
  skew_.set_latest_clock_offset(latest_clock_offset < -max_clock_difference ? latest_clock_offset : 0ms);
  skew_.has_other_clocks = voters.size() > 1;
  skew_.set_offset(offset);
  const std::int64_t corrected_origin_ms = own_origin_ms - skew_.get_correction_offset().count();
  skew_.set_corrected_origin(voters.size() > 1 ? std::optional(corrected_origin_ms) : std::nullopt);
  has_majority_of_responses_ = 2 * offsets.size() > voters.size();
}

void ClockMonitor::update_alert() {
  const std::optional<Millis> offset = skew_.get_offset();
  const bool is_skewed = offset ? *offset != 0ms : has_majority_of_responses_;
  const bool is_same_cause = std::exchange(is_alert_about_own_clock_, offset.has_value()) == offset.has_value();
  if (is_skewed == alert_.has_value() && (!is_skewed || is_same_cause)) return;
  if (!is_skewed) {
    alert_.reset();
    return log::info("this broker's clock agrees with the majority again; time-based retention and expiry resume");
  }
  const std::string cause =
      offset ? fmt::format("this broker's clock is {} {} that of the majority",
                           format_duration(std::chrono::abs(*offset)), *offset > 0ms ? "ahead of" : "behind")
             : fmt::format("no majority of the voters' clocks agree within {}", format_duration(max_clock_difference));
  alert_ = {"clock_skew", cause + ", so time-based retention and expiry are paused on this broker: correct the clock"};
  log::error("{}", alert_->message);
}

}  // namespace mq::broker
