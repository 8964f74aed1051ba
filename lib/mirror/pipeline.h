#pragma once
#include "mirror/commit_copier.h"
#include "mirror/mirror_job.h"
#include "mirror/progress_view.h"
#include "mirror/record_copier.h"

namespace mq::mirror {

// Copies the topics, records, commits and ACLs of a MirrorJob, in passes. A pass copies the records that exist when it
// starts. Without --follow there is one pass.
class Pipeline {
 public:
  // `contents` reads `cluster`, to which `destination` writes.
  Pipeline(const MirrorJob& job, Source& source, client::Cluster& cluster, Source& contents, Destination& destination,
           bool is_backup, Notices& notices);

  // A failed pass is not retried if `check_destination` fails.
  Task<Result<MirrorReport>> run_pipeline(std::function<Result<>()> check_destination);
  // With --follow, the next pass is the last. Otherwise the run fails with ErrorCode::interrupted.
  void request_stop() { is_stop_requested_ = true; }

 private:
  Task<Result<>> run_pass(bool is_last);
  Task<Result<>> refresh_topics();
  Task<Result<>> open_topic(TopicPlan plan);
  Task<Result<>> close_topic(std::string name);
  Task<Result<>> refresh_configs();
  Task<Result<>> copy_acls();
  Task<Result<LogRanges>> list_checked_ranges();
  // Returns true if an open transaction keeps the copy below `final_end_offsets_`.
  [[nodiscard]] bool report_open_transaction();
  void on_written(const Chunk& chunk, std::size_t byte_count);
  [[nodiscard]] std::vector<std::string> list_open_topics() const;

  const MirrorJob& job_;
  Source& source_;
  client::Cluster& cluster_;
  Source& contents_;
  Destination& destination_;
  bool is_backup_;
  Notices& notices_;
  async::Scope scope_{cluster_.get_scope().get_loop()};
  RecordCopier record_copier_;
  CommitCopier commit_copier_;
  ProgressView progress_{job_.is_following};

  std::map<std::string, Topic> open_topics_;
  EpochOffsets positions_;
  // The end offsets at the cut-over of a migration, after which no further run could add the remaining records.
  std::optional<Offsets> final_end_offsets_;
  bool are_positions_valid_ = true;  // False after a failed pass, until the topics have been opened again.
  bool has_resumed_ = false;         // True if the destination had records of this source.
  bool has_checked_selection_ = false;
  bool is_stop_requested_ = false;
  Instant last_progress_time_ = scope_.now();
  Instant next_topic_refresh_time_;
  Instant next_config_refresh_time_;
  std::map<std::string, TopicReport> reports_;
  std::set<security::Acl> copied_acls_;
};

}  // namespace mq::mirror
