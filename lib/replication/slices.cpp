#include "replication/slices.h"

namespace mq::replication {

Result<> prepare_records(codec::Records& records) {
  constexpr std::size_t min_sendfile_bytes = 24 * 1024;
  const auto* slice = std::get_if<env::FileSlice>(&records.source);
  if (!slice || slice->size == 0) return {};
  if (slice->size < min_sendfile_bytes) {
    Buffer bytes;
    bytes.resize(slice->size);
    if (MQ_TRY(slice->file->read(slice->position, bytes.span())) < slice->size) {
      return make_error(ErrorCode::io_error, "cannot read {} bytes from position {}: the segment was truncated",
                        slice->size, slice->position);
    }
    records.source = SharedBytes::from_buffer(std::move(bytes));
  }
  return {};
}

}  // namespace mq::replication
