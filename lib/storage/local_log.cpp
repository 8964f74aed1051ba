#include "storage/local_log.h"

#include "base/text.h"
#include "storage/write_ahead_log.h"

namespace mq::storage {

Result<> release_segments(WriteAheadLog* write_ahead_log, const LogDirectory& directory, Offset end_offset) {
  return write_ahead_log ? write_ahead_log->release_segments(directory.get_name(), end_offset) : Result<>{};
}

Result<> LocalLog::check_usable() const {
  if (is_usable()) return {};
  return make_error(ErrorCode::kafka_storage_error, "the log in {} is offline", quote(directory->path));
}

Result<> LocalLog::fail_on_error(Result<> result) {
  if (result) return {};
  record_error(result.error());
  directory->set_fault(LogFault::io_failure, result.error().message);
  return result;
}

void LocalLog::record_error(const Error& error) {
  if (error.code == ErrorCode::corrupt_data) directory->set_fault(LogFault::corrupt, error.message);
  if (error.code == ErrorCode::not_found) directory->set_fault(LogFault::missing, error.message);
}

Result<> LocalLog::check_segment_exists(Segment& segment) {
  const auto file = segment.get_log_file().get_open_file().lock();
  const auto size = context.disk.get_file_size(segment.get_log_file().get_path());
  const bool is_missing = size ? *size < segment.size() : size.error().code == ErrorCode::not_found;
  if (!is_missing && !(file && file->is_unlinked())) return {};
  const auto error_result = make_error(ErrorCode::not_found, "{} was removed, replaced or truncated",
                                       quote(segment.get_log_file().get_path()));
  record_error(error_result.error());
  return error_result;
}

std::unique_ptr<Segment> LocalLog::make_segment(Offset base_offset) const {
  return std::make_unique<Segment>(context.files, directory->path, base_offset);
}

void LocalLog::increment_log_start_offset(Offset start_offset) {
  start_offset = std::min(start_offset, get_log_end_offset());
  if (start_offset <= state.start) return;
  state.start = start_offset;
  epochs.truncate_from_start(start_offset);
}

Offset LocalLog::get_last_stable_offset(Offset reported_high_watermark) const {
  return std::max(producers.get_last_stable_offset(reported_high_watermark),
                  std::min(get_log_start_offset(), reported_high_watermark));
}

Result<std::vector<AbortedTransaction>> LocalLog::collect_aborted_transactions(Offset start_offset, Offset end_offset) {
  MQ_TRY(check_usable());
  std::vector<AbortedTransaction> aborted_transactions;
  const auto collect_segment_aborts = [&](Segment& segment) {
    auto is_complete = segment.collect_aborts(start_offset, end_offset, aborted_transactions);
    if (!is_complete) record_error(is_complete.error());
    return is_complete;
  };
  for (Segment* segment : segments.get_closed_segments_with_aborts(start_offset)) {
    if (MQ_TRY(collect_segment_aborts(*segment))) return aborted_transactions;
  }
  MQ_TRY(collect_segment_aborts(segments.get_last_segment()));
  return aborted_transactions;
}

void LocalLog::add_log_state(DiskWork& work) {
  work.sync_directory = true;
  work.log_state = state;
  work.state_version = ++state_version;
}

void LocalLog::record_stored_state(const DiskWork& work) {
  if (!work.log_state || work.state_version < stored_state_version) return;
  stored_state = *work.log_state;
  stored_state_version = work.state_version;
}

Result<ProducerStateManager> LocalLog::read_snapshot(Offset base_offset) const {
  const std::string bytes = MQ_TRY(context.disk.read_file(directory->get_file_path(base_offset, suffix::snapshot)));
  return ProducerStateManager(MQ_TRY(parse_snapshot(bytes)));
}

// Rebuilds the producer state at `boundary` from the latest earlier checkpoint or snapshot, and the batches after it.
Result<ProducerStateManager> LocalLog::rebuild_producer_state(std::size_t segment_index, Boundary boundary) {
  ProducerStateManager rebuilt_producers;
  if (producers.empty()) return rebuilt_producers;

  std::optional<Checkpoint> checkpoint;
  for (const std::string_view name : {Checkpoint::durable_file, Checkpoint::hint_file}) {
    auto stored_checkpoint = MQ_TRY(directory->read_checkpoint(name));
    if (stored_checkpoint && stored_checkpoint->end <= boundary.end &&
        stored_checkpoint->segment == segments[segment_index]->get_base_offset())
      checkpoint = std::move(stored_checkpoint);
  }
  std::size_t first_index = segment_index;
  std::uint64_t position = 0;
  if (checkpoint) {
    rebuilt_producers = ProducerStateManager(checkpoint->producers);
    position = checkpoint->sizes.log_size;
  }
  for (; !checkpoint; --first_index) {
    auto snapshot = read_snapshot(segments[first_index]->get_base_offset());
    if (get_error_code(snapshot) == ErrorCode::io_error) return snapshot;
    if (snapshot) rebuilt_producers = std::move(*snapshot);
    if (!snapshot && first_index == 0)
      rebuilt_producers =
          ProducerStateManager(select_producers_before(producers.get_entries(), segments[0]->get_base_offset()));
    if (snapshot || first_index == 0) break;
  }

  for (std::size_t i = first_index; i <= segment_index; ++i) {
    Segment& replayed_segment = *segments[i];
    MQ_TRY(replayed_segment.for_each_batch(std::exchange(position, 0),
                                           i == segment_index ? boundary.position : replayed_segment.size(),
                                           [&](record::Batch batch, std::uint64_t /*position*/) {
                                             rebuilt_producers.apply_batch(batch, replayed_segment.last_append);
                                             return true;
                                           }));
  }
  rebuilt_producers.unreplicated_transactions = producers.unreplicated_transactions;
  std::erase_if(rebuilt_producers.unreplicated_transactions,
                [&](const UnreplicatedTransaction& transaction) { return transaction.marker_offset >= boundary.end; });
  return rebuilt_producers;
}

}  // namespace mq::storage
