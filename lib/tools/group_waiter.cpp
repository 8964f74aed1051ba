#include "tools/group_waiter.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "client/admin/group_descriptions.h"
#include "client/consumer.h"
#include "client/offsets.h"
#include "tools/session.h"

namespace mq::tools {
namespace {

constexpr Duration group_poll_interval = 100ms;

// Many clients commit the offset after the last record that they received, so transaction markers and aborted records
// can remain above a final commit. To exclude them from the lag, this class reads from each commit that has stopped
// advancing to the next record that a consumer would receive.
class GroupWaiter final : public client::Consumer::Listener {
 public:
  GroupWaiter(env::Loop& loop, const GroupWaitJob& job, client::ClusterOptions options)
      : job_(job),
        consumer_(loop, std::move(options), {.partition_max_bytes = 64 << 10}, *this),
        cluster_(consumer_.get_cluster()) {}

  Task<Result<>> wait_until_caught_up() {
    cluster_.get_scope().post_after(wait_notice_delay, [this] {
      print_diagnostic(fmt::format("waiting for group {}: {}", quote(job_.group), unmet_condition_));
    });
    MQ_AWAIT(load_result, cluster_.load_brokers());
    while (true) {
      const Result<bool> is_caught_up = co_await check_group();
      if (is_caught_up && *is_caught_up) co_return Result<>();
      if (get_error_code(is_caught_up) == ErrorCode::group_id_not_found) {
        unmet_condition_ = "it does not exist";
      } else if (!is_caught_up) {
        if (!client::is_transient(is_caught_up.error().code)) co_return make_error(is_caught_up.error());
        unmet_condition_ = is_caught_up.error().message;
      }
      co_await cluster_.get_scope().sleep(group_poll_interval);
    }
  }

  [[nodiscard]] const std::string& get_unmet_condition() const { return unmet_condition_; }

 private:
  struct Position {
    Offset committed_offset;
    Offset next_offset;  // No record is readable from `committed_offset` up to this offset.
    bool is_scanned = false;
  };

  Task<Result<bool>> check_group() {
    MQ_AWAIT(group, client::describe_group(cluster_, job_.group));
    if (job_.member_count && (std::ssize(group->members) != *job_.member_count || group->is_rebalancing())) {
      unmet_condition_ = fmt::format("it is in state {} with {}, expected {} and no rebalance", quote(group->state),
                                     format_count(std::ssize(group->members), "member"), *job_.member_count);
      co_return false;
    }
    // A partition may have records although the group has neither a commit nor a member for it.
    std::set<std::string> topics;
    for (const auto& [partition, position] : group->committed_offsets) topics.insert(partition.topic);
    for (const auto& member : group->members) {
      for (const TopicPartition& partition : member.partitions) topics.insert(partition.topic);
    }
    if (topics.empty()) {
      unmet_condition_ = "it has no committed offset and no assigned partition";
      co_return false;
    }
    MQ_AWAIT(load_result, cluster_.load_all_topics());
    std::erase_if(topics, [this](const std::string& topic) { return !cluster_.get_topics().contains(topic); });
    const auto partitions = *client::list_selected_partitions(cluster_, {topics.begin(), topics.end()});
    MQ_AWAIT(start_offsets,
             client::list_offsets(cluster_, partitions, protocol::ListOffsetsRequest::earliest_timestamp));
    MQ_AWAIT(end_offsets, client::list_offsets(cluster_, partitions, protocol::ListOffsetsRequest::latest_timestamp));
    std::int64_t total_lag = 0;
    std::pair<std::int64_t, TopicPartition> max_partition_lag;
    for (const auto& [partition, end_offset] : *end_offsets) {
      const Offset committed_offset =
          std::max(group->committed_offsets[partition].offset, start_offsets->at(partition));
      const std::int64_t lag = update_partition_lag(partition, committed_offset, end_offset);
      total_lag += lag;
      if (lag > max_partition_lag.first) max_partition_lag = {lag, partition};
    }
    unmet_condition_ = fmt::format("its lag is {}, expected at most {}; {} has a lag of {}", total_lag, job_.max_lag,
                                   max_partition_lag.second.to_string(), max_partition_lag.first);
    co_return total_lag <= job_.max_lag;
  }

  std::int64_t update_partition_lag(const TopicPartition& partition, Offset committed_offset, Offset end_offset) {
    Position& position = positions_[partition];
    if (position.committed_offset != committed_offset) {
      if (position.is_scanned) consumer_.unassign_partition(partition);
      position = {committed_offset, committed_offset};
    } else if (committed_offset < end_offset && !std::exchange(position.is_scanned, true)) {
      consumer_.assign_partition(partition, committed_offset);
    }
    return std::max<std::int64_t>(end_offset - position.next_offset, 0);
  }

  void on_batch(const TopicPartition& source, record::Batch batch, Offset start_offset) override {
    if (batch.get_record_count() == 0) return;
    positions_[source].next_offset = std::max(start_offset, batch.get_base_offset());
    consumer_.unassign_partition(source);
  }
  void on_advanced(const TopicPartition& source, Offset next_offset, LeaderEpoch /*epoch*/) override {
    positions_[source].next_offset = next_offset;
  }
  // Without the right to read the topics, the lag is measured from the commits.
  void on_failure(const Error& /*cause*/) override {}

  const GroupWaitJob& job_;
  client::Consumer consumer_;
  client::Cluster& cluster_;
  std::map<TopicPartition, Position> positions_;
  std::string unmet_condition_ = "no broker has described it";
};

}  // namespace

Result<> wait_for_group(const GroupWaitJob& job, client::ClusterOptions options) {
  const auto loop = env::SystemLoop::make();
  GroupWaiter waiter(*loop, job, std::move(options));
  const auto timer = loop->make_timer();
  timer->set_deadline(loop->now() + job.deadline, [&] { loop->stop(); });
  if (auto result = run_until_stopped(*loop, waiter.wait_until_caught_up())) return *result;
  return make_error(ErrorCode::request_timed_out, "group {} did not catch up within {}: {}", quote(job.group),
                    format_duration(job.deadline), waiter.get_unmet_condition());
}

}  // namespace mq::tools
