#include "mirror/mirror_job.h"

#include <malloc.h>

#include <ranges>

#include "launcher/private_broker.h"
#include "mirror/cluster_source.h"
#include "mirror/destination_directory.h"
#include "mirror/directory_source.h"
#include "mirror/kafka_destination.h"
#include "mirror/mq_destination.h"
#include "mirror/pipeline.h"
#include "tools/session.h"

namespace mq::mirror {
namespace {

Task<Result<>> load_side(client::Cluster& cluster, std::string_view side) {
  Result<> result = co_await cluster.load_brokers();
  // The client's advice names a flag that this command does not have.
  if (!result) {
    const std::string& message = result.error().message;
    co_return make_error(result.error().code, "cannot use the {}: {}", side,
                         message.substr(0, message.rfind("; start a broker")));
  }
  co_return result;
}

// The two ends of a job, and the loop that they run on.
class MirrorRunner {
 public:
  // `destination_options` is empty if the destination is a directory without a broker, which `destination_catalog` then
  // has if it exists. The catalogs are borrowed. `is_backup` is false for a cluster and for a broker's own directory.
  MirrorRunner(const MirrorJob& job, DirectoryCatalog* source_catalog,
               std::optional<client::ClusterOptions> destination_options, DirectoryCatalog* destination_catalog,
               bool is_backup = false)
      : job_(job), source_catalog_(source_catalog), is_backup_(is_backup) {
    if (source_catalog) {
      source_ = std::make_unique<DirectorySource>(*loop_, source_catalog);
    } else {
      source_ = std::make_unique<ClusterSource>(
          source_cluster_.emplace(*loop_, std::get<client::ClusterOptions>(job.source)));
    }
    if (destination_options) {
      contents_ =
          std::make_unique<ClusterSource>(destination_cluster_.emplace(*loop_, std::move(*destination_options)));
    } else if (destination_catalog) {
      contents_ = std::make_unique<DirectorySource>(*loop_, destination_catalog);
    }
  }

  // Fails if the job would, before its first write. It changes nothing.
  Result<> check_job() {
    MQ_TRY(tools::run_until_complete(*loop_, connect_clusters()));
    std::vector<Topic> topics = MQ_TRY(tools::run_until_complete(*loop_, select_topics()));
    MQ_TRY(tools::run_until_complete(*loop_, make_plans(std::move(topics))));
    return {};
  }

  // `broker` is set if it is the destination.
  Result<MirrorReport> run_job(launcher::PrivateBroker* broker = nullptr) {
    MQ_TRY(tools::run_until_complete(*loop_, connect_clusters()));
    if (job_.is_dry_run) return tools::run_until_complete(*loop_, plan_job());
    Pipeline pipeline(job_, *source_, *destination_cluster_, *contents_, *destination_, is_backup_, notices_);
    const tools::InterruptHandler interrupt_handler(*loop_, [&] {
      if (job_.is_following) print_diagnostic("copying the last records and offsets; a second signal skips that");
      pipeline.request_stop();
    });
    const auto check_broker = [&]() -> Result<> {
      if (!broker) return {};
      MQ_TRY(check_available_space(std::get<env::Path>(job_.destination)));
      MQ_TRY(broker->check_running());
      return check_partitions_online();
    };
    Result<MirrorReport> report = tools::run_until_complete(*loop_, pipeline.run_pipeline(check_broker));
    if (get_error_code(report) != ErrorCode::interrupted) return report;
    print_diagnostic(report.error().message);
    return MirrorReport{.interrupt_exit_status = interrupt_handler.get_exit_status()};
  }

 private:
  // Nothing but an operator repairs a partition in a directory, which has no other replica.
  [[nodiscard]] Result<> check_partitions_online() const {
    for (const auto& [name, topic] : destination_cluster_->get_topics()) {
      for (const client::Cluster::Partition& partition : topic.partitions) {
        if (partition.offline_replicas.empty()) continue;
        return make_error(ErrorCode::io_error,
                          "{}-{} is offline in the destination; check that directory with `mq verify-index`, or copy "
                          "into a new one",
                          name, partition.index);
      }
    }
    return {};
  }

  // A copy of a directory has its cluster id too, and may be restored into that cluster.
  [[nodiscard]] bool is_source_cluster(const std::string& cluster_id) const {
    if (cluster_id.empty()) return false;
    if (source_cluster_) return source_cluster_->get_id() == cluster_id;
    return std::ranges::any_of(source_catalog_->get_directories(), [&](const DataDirectory& directory) {
      return directory.is_live && directory.cluster_id == cluster_id;
    });
  }

  Task<Result<>> connect_clusters() {
    const tools::WaitNotice wait_notice(*loop_, "the brokers");
    if (source_cluster_) {
      MQ_AWAIT(source_result, load_side(*source_cluster_, "source"));
    }
    if (!destination_cluster_) co_return Result<>();
    MQ_AWAIT(destination_result, load_side(*destination_cluster_, "destination"));
    if (is_source_cluster(destination_cluster_->get_id())) {
      co_return make_error(ErrorCode::bad_input, "the source and the destination are the same cluster, with id {}",
                           quote(destination_cluster_->get_id()));
    }
    MQ_AWAIT(is_mq, supports_mirror_append(*destination_cluster_));
    if (*is_mq) {
      const MqDestination::Options options{job_.replication_factor, is_backup_};
      destination_ =
          std::make_unique<MqDestination>(*destination_cluster_, *contents_, options, notices_, config_reconciler_);
    } else {
      print_diagnostic("the destination cannot keep offsets, so records are renumbered and group offsets translated");
      destination_ = std::make_unique<KafkaDestination>(*destination_cluster_, *contents_, job_.replication_factor,
                                                        notices_, config_reconciler_);
    }
    co_return Result<>();
  }

  Task<Result<std::vector<Topic>>> select_topics() {
    MQ_AWAIT(all_topics, source_->list_topics());
    std::vector<Topic> topics = job_.filter.select_topics(std::move(*all_topics));
    if (auto check_result = job_.filter.check_selection(topics, job_.is_following); !check_result)
      co_return make_error(check_result.error());
    co_return topics;
  }

  Task<Result<std::vector<TopicPlan>>> make_plans(std::vector<Topic> topics) {
    const DestinationView view{
        contents_.get(), [this](Topic topic, Topic existing_topic) {
          return destination_ ? destination_->find_positions(std::move(topic), std::move(existing_topic))
                              : find_positions_in_mq(*contents_, std::move(topic), std::move(existing_topic));
        }};
    return plan_topics(*loop_, *source_, view, std::move(topics));
  }

  Task<Result<MirrorReport>> plan_job() {
    MQ_AWAIT(topics, select_topics());
    MQ_AWAIT(plans, make_plans(*topics));
    MirrorReport report;
    for (const TopicPlan& plan : *plans) {
      if (job_.replication_factor && !plan.existing_topic &&
          *job_.replication_factor > std::ssize(destination_cluster_->get_brokers())) {
        co_return make_error(ErrorCode::invalid_replication_factor,
                             "--replication-factor {} exceeds the number of live brokers in the destination, {}",
                             *job_.replication_factor, destination_cluster_->get_brokers().size());
      }
      TopicReport& topic_report = report.topics.emplace_back(plan.topic.name, plan.topic.partition_count);
      for (const auto& [position, range] : std::views::zip(plan.positions, plan.ranges))
        topic_report.record_count +=
            range.stable_end - std::clamp(position.source.offset, range.start, range.stable_end);
    }
    MQ_AWAIT(commits, source_->read_commits());
    commits->erase(checkpoint_group_name);
    report.group_count = std::ranges::count_if(*commits | std::views::values, [&](const Commits& group_commits) {
      return std::ranges::any_of(group_commits | std::views::keys, [&](const TopicPartition& partition) {
        return std::ranges::binary_search(*topics, partition.topic, {}, &Topic::name);
      });
    });
    if (job_.copies_acls) {
      MQ_AWAIT(acls, source_->read_acls());
      report.acl_count = acls->size();
    }
    co_return report;
  }

  const MirrorJob& job_;
  const DirectoryCatalog* source_catalog_;
  bool is_backup_;
  std::unique_ptr<env::SystemLoop> loop_ = env::SystemLoop::make();
  Notices notices_;
  ConfigReconciler config_reconciler_{{is_backup_, !source_catalog_ || source_catalog_->knows_default_configs()},
                                      notices_};
  std::optional<client::Cluster> source_cluster_;
  std::optional<client::Cluster> destination_cluster_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Source> contents_;  // Reads the destination.
  std::unique_ptr<Destination> destination_;
};

}  // namespace

Result<MirrorReport> run_mirror_job(const MirrorJob& job) {
  // Buffers of megabytes are allocated and freed often, and a new mapping for each would fault in all its pages.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  // Each thread's arena would retain its own peak. The broker process inherits this limit.
  mallopt(M_ARENA_MAX, 1);
  std::span<const env::Path> source_paths;
  std::unique_ptr<DirectoryCatalog> source_catalog;
  if (const auto* paths = std::get_if<std::vector<env::Path>>(&job.source)) {
    source_paths = *paths;
    source_catalog = MQ_TRY(DirectoryCatalog::open(*paths));
  }
  const auto* directory = std::get_if<env::Path>(&job.destination);
  if (!directory) {
    const auto& options = std::get<client::ClusterOptions>(job.destination);
    return MirrorRunner(job, source_catalog.get(), options, nullptr).run_job();
  }

  // A broker creates the directory and changes its configs, so a job that will fail must not start one. It would leave
  // what looks like an empty backup, or change a directory that was meant to be the source.
  const DirectoryUse use = MQ_TRY(check_destination_directory(*directory, source_paths));
  if (job.is_dry_run || use != DirectoryUse::backup) {
    const auto catalog = use == DirectoryUse::unused ? nullptr : MQ_TRY(DirectoryCatalog::open({*directory}));
    MirrorRunner runner(job, source_catalog.get(), std::nullopt, catalog.get());
    if (job.is_dry_run) return runner.run_job();
    MQ_TRY(runner.check_job());
  }
  const std::string max_value = std::to_string(config_keys::int32_max);
  // The source has accepted these sizes.
  ConfigValues run_configs{{"socket.request.max.bytes", max_value}, {"offset.metadata.max.bytes", "32767"}};
  // Nothing expires: MirrorAppend deletes the segments below the log start offset. A single pass does not compact.
  run_configs["log.retention.check.interval.ms"] = max_value;
  run_configs["log.cleaner.backoff.ms"] = job.is_following ? "5000" : max_value;
  const bool is_backup = use != DirectoryUse::broker;
  ConfigValues stored_configs;
  if (is_backup) stored_configs[commit_retention_config_name] = backup_commit_retention;
  const auto broker =
      MQ_TRY(launcher::PrivateBroker::start_broker(*directory, std::move(stored_configs), std::move(run_configs)));
  MirrorReport report = MQ_TRY(
      MirrorRunner(job, source_catalog.get(), broker->get_client_options(), nullptr, is_backup).run_job(broker.get()));
  MQ_TRY(broker->stop_broker());
  return report;
}

}  // namespace mq::mirror
