#include "mirror/pipeline.h"

#include <ranges>

#include "client/admin/security.h"

namespace mq::mirror {
namespace {

// These intervals apply with --follow.
constexpr Duration poll_interval = 100ms;
constexpr Duration max_pass_duration = 2s;
constexpr Duration topic_refresh_interval = 1s;  // Commits are copied at this interval too.
constexpr Duration config_refresh_interval = 30s;
constexpr Duration transaction_poll_interval = 500ms;

constexpr Duration pass_retry_backoff = 1s;
// The last pass is retried for this long after the last progress. Any other pass is retried without a limit.
constexpr Duration last_pass_timeout = 2min;

// With --follow, the broker of a directory needs 32 MiB for compaction, so fewer writes are buffered.
std::size_t get_max_pending_bytes(const MirrorJob& job) {
  return job.is_following && job.has_directory_destination() ? 3 << 20 : 10 << 20;
}

}  // namespace

Pipeline::Pipeline(const MirrorJob& job, Source& source, client::Cluster& cluster, Source& contents,
                   Destination& destination, bool is_backup, Notices& notices)
    : job_(job),
      source_(source),
      cluster_(cluster),
      contents_(contents),
      destination_(destination),
      is_backup_(is_backup),
      notices_(notices),
      record_copier_(scope_.get_loop(), source, destination, get_max_pending_bytes(job),
                     std::bind_front(&Pipeline::on_written, this)),
      commit_copier_(source, cluster, contents, destination, is_backup, notices) {}

Task<Result<MirrorReport>> Pipeline::run_pipeline(std::function<Result<>()> check_destination) {
  next_config_refresh_time_ = scope_.now() + config_refresh_interval;
  for (;;) {
    const bool is_last = !job_.is_following || is_stop_requested_;
    const Result<> result = co_await run_pass(is_last);
    if (result && is_last && !report_open_transaction()) break;
    if (result) {
      if (is_last) co_await scope_.sleep(transaction_poll_interval);
      last_progress_time_ = scope_.now();
      continue;
    }
    const ErrorCode code = result.error().code;
    if (const Result<> check_result = check_destination(); !check_result) co_return make_error(check_result.error());
    const bool is_permanent = !client::is_transient(code) || code == ErrorCode::corrupt_message ||
                              (job_.has_directory_destination() && code == ErrorCode::kafka_storage_error);
    const bool has_timed_out = is_last && scope_.now() - last_progress_time_ > last_pass_timeout;
    if (is_permanent || has_timed_out || (is_stop_requested_ && !job_.is_following))
      co_return make_error(result.error());
    print_diagnostic(result.error().message + "; retrying");
    are_positions_valid_ = false;
    co_await scope_.sleep(pass_retry_backoff);
  }
  const std::vector<std::string> names = list_open_topics();
  const auto start_close = [&](std::size_t index) { return close_topic(names[index]); };
  MQ_AWAIT(close_result, run_concurrently(scope_.get_loop(), names.size(), start_close));
  if (auto check_result = commit_copier_.check_complete(); !check_result) co_return make_error(check_result.error());
  co_return MirrorReport{.topics = reports_ | std::views::values | std::ranges::to<std::vector>(),
                         .group_count = commit_copier_.get_group_count(),
                         .acl_count = copied_acls_.size()};
}

Task<Result<>> Pipeline::run_pass(bool is_last) {
  const Instant start_time = scope_.now();
  const bool refreshes_topics = is_last || !are_positions_valid_ || start_time >= next_topic_refresh_time_;
  // The commits are read before the ranges, so that this pass copies the records below them.
  Result<GroupCommits> commits;
  if (refreshes_topics) {
    MQ_AWAIT(refresh_result, refresh_topics());
    commits = co_await source_.read_commits();
    // A coordinator that is down must not delay the records.
    if (!commits && (is_last || !client::is_transient(commits.error().code))) co_return make_error(commits.error());
    if (commits) destination_.expect_commits(*commits);
    next_topic_refresh_time_ = scope_.now() + topic_refresh_interval;
  }
  MQ_AWAIT(ranges, list_checked_ranges());
  if (is_last && job_.is_following && !job_.has_directory_destination() && !final_end_offsets_) {
    final_end_offsets_.emplace();
    for (const auto& [partition, range] : *ranges) final_end_offsets_->emplace(partition, range.end);
  }
  const Instant deadline = scope_.now() + max_pass_duration;
  const auto should_stop = [&] {
    return job_.is_following ? !is_last && scope_.now() >= deadline : is_stop_requested_;
  };
  MQ_AWAIT(copy_result, record_copier_.copy_records(positions_, *ranges, should_stop));
  if (!job_.is_following && is_stop_requested_)
    co_return make_error(ErrorCode::interrupted, "interrupted; the same command resumes the copy");
  if (refreshes_topics && commits) {
    MQ_AWAIT(commit_result, commit_copier_.copy_commits(std::move(*commits), positions_, is_last));
  }
  const bool refreshes_configs = job_.is_following && (is_last || scope_.now() >= next_config_refresh_time_);
  if (refreshes_configs) {
    MQ_AWAIT(config_result, refresh_configs());
  }
  if (job_.copies_acls && (is_last || refreshes_configs)) {
    MQ_AWAIT(acl_result, copy_acls());
  }
  if (!is_last) co_await scope_.sleep(start_time + poll_interval - scope_.now());
  co_return Result<>();
}

Task<Result<>> Pipeline::refresh_topics() {
  MQ_AWAIT(all_topics, source_.list_topics());
  std::vector<Topic> topics = job_.filter.select_topics(std::move(*all_topics));
  if (!std::exchange(has_checked_selection_, true)) {
    if (auto check_result = job_.filter.check_selection(topics, job_.is_following); !check_result)
      co_return check_result;
    if (topics.empty() && !job_.is_following)
      print_diagnostic("the source, which is the first argument, has no topics");
  }
  for (const std::string& name : list_open_topics()) {
    if (std::ranges::binary_search(topics, name, {}, &Topic::name)) continue;
    print_diagnostic(fmt::format("topic {} was deleted in the source, and remains in the destination", name));
    MQ_AWAIT(close_result, close_topic(name));
  }
  std::erase_if(topics, [&](const Topic& topic) {
    const auto entry = open_topics_.find(topic.name);
    return are_positions_valid_ && entry != open_topics_.end() && entry->second.id == topic.id &&
           entry->second.partition_count >= topic.partition_count;
  });
  DestinationView view{&contents_, std::bind_front(&Destination::find_positions, &destination_)};
  MQ_AWAIT(plans, plan_topics(scope_.get_loop(), source_, std::move(view), std::move(topics)));
  const auto start_open = [&](std::size_t index) { return open_topic(std::move((*plans)[index])); };
  MQ_AWAIT(open_result, run_concurrently(scope_.get_loop(), plans->size(), start_open));
  are_positions_valid_ = true;
  co_return Result<>();
}

Task<Result<>> Pipeline::open_topic(TopicPlan plan) {
  if (plan.is_source_incomplete) {
    notices_.print_once(fmt::format(
        "topic {} has mirror.state=copying in the source, which is an unfinished copy and may lack records and offsets",
        plan.topic.name));
  }
  for (const TopicPartition& partition : plan.topic.list_partitions()) {
    has_resumed_ |= plan.positions[partition.partition].destination_end > Offset(0);
    const Offset source_start = plan.ranges[partition.partition].start;
    const Offset destination_start = plan.positions[partition.partition].destination_start;
    if (destination_start <= source_start) continue;
    notices_.print_once(fmt::format("{}: offsets {} to {} were deleted in the destination, and are not copied again",
                                    partition.to_string(), source_start, destination_start - 1));
  }
  MQ_AWAIT(positions, destination_.open_topic(plan.topic, plan.existing_topic, plan.configs, plan.positions));
  for (const TopicPartition& partition : plan.topic.list_partitions())
    positions_[partition] = (*positions)[partition.partition].source;
  open_topics_[plan.topic.name] = plan.topic;
  reports_.try_emplace(plan.topic.name, plan.topic.name).first->second.partition_count = plan.topic.partition_count;
  co_return Result<>();
}

Task<Result<>> Pipeline::close_topic(std::string name) {
  MQ_AWAIT(close_result, destination_.close_topic(name));
  for (const TopicPartition& partition : open_topics_.at(name).list_partitions()) positions_.erase(partition);
  open_topics_.erase(name);
  co_return Result<>();
}

Task<Result<>> Pipeline::refresh_configs() {
  for (const std::string& name : list_open_topics()) {
    MQ_AWAIT(configs, source_.read_configs(name));
    MQ_AWAIT(update_result, destination_.update_configs(name, select_portable_configs(std::move(*configs))));
  }
  next_config_refresh_time_ = scope_.now() + config_refresh_interval;
  co_return Result<>();
}

Task<Result<>> Pipeline::copy_acls() {
  MQ_AWAIT(acls, source_.read_acls());
  if (!acls->empty()) {
    MQ_AWAIT(add_result, client::add_acls(cluster_, *acls));
  }
  std::set<security::Acl> previous_acls = std::exchange(copied_acls_, {std::from_range, *acls});
  if (!is_backup_) co_return Result<>();
  // A restore must not grant what has been revoked. But the backup of another source has ACLs of its own.
  if (has_resumed_) {
    MQ_AWAIT(existing_acls, contents_.read_acls());
    previous_acls.insert_range(*existing_acls);
  }
  std::vector<security::AclFilter> filters;
  for (const security::Acl& acl : previous_acls) {
    if (copied_acls_.contains(acl)) continue;
    filters.push_back({acl.type, acl.name, acl.pattern, acl.principal, acl.host, acl.operation, acl.permission});
    print_diagnostic(fmt::format("deleting the ACL of {} for {} on {} {}, which the source lacks", quote(acl.principal),
                                 security::operation_names[std::to_underlying(acl.operation)],
                                 security::resource_names[std::to_underlying(acl.type)], quote(acl.name)));
  }
  if (!filters.empty()) {
    MQ_AWAIT(deleted_acls, client::delete_acls(cluster_, std::move(filters)));
  }
  co_return Result<>();
}

Task<Result<LogRanges>> Pipeline::list_checked_ranges() {
  MQ_AWAIT(ranges, source_.list_ranges(positions_ | std::views::keys | std::ranges::to<std::vector>()));
  std::int64_t lag = 0;
  for (const auto& [partition, range] : *ranges) {
    const Offset position = positions_.at(partition).offset;
    // The next pass opens the topic again, and reports a truncation or a new topic id.
    if (position > range.end) {
      co_return make_error(ErrorCode::offset_not_available, "{} ends at offset {} in the source, below offset {}",
                           partition.to_string(), range.end, position);
    }
    if (range.stable_end < range.end &&
        (!job_.is_following || (is_stop_requested_ && job_.has_directory_destination()))) {
      notices_.print_once(fmt::format("{}: copying only up to offset {}, at which a transaction is open",
                                      partition.to_string(), range.stable_end));
    }
    lag += (job_.is_following ? range.end : std::max(range.stable_end, position)) - std::max(position, range.start);
  }
  progress_.set_lag(lag, scope_.now());
  co_return ranges;
}

bool Pipeline::report_open_transaction() {
  if (!final_end_offsets_) return false;
  const auto unfinished_entry = std::ranges::find_if(positions_, [&](const auto& entry) {
    const auto end_offset = final_end_offsets_->find(entry.first);
    return end_offset != final_end_offsets_->end() && entry.second.offset < end_offset->second;
  });
  if (unfinished_entry == positions_.end()) return false;
  notices_.print_once(fmt::format("{}: waiting for the end of the transaction that is open at offset {}",
                                  unfinished_entry->first.to_string(), unfinished_entry->second.offset));
  return true;
}

void Pipeline::on_written(const Chunk& chunk, std::size_t byte_count) {
  if (chunk.start > Offset(0) && chunk.start < chunk.log_start) {
    print_diagnostic(fmt::format("{}: offsets {} to {} were deleted in the source before they were copied",
                                 chunk.partition.to_string(), chunk.start, chunk.log_start - 1));
  }
  last_progress_time_ = scope_.now();
  TopicReport& report = reports_.at(chunk.partition.topic);
  report.record_count += chunk.record_count;
  report.byte_count += byte_count;
  progress_.add_progress(chunk.end - std::max(chunk.start, chunk.log_start), chunk.record_count, byte_count,
                         last_progress_time_);
}

std::vector<std::string> Pipeline::list_open_topics() const {
  return open_topics_ | std::views::keys | std::ranges::to<std::vector>();
}

}  // namespace mq::mirror
