#include "inspect/salvage.h"

#include "base/text.h"
#include "inspect/transaction_resolver.h"
#include "storage/compaction.h"
#include "storage/leader_epoch_cache.h"

namespace mq::inspect {
namespace {

using record::Batch;

class PartitionSalvager {
 public:
  PartitionSalvager(env::Disk& disk, const Partition& partition, const env::Path& output_directory,
                    const FindingCallback& report)
      : disk_(disk), partition_(partition), report_(report), directory_(disk, output_directory) {}

  Result<SalvageResult> salvage_segments() {
    PartitionBatchReader batch_reader(disk_, partition_,
                                      [&](const InvalidByteRange& invalid_range) { report_(invalid_range.finding); });
    TransactionResolver resolver(disk_, partition_);
    result_.start = result_.end = std::max(partition_.segments[partition_.first_segment_index].base, Offset(0));
    Offset max_end_offset = partition_.segments[partition_.end_segment_index - 1].base;
    while (const auto batch = MQ_TRY(batch_reader.read_next_batch())) {
      if (result_.batches == 0 && (batch->get_base_offset() < result_.end || !partition_.segments[0].base.is_valid())) {
        result_.start = result_.end = batch->get_base_offset();
      }
      if (batch->get_base_offset() < result_.end) continue;
      max_end_offset = std::max(max_end_offset, batch->get_end_offset());
      if (batch_reader.get_segment_index() != source_segment_) MQ_TRY(finish_segment());
      source_segment_ = batch_reader.get_segment_index();
      if (const auto& legacy_header = batch_reader.get_legacy_header();
          legacy_header && legacy_header->compression != record::Compression::none) {
        const Buffer compressed_batch = MQ_TRY(record::recompress_batch(*batch, legacy_header->compression));
        MQ_TRY(salvage_batch(Batch::wrap_unchecked(compressed_batch.view()), {}));
        continue;
      }
      MQ_TRY(salvage_batch(
          *batch, batch->is_control() ? TransactionResolution{} : MQ_TRY(resolver.resolve_transaction(*batch))));
    }
    const bool includes_last_segment = partition_.end_segment_index == partition_.segments.size();
    if (partition_.recovery_point && includes_last_segment)
      max_end_offset = std::max(max_end_offset, partition_.recovery_point->end);
    MQ_TRY(reserve_offsets_below(max_end_offset));
    if (result_.batches == 0 && !writer_) writer_.emplace(directory_, result_.end, "", index_interval);
    MQ_TRY(finish_segment());
    MQ_TRY(write_metadata());
    return result_;
  }

 private:
  static constexpr std::uint64_t index_interval = 4096;
  static constexpr std::uint64_t max_segment_size = std::numeric_limits<std::int32_t>::max();

  // The leader epoch field of `batch` is not covered by its CRC, so leader-epoch-checkpoint takes precedence.
  [[nodiscard]] LeaderEpoch resolve_leader_epoch(Batch batch) const {
    const LeaderEpoch checkpointed_epoch = batch.get_base_offset() < partition_.indexed_end
                                               ? checkpointed_epochs_.get_epoch_at(batch.get_base_offset())
                                               : LeaderEpoch();
    return std::max(checkpointed_epoch.is_valid() ? checkpointed_epoch : batch.get_leader_epoch(),
                    epochs_.get_epoch_at(batch.get_base_offset()));
  }

  // A batch whose marker is lost would otherwise get the result of its producer's next transaction.
  Result<> salvage_batch(Batch batch, TransactionResolution resolution) {
    if (resolution.is_marker_lost && resolution.transaction_result == TransactionResult::aborted) return {};
    if (const LeaderEpoch epoch = resolve_leader_epoch(batch);
        resolution.is_marker_lost || epoch != batch.get_leader_epoch()) {
      rewritten_batch_.clear();
      rewritten_batch_.append(batch.get_bytes());
      record::set_position(rewritten_batch_.span(), batch.get_base_offset(), epoch);
      record::set_producer_state(rewritten_batch_.span(),
                                 {batch.get_producer_id(), batch.get_producer_epoch(), batch.get_base_sequence(),
                                  batch.is_transactional() && !resolution.is_marker_lost});
      batch = Batch::wrap_unchecked(rewritten_batch_.view());
    }
    ++result_.batches;
    if (!batch.is_control()) result_.records += batch.get_record_count();
    return write_batch(batch);
  }

  Result<> write_batch(Batch batch) {
    if (writer_ && batch.get_last_offset() - segment_base_offset_ > storage::max_relative_offset)
      MQ_TRY(finish_segment());
    // Up-conversion can make a segment larger than an index entry can address.
    if (segment_size_ + batch.size() > max_segment_size) MQ_TRY(finish_segment());
    segment_size_ += batch.size();
    if (batch.get_last_offset() - result_.end > storage::max_relative_offset) {
      return make_error(ErrorCode::corrupt_data, "cannot salvage {}: no segment can reach from offset {} to {}",
                        quote(partition_.directory), result_.end, batch.get_last_offset());
    }
    if (!writer_) writer_.emplace(directory_, segment_base_offset_ = result_.end, "", index_interval);
    epochs_.assign_epoch(batch.get_leader_epoch(), batch.get_base_offset());
    if (const auto aborted_transaction = producers_.apply_batch(batch, 0)) writer_->add_abort(*aborted_transaction);
    producers_.unreplicated_transactions.clear();
    result_.end = batch.get_end_offset();
    return writer_->add_batch(batch);
  }

  // Writes an empty batch, as compaction does, so that lost offsets below `end_offset` are not assigned to new records.
  Result<> reserve_offsets_below(Offset end_offset) {
    if (end_offset <= result_.end) return {};
    record::BatchBuilder builder;
    builder.append_record(std::nullopt, std::nullopt, -1);
    Buffer empty_batch = builder.finish_batch();
    record::set_position(empty_batch.span(), end_offset - 1, epochs_.get_epoch_at(end_offset));
    builder.begin_rewrite(Batch::wrap_unchecked(empty_batch.view()), std::nullopt);
    return write_batch(builder.finish_rewrite());
  }

  // Preserves the modification time of the segment, because retention depends on it.
  Result<> finish_segment() {
    if (!writer_) return {};
    const auto source_file = MQ_TRY(disk_.open(partition_.segments[source_segment_].log, env::OpenMode::read));
    MQ_TRY(writer_->finish_segment(MQ_TRY(source_file->get_modified_time()), false));
    writer_.reset();
    segment_size_ = 0;
    return {};
  }

  Result<> write_metadata() {
    for (const storage::ProducerSummary& producer : producers_.get_summaries()) {
      if (!producer.transaction_start.is_valid()) continue;
      report_({Severity::note, directory_.path, 0,
               fmt::format("the transaction that producer {} began at offset {} has no marker, and blocks  "
                           "read_committed consumers until it gets one",
                           producer.id, producer.transaction_start)});
    }
    // The broker may have checkpointed a high watermark beyond the salvaged data, and must not treat the copy as
    // corrupt.
    const storage::PersistentLogState log_state{
        .start = std::clamp(partition_.log_start, result_.start, result_.end),
        .purged_offset = partition_.log_state.purged_offset,
        .invalidated_high_watermark = result_.end + storage::max_relative_offset};
    MQ_TRY(disk_.replace_file(directory_.get_file_path(storage::PersistentLogState::file), encode_state(log_state)));
    MQ_TRY(disk_.replace_file(directory_.get_file_path(storage::epochs_file), encode_epochs(epochs_.get_entries())));
    std::string metadata;
    if (partition_.has_file(storage::metadata_file))
      metadata = MQ_TRY(disk_.read_file(partition_.get_file_path(storage::metadata_file)));
    if (storage::parse_partition_metadata(metadata).value_or(Uuid{}).is_valid()) {
      MQ_TRY(disk_.replace_file(directory_.get_file_path(storage::metadata_file), metadata));
    } else {
      report_({Severity::note, directory_.get_file_path(storage::metadata_file), 0,
               "the topic id is unknown, and a broker needs it: copy this file from another partition of the topic"});
    }
    return disk_.sync_directory(env::get_parent_path(directory_.path));
  }

  env::Disk& disk_;
  const Partition& partition_;
  const FindingCallback& report_;
  storage::LogDirectory directory_;
  std::optional<storage::SegmentWriter> writer_;
  Offset segment_base_offset_;
  std::uint64_t segment_size_ = 0;
  std::size_t source_segment_ = partition_.first_segment_index;
  storage::ProducerStateManager producers_;
  storage::LeaderEpochCache checkpointed_epochs_{partition_.read_leader_epochs(disk_)};
  storage::LeaderEpochCache epochs_;
  Buffer rewritten_batch_;
  SalvageResult result_;
};

}  // namespace

Result<SalvageResult> salvage_partition(env::Disk& disk, const Partition& partition, const env::Path& output_directory,
                                        const FindingCallback& report) {
  if (partition.is_metadata_snapshot) {
    return make_error(ErrorCode::bad_input, "cannot salvage {}: it is a metadata snapshot, not a partition",
                      quote(partition.segments[0].log));
  }
  if (partition.first_segment_index == partition.end_segment_index)
    return make_error(ErrorCode::not_found, "{} has no segment", quote(partition.directory));
  MQ_TRY(disk.make_directory(output_directory));
  if (!MQ_TRY(disk.list_directory(output_directory)).empty()) {
    return make_error(ErrorCode::bad_input, "{} is not empty; salvage into a new directory", quote(output_directory));
  }
  return PartitionSalvager(disk, partition, output_directory, report).salvage_segments();
}

}  // namespace mq::inspect
