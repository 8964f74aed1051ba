// Fuzzes the replay of a write-ahead log. Each part of an input holds the entries of a block. A replay must leave the
// log empty, or fail as corrupt.
#include "fuzz/batches.h"
#include "fuzz/target.h"
#include "inspect/unreplayed_records.h"
#include "sim/disk.h"
#include "storage/write_ahead_replay.h"

namespace mq::fuzz {

std::vector<std::string> get_seeds() {
  using storage::AppendEntry;
  using storage::WriteAheadEntry;
  const std::string batch = make_sample_batch(record::Compression::none);
  const Offset end_offset = record::Batch::wrap_unchecked(batch).get_end_offset();
  const auto encode_entry = [](const WriteAheadEntry& entry) { return codec::encode_message(entry); };
  const std::string first_append =
      encode_entry(AppendEntry{"t-0", {1, 2}, {Offset(0), 0}, Offset(0), {}, LeaderEpoch(), 1000, {batch}});
  const std::string next_append = encode_entry(
      AppendEntry{"t-0", {1, 2}, {Offset(0), batch.size()}, end_offset, {Offset(0), 0}, LeaderEpoch(), 1000, {batch}});
  const std::string rolled_append = encode_entry(
      AppendEntry{"t-0", {1, 2}, {end_offset, 0}, end_offset, {Offset(0), 0}, LeaderEpoch(), 1000, {batch}});
  const std::string discard = encode_entry(storage::DiscardEntry{"t-0", end_offset});
  return {join_parts({first_append, next_append}), join_parts({first_append + rolled_append, discard}),
          join_parts({next_append})};
}

void run_target(std::string_view input) {
  constexpr storage::WriteAheadFileId file_id = 1;
  sim::ManualClock clock;
  sim::Disk disk(clock);
  const env::Path directory = storage::get_write_ahead_directory("/data");
  require_value(disk.make_directory(directory));
  std::string file_bytes;
  for (std::uint64_t sequence = 0; const std::string& part : split_parts(input)) {
    Buffer block;
    block.resize(storage::BlockHeader::size);
    block.append(part);
    storage::finish_block(block, {file_id, sequence == 0 ? 0 : file_id, sequence + 1});
    // Some inputs overwrite a block's header.
    if (part.size() % 8 == 0) part.copy(block.data(), std::min(part.size() / 8 % 64, storage::BlockHeader::size));
    file_bytes += block.view();
    ++sequence;
  }
  require_value(disk.replace_file(directory + '/' + storage::format_write_ahead_file_name(file_id), file_bytes));

  std::ignore = inspect::find_unreplayed_records(disk, "/data");
  const auto result = storage::replay_write_ahead_log(disk, clock, "/data");
  MQ_CHECK(result || result.error().code == ErrorCode::corrupt_data);
  if (result) MQ_CHECK(require_value(storage::read_write_ahead_log(disk, directory)).paths.empty());
}

}  // namespace mq::fuzz
