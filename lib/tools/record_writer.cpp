#include "tools/record_writer.h"

#include <utility>

#include "base/diagnostics.h"

namespace mq::tools {

RecordWriter::RecordWriter(client::Cluster& cluster, const ConsumeJob& job, const ClientConfig& client_config,
                           format::RecordFilter filter, format::Printer printer, Job on_state_change)
    : job_(job),
      has_deserializer_(job.format.formatter && job.format.formatter->has_deserializer()),
      filter_(std::move(filter)),
      sink_(job.destination_topic ? make_topic_sink(cluster, *job.destination_topic, client_config,
                                                    job.preserves_partitions, std::move(on_state_change))
                                  : make_stdout_sink(cluster, std::move(printer), std::move(on_state_change))) {
  if (filter_.may_block() || job.decoder) watchdog_.emplace(job.deadline);
}

RecordWriter::WriteResult RecordWriter::write_decoded_record(const TopicPartition& source, record::Record& record) {
  Result<bool> is_selected = job_.decoder ? decode_and_match(source, record) : filter_.matches_record(source, record);
  if (is_selected && !*is_selected) return WriteResult::filtered_out;
  if (is_selected && has_deserializer_) is_selected = check_printable(source, record);
  if (!is_selected) {
    error_ = is_selected.error();
    return WriteResult::failed;
  }
  if (*is_selected) sink_->write(record);
  return WriteResult::matched;
}

Result<bool> RecordWriter::decode_and_match(const TopicPartition& source, record::Record& record) {
  record::Record decoded_record = record;
  const format::JsonParts json_parts = MQ_TRY(job_.decoder->decode_record(source, decoded_record));
  if (!job_.decoder->matches_filter(filter_, source, decoded_record, json_parts)) return false;
  // A copy keeps its encoding.
  if (!job_.destination_topic) record = decoded_record;
  sink_->set_json_parts(json_parts);
  return true;
}

Result<bool> RecordWriter::check_printable(const TopicPartition& source, const record::Record& record) const {
  const Result<> result = job_.format.formatter->check_record(record);
  if (result) return true;
  const std::string cause = fmt::format("offset {}: {}", record.offset, result.error().message);
  if (!job_.skips_unprintable_records)
    return make_error(result.error().code, "{}; --skip-message-on-error skips such a record", cause);
  print_diagnostic(fmt::format("skipping {}, {}", source.to_string(), cause));
  return false;
}

}  // namespace mq::tools
