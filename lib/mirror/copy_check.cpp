#include "mirror/copy_check.h"

#include <ranges>

#include "client/errors.h"
#include "mirror/record_search.h"

namespace mq::mirror {
namespace {

// Leader epochs do not reveal a source that was restored from an old copy, which reuses them. The last records do.
// There are several offsets, because the last ones may be transaction markers.
constexpr std::int64_t compared_offset_count = 8;

// What one side has in the last offsets before a position.
struct Tail {
  OffsetRange range;                                        // The part of the requested range that could be read.
  std::vector<OffsetRange> record_ranges;                   // Ascending. The offsets between them are gaps.
  std::vector<std::pair<Offset, std::uint32_t>> checksums;  // Of the records in the last compared_offset_count offsets.
  std::int64_t undecided_distance = 0;

  void add_record(const record::Record& record, Offset position) {
    if (record.offset >= position) return;
    if (record_ranges.empty() || record_ranges.back().end != record.offset) record_ranges.push_back({record.offset});
    record_ranges.back().end = record.offset + 1;
    if (position - record.offset > compared_offset_count) return;
    checksums.emplace_back(record.offset, compute_record_checksum(record));
  }
};
using Tails = std::map<TopicPartition, Tail>;

Task<Result<Tails>> read_tails(Source& source, std::map<TopicPartition, OffsetRange> ranges) {
  constexpr ReadLimits limits{.total_bytes = 4 << 20, .partition_bytes = 16 << 10};
  Tails tails;
  EpochOffsets offsets;
  for (const auto& [partition, range] : ranges) {
    tails[partition].range = {range.start, range.start};
    offsets[partition] = {range.start};
  }
  Buffer scratch;
  while (!offsets.empty()) {
    MQ_AWAIT(chunks, source.read_chunks(offsets, limits));
    if (chunks->empty()) break;
    for (const Chunk& chunk : *chunks) {
      const Offset position = ranges.at(chunk.partition).end;
      Tail& tail = tails.at(chunk.partition);
      tail.range = {std::max(tail.range.start, chunk.log_start), chunk.end};
      tail.undecided_distance = std::max(tail.undecided_distance, chunk.undecided_distance);
      offsets[chunk.partition] = {chunk.end};
      if (chunk.end >= position) offsets.erase(chunk.partition);
      for (record::BatchReader reader(chunk.batches.view()); const auto batch = reader.read_next_batch();) {
        const Result<> result = record::for_each_record(
            *batch, scratch, [&](const record::Record& record) { tail.add_record(record, position); });
        if (!result) co_return client::make_action_error("read " + chunk.partition.to_string(), result.error());
      }
    }
  }
  co_return tails;
}

// Returns the first offset from `min_offset` on that has a record in `source` and is a gap in `copy`, or an invalid
// offset.
Offset find_missing_record(const Tail& source, const Tail& copy, Offset min_offset) {
  for (const OffsetRange& range : source.record_ranges) {
    Offset offset = std::max({range.start, copy.range.start, min_offset});
    const auto copied_range = std::ranges::upper_bound(copy.record_ranges, offset, {}, &OffsetRange::end);
    if (copied_range != copy.record_ranges.end() && copied_range->start <= offset) offset = copied_range->end;
    if (offset < std::min(range.end, copy.range.end)) return offset;
  }
  return {};
}

// Returns whether `source` has records in the undecided offsets of `position` that a renumbered copy lacks.
bool has_late_commit(const Tail& source, const Position& position) {
  if (!position.undecided_record_count) return false;
  const Offset undecided_offset = position.source.offset - position.undecided_distance;
  std::int64_t record_count = 0;
  for (const auto [start, end] : source.record_ranges) {
    // Unlike the count, this holds after a compaction too.
    if (start <= undecided_offset && undecided_offset < end) return true;
    if (start > undecided_offset) record_count += end - start;
  }
  return record_count > *position.undecided_record_count;
}

// Each side is compacted at its own time, so if `is_compacted`, a record that only one of them has proves nothing.
Result<> compare_tails(const TopicPartition& partition, const Position& position, const Tail& source, const Tail& copy,
                       bool is_compacted) {
  const auto make_record_error = [&](Offset offset) {
    return make_truncation_error(partition, position.source.offset,
                                 fmt::format("its record at offset {} differs from the copy", offset));
  };
  if (has_late_commit(source, position)) {
    return make_error(ErrorCode::diverged,
                      "{} has records from offset {} on in the source whose transaction was open when they were to be "
                      "copied, so the destination lacks them; {}",
                      partition.to_string(), position.source.offset - position.undecided_distance, new_copy_advice);
  }
  // In a renumbered copy, only the source offset of the last record is known.
  if (position.source.offset != position.destination_end) {
    if (source.checksums.empty() || copy.checksums.empty() || source.range.end < position.source.offset) return {};
    const auto [offset, checksum] = source.checksums.back();
    const auto [copied_offset, copied_checksum] = copy.checksums.back();
    const bool is_same_record =
        copied_offset + 1 == position.destination_end && (!is_compacted || offset + 1 == position.source.offset);
    return is_same_record && checksum != copied_checksum ? make_record_error(offset) : Result<>();
  }
  for (const auto& [offset, checksum] : source.checksums) {
    const auto entry = std::ranges::find(copy.checksums, offset, [](const auto& pair) { return pair.first; });
    if (entry != copy.checksums.end() && entry->second != checksum) return make_record_error(offset);
  }
  Offset min_offset = position.source.offset - position.undecided_distance;
  // Any other gap before a record may be from the compaction under an earlier cleanup.policy.
  if (!is_compacted)
    min_offset = std::min(min_offset, copy.record_ranges.empty() ? Offset(0) : copy.record_ranges.back().end);
  const Offset missing_offset = find_missing_record(source, copy, min_offset);
  if (!missing_offset.is_valid()) return {};
  return make_error(ErrorCode::diverged, "{} has a record at offset {} in the source, and a gap in the destination; {}",
                    partition.to_string(), missing_offset, new_copy_advice);
}

}  // namespace

Task<Result<>> check_copied_records(Source& source, Source& contents, std::vector<TopicPlan>& plans) {
  EpochOffsets positions;
  std::map<TopicPartition, OffsetRange> source_ranges;
  std::map<TopicPartition, OffsetRange> destination_ranges;
  for (const TopicPlan& plan : plans) {
    for (const TopicPartition& partition : plan.topic.list_partitions()) {
      const Position& position = plan.positions[partition.partition];
      const Offset offset = position.source.offset;
      const LogRange& range = plan.ranges[partition.partition];
      if (offset > range.end)
        co_return make_truncation_error(partition, offset, fmt::format("its log ends at offset {}", range.end));
      if (position.destination_end == Offset(0) || offset <= range.start) continue;
      if (position.undecided_distance > 0 && range.stable_end < offset) {
        co_return make_error(ErrorCode::offset_not_available,
                             "{} has an open transaction at offset {} in the source, which the destination lacks",
                             partition.to_string(), range.stable_end);
      }
      const std::int64_t count = std::max(compared_offset_count, position.undecided_distance);
      positions[partition] = position.source;
      source_ranges[partition] = {std::max(offset - count, range.start), offset};
      destination_ranges[partition] = {std::max(position.destination_end - count, Offset(0)), position.destination_end};
    }
  }
  MQ_AWAIT(truncations, source.find_truncations(positions));
  if (auto check_result = check_no_truncations(*truncations, positions); !check_result) co_return check_result;
  MQ_AWAIT(source_tails, read_tails(source, std::move(source_ranges)));
  MQ_AWAIT(destination_tails, read_tails(contents, std::move(destination_ranges)));
  for (TopicPlan& plan : plans) {
    const auto policy = plan.configs.find("cleanup.policy");
    const bool is_compacted = policy != plan.configs.end() && policy->second.contains("compact");
    for (const TopicPartition& partition : plan.topic.list_partitions()) {
      Position& position = plan.positions[partition.partition];
      const Tail& tail = (*source_tails)[partition];
      if (auto result = compare_tails(partition, position, tail, (*destination_tails)[partition], is_compacted);
          !result)
        co_return result;
      // A source that throttles reads may have returned only a part.
      const bool is_complete =
          tail.range.end >= position.source.offset || position.source.offset <= plan.ranges[partition.partition].start;
      if (is_complete) position.undecided_distance = tail.undecided_distance;
    }
  }
  co_return Result<>();
}

}  // namespace mq::mirror
