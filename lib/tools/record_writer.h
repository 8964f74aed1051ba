#pragma once
#include <optional>

#include "tools/consume_job.h"
#include "tools/filter_watchdog.h"
#include "tools/sink.h"

namespace mq::tools {

// Decodes and filters the records of a ConsumeJob, and writes those that match to its Sink.
class RecordWriter {
 public:
  enum class WriteResult { matched, filtered_out, failed };

  // See Sink for `on_state_change`.
  RecordWriter(client::Cluster& cluster, const ConsumeJob& job, const ClientConfig& client_config,
               format::RecordFilter filter, format::Printer printer, Job on_state_change);

  [[nodiscard]] Sink& get_sink() { return *sink_; }
  [[nodiscard]] bool has_filter() const { return filter_.is_active(); }
  // Must be true during the calls of write_record().
  void set_running(bool is_running) {
    if (watchdog_) watchdog_->set_filter_running(is_running);
  }

  // An unprintable record that the job skips counts as matched.
  [[nodiscard, gnu::always_inline]] WriteResult write_record(const TopicPartition& source, record::Record& record) {
    if (job_.decoder || has_deserializer_) [[unlikely]]
      return write_decoded_record(source, record);
    if (!filter_.matches_record(source, record)) return WriteResult::filtered_out;
    sink_->write(record);
    return WriteResult::matched;
  }
  // Returns the cause of the last WriteResult::failed.
  [[nodiscard]] const Error& get_error() const { return error_; }

 private:
  [[nodiscard]] WriteResult write_decoded_record(const TopicPartition& source, record::Record& record);
  [[nodiscard]] Result<bool> decode_and_match(const TopicPartition& source, record::Record& record);
  // Returns false if a deserializer rejects `record` and the job skips it.
  [[nodiscard]] Result<bool> check_printable(const TopicPartition& source, const record::Record& record) const;

  const ConsumeJob& job_;
  bool has_deserializer_;
  format::RecordFilter filter_;
  std::optional<FilterWatchdog> watchdog_;
  std::unique_ptr<Sink> sink_;
  Error error_;
};

}  // namespace mq::tools
