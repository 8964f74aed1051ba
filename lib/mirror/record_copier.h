#pragma once
#include <functional>

#include "async/scope.h"
#include "mirror/destination.h"

namespace mq::mirror {

// Moves chunks from a source to a destination. It reads the next chunks while earlier ones are being written.
class RecordCopier {
 public:
  // `on_written` is called with each chunk, without its batches, and with their size once they are committed.
  using OnWritten = std::function<void(const Chunk& chunk, std::size_t byte_count)>;

  // The next read starts while the pending writes have less than `max_pending_bytes`, so a larger batch is alone in
  // memory.
  RecordCopier(env::Loop& loop, Source& source, Destination& destination, std::size_t max_pending_bytes,
               OnWritten on_written)
      : source_(source),
        destination_(destination),
        max_pending_bytes_(max_pending_bytes),
        on_written_(std::move(on_written)),
        scope_(loop) {}

  // Advances `positions` at least to the stable ends of `ranges`, unless `should_stop` returns true first. No write is
  // pending afterwards. After an error, `positions` may be ahead of the destination.
  Task<Result<>> copy_records(EpochOffsets& positions, const LogRanges& ranges, std::function<bool()> should_stop);

 private:
  Task<Result<>> read_and_write(EpochOffsets& positions, const LogRanges& ranges,
                                const std::function<bool()>& should_stop);
  Task<> start_write(Chunks chunks);
  Task<> write_chunks(Chunks chunks);

  Source& source_;
  Destination& destination_;
  std::size_t max_pending_bytes_;
  OnWritten on_written_;
  async::Scope scope_;
  async::Event write_completed_{scope_.get_loop()};
  std::size_t pending_write_count_ = 0;
  std::size_t pending_byte_count_ = 0;
  Result<> write_result_;
  Offsets written_log_starts_;
};

}  // namespace mq::mirror
