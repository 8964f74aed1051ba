#include "inspect/kafka_swaps.h"

#include "storage/scanner.h"

namespace mq::inspect {
namespace {

using storage::SegmentFileName;

Result<Offset> read_end_offset(env::Disk& disk, const SegmentFiles& segment) {
  const auto file = MQ_TRY(disk.open(segment.log, env::OpenMode::read));
  storage::SegmentScanner scanner(*file, 0, MQ_TRY(file->size()), storage::SegmentScanner::header_read_size);
  scanner.expect_offsets(segment.base, segment.base + storage::max_relative_offset + 1);
  do {
    while (MQ_TRY(scanner.read_header())) {
    }
  } while (MQ_TRY(scanner.skip_corrupt_bytes()));
  return scanner.get_next_offset();
}

}  // namespace

Result<> apply_kafka_swaps(env::Disk& disk, Partition& partition) {
  // The files are renamed in descending order of offset, so a `.cleaned` file invalidates the swaps from its offset on.
  Offset min_cleaned_offset(std::numeric_limits<std::int64_t>::max());
  std::vector<SegmentFileName> swaps;
  for (const std::string& file_name : partition.file_names) {
    const auto name = SegmentFileName::parse(file_name);
    if (name && name->suffix.ends_with(storage::suffix::cleaned))
      min_cleaned_offset = std::min(min_cleaned_offset, name->base);
    if (name && name->suffix.ends_with(swap_suffix)) swaps.push_back(*name);
  }
  std::erase_if(swaps, [&](const SegmentFileName& name) { return name.base >= min_cleaned_offset; });

  std::vector<SegmentFiles> swapped_segments;
  Offset swapped_end_offset;
  for (const SegmentFileName& name : swaps) {
    if (get_file_kind(name.suffix) != storage::suffix::log) continue;
    swapped_segments.push_back({name.base, partition.get_file_path(name.to_string()),
                                partition.get_file_path(SegmentFileName{name.base}.to_string())});
    const auto end_offset = read_end_offset(disk, swapped_segments.back());
    // A running broker has finished the swap since the directory was listed.
    if (get_error_code(end_offset) == ErrorCode::not_found)
      swapped_segments.back().log = swapped_segments.back().get_path_with_suffix(storage::suffix::log);
    swapped_end_offset =
        std::max(swapped_end_offset, MQ_TRY(end_offset ? end_offset : read_end_offset(disk, swapped_segments.back())));
  }
  std::erase_if(partition.segments, [&](const SegmentFiles& segment) {
    const bool is_in_range =
        !swapped_segments.empty() && segment.base >= swapped_segments.front().base && segment.base < swapped_end_offset;
    return is_in_range || std::ranges::contains(swapped_segments, segment.base, &SegmentFiles::base);
  });
  partition.segments.append_range(swapped_segments);
  std::ranges::sort(partition.segments, {}, &SegmentFiles::base);

  for (const SegmentFileName& name : swaps) {
    const auto segment = std::ranges::find(partition.segments, name.base, &SegmentFiles::base);
    if (segment != partition.segments.end()) segment->swapped_suffixes.push_back(get_file_kind(name.suffix));
  }
  return {};
}

}  // namespace mq::inspect
