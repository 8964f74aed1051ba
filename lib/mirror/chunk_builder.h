#pragma once
#include "mirror/source.h"
#include "record/batch.h"

namespace mq::mirror {

// Collects the batches that a source reads from one partition, in offset order.
class ChunkBuilder {
 public:
  ChunkBuilder(TopicPartition partition, Offset start, Offset log_start, std::size_t capacity);

  // Copies a committed data `batch` whose CRC is valid. It is decompressed only if it starts below the chunk's end.
  [[nodiscard]] Result<> add_batch(record::Batch batch);
  // Extends the chunk up to `end` without records.
  void skip_to(Offset end) { chunk_.end = std::max(chunk_.end, end); }

  [[nodiscard]] Offset get_end() const { return chunk_.end; }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] Chunk finish_chunk(LeaderEpoch epoch) &&;

 private:
  void copy_batch(record::Batch batch);

  Chunk chunk_;
  Buffer bytes_;
};

}  // namespace mq::mirror
