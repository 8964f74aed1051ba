#include "mirror/chunk_builder.h"

#include "record/builder.h"

namespace mq::mirror {

ChunkBuilder::ChunkBuilder(TopicPartition partition, Offset start, Offset log_start, std::size_t capacity)
    : chunk_{.partition = std::move(partition),
             .start = start,
             .end = std::max(start, log_start),
             .log_start = std::max(log_start, Offset(0))},
      bytes_(capacity) {}

Result<> ChunkBuilder::add_batch(record::Batch batch) {
  if (batch.get_end_offset() <= chunk_.end) return {};
  if (batch.get_base_offset() >= chunk_.end) {
    copy_batch(batch);
    return {};
  }
  std::string header(batch.get_bytes().substr(0, record::batch_header_size));
  record::set_position(header, chunk_.end, batch.get_leader_epoch());
  store_big_endian(header.data() + record::field::last_offset_delta,
                   static_cast<std::int32_t>(batch.get_last_offset() - chunk_.end));
  record::BatchBuilder builder;
  builder.begin_rewrite(record::Batch::wrap_unchecked(header), batch.get_delete_horizon());
  Buffer scratch;
  MQ_TRY(record::for_each_record(batch, scratch, [&](const record::Record& record) {
    if (record.offset >= chunk_.end) builder.append_retained(record);
  }));
  copy_batch(builder.finish_rewrite());
  return {};
}

void ChunkBuilder::copy_batch(record::Batch batch) {
  chunk_.end = batch.get_end_offset();
  if (batch.get_record_count() == 0) return;
  chunk_.record_count += batch.get_record_count();
  bytes_.append(batch.get_bytes());
  // The destination could assign the same producer id to one of its own producers.
  if (batch.get_producer_id().is_valid() || batch.is_transactional())
    record::set_producer_state(bytes_.span().last(batch.size()), {});
}

Chunk ChunkBuilder::finish_chunk(LeaderEpoch epoch) && {
  chunk_.epoch = epoch;
  // A read of many short chunks would otherwise hold many times their size.
  chunk_.batches = bytes_.size() < bytes_.capacity() / 2 ? SharedBytes::copy_from(bytes_.view())
                                                         : SharedBytes::from_buffer(std::move(bytes_));
  return std::move(chunk_);
}

}  // namespace mq::mirror
