#include "storage/write_ahead_format.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "storage/scanner.h"

namespace mq::storage {
namespace {

namespace block_field {
constexpr std::size_t crc = 0;
constexpr std::size_t entries_size = 4;
constexpr std::size_t file_id = 8;
constexpr std::size_t previous_file_id = 16;
constexpr std::size_t sequence = 24;
}  // namespace block_field

struct Block {
  BlockHeader header;
  std::uint64_t position = 0;
  std::uint64_t end_position = 0;
  std::string entries;
};

std::uint64_t get_padded_size(std::size_t entries_size) {
  return (BlockHeader::size + entries_size + write_ahead_alignment - 1) / write_ahead_alignment * write_ahead_alignment;
}

// A name that could escape the data directory is never written.
bool is_directory_name(std::string_view name) {
  return name.contains('-') && !name.contains('/') && !name.contains('\0');
}

// Returns `entries` without the appends that `filter` rejects. Malformed entries remain, for apply_entries() to report.
std::string select_entries(std::string_view entries, const AppendFilter& filter) {
  if (!filter) return std::string(entries);
  std::string selected_entries;
  for (codec::Reader reader(entries, {}); !entries.empty(); entries = reader.get_remaining()) {
    const auto entry = reader.read<WriteAheadEntry>();
    if (!entry) return selected_entries.append(entries);
    const auto* append = std::get_if<AppendEntry>(&*entry);
    if (!append || !is_directory_name(append->partition) || filter(*append))
      selected_entries += entries.substr(0, entries.size() - reader.get_remaining().size());
  }
  return selected_entries;
}

// Adds every valid block of `file` to `blocks`, including those that follow an invalid block.
Result<> collect_blocks(env::File& file, const env::Path& path, WriteAheadFileId file_id, const AppendFilter& filter,
                        std::vector<Block>& blocks) {
  std::optional<std::uint64_t> invalid_position;
  const std::uint64_t file_size = MQ_TRY(file.size());
  SegmentScanner reader(file, 0, file_size, SegmentScanner::sequential_read_size);
  for (std::uint64_t position = 0; position + BlockHeader::size <= file_size;) {
    const std::string_view header_bytes = MQ_TRY(reader.read_bytes_at(position, BlockHeader::size));
    if (header_bytes.size() < BlockHeader::size) break;
    const char* const fields = header_bytes.data();
    const BlockHeader header{load_big_endian<WriteAheadFileId>(fields + block_field::file_id),
                             load_big_endian<WriteAheadFileId>(fields + block_field::previous_file_id),
                             load_big_endian<std::uint64_t>(fields + block_field::sequence)};
    const auto crc = load_big_endian<std::uint32_t>(fields + block_field::crc);
    const std::size_t block_size =
        BlockHeader::size + load_big_endian<std::uint32_t>(fields + block_field::entries_size);
    const std::string_view bytes = header.file_id == file_id && block_size <= file_size - position
                                       ? MQ_TRY(reader.read_bytes_at(position, block_size))
                                       : std::string_view();
    if (bytes.size() == block_size && record::crc32c(bytes.substr(block_field::entries_size)) == crc) {
      const std::uint64_t end_position = position + get_padded_size(block_size - BlockHeader::size);
      blocks.push_back({header, position, end_position, select_entries(bytes.substr(BlockHeader::size), filter)});
      position = end_position;
      continue;
    }
    if (header.file_id == file_id) {
      // Only the last block can be torn.
      if (invalid_position) {
        return make_error(ErrorCode::corrupt_data, "{} is corrupt at byte {}: the block at byte {} is also invalid",
                          quote(path), *invalid_position, position);
      }
      invalid_position = position;
    }
    position += write_ahead_alignment;
  }
  return {};
}

// A block is written only after the previous block has been synced, so a valid block proves that its predecessor was
// valid, unless the predecessor's file has been recycled.
Result<> check_is_contiguous(const std::vector<Block>& blocks, const std::set<WriteAheadFileId>& file_ids,
                             const env::Path& directory) {
  const Block* previous_block = nullptr;
  for (const Block& block : blocks) {
    const WriteAheadFileId file_id = block.header.previous_file_id;
    if (previous_block ? previous_block->header.sequence + 1 != block.header.sequence : file_ids.contains(file_id)) {
      const bool is_same_file = previous_block && previous_block->header.file_id == file_id;
      const env::Path path = directory + '/' + format_write_ahead_file_name(file_id);
      if (!file_ids.contains(file_id)) return make_error(ErrorCode::corrupt_data, "{} is missing", quote(path));
      return make_error(ErrorCode::corrupt_data,
                        "{} is corrupt at byte {}: block {} is valid, but an earlier one is not", quote(path),
                        is_same_file ? previous_block->end_position : 0, block.header.sequence);
    }
    previous_block = &block;
  }
  return {};
}

void add_append(std::vector<AppendEntry>& appends, AppendEntry entry) {
  if (appends.empty() ||
      entry.location != BatchLocation{appends.back().location.segment,
                                      appends.back().location.position + appends.back().batches.bytes.size()}) {
    return appends.push_back(std::move(entry));
  }
  appends.back().batches.bytes += entry.batches.bytes;
  appends.back().append_time = entry.append_time;
}

Result<> apply_entries(std::string_view entries, std::map<std::string, std::vector<AppendEntry>>& appends) {
  for (codec::Reader reader(entries, {}); !reader.get_remaining().empty();) {
    WriteAheadEntry entry = MQ_TRY(reader.read<WriteAheadEntry>());
    const std::string& partition = std::visit([](auto& fields) -> std::string& { return fields.partition; }, entry);
    if (!is_directory_name(partition))
      return make_error(ErrorCode::corrupt_data, "{} is not a partition name", quote(partition));
    std::vector<AppendEntry>& partition_appends = appends[partition];
    if (const auto* discard = std::get_if<DiscardEntry>(&entry)) {
      std::erase_if(partition_appends,
                    [&](const AppendEntry& append) { return append.location.segment < discard->end_offset; });
    } else {
      add_append(partition_appends, std::get<AppendEntry>(std::move(entry)));
    }
  }
  return {};
}

}  // namespace

std::string format_write_ahead_file_name(WriteAheadFileId id) { return fmt::format("{:016x}.wal", id); }

std::optional<WriteAheadFileId> parse_write_ahead_file_name(std::string_view name) {
  WriteAheadFileId id = 0;
  std::from_chars(name.begin(), name.end(), id, 16);
  return name == format_write_ahead_file_name(id) ? std::optional(id) : std::nullopt;
}

void finish_block(Buffer& block, const BlockHeader& header) {
  const std::size_t entries_size = block.size() - BlockHeader::size;
  store_big_endian<std::uint32_t>(block.data() + block_field::entries_size, entries_size);
  store_big_endian(block.data() + block_field::file_id, header.file_id);
  store_big_endian(block.data() + block_field::previous_file_id, header.previous_file_id);
  store_big_endian(block.data() + block_field::sequence, header.sequence);
  store_big_endian(block.data() + block_field::crc, record::crc32c(block.view().substr(block_field::entries_size)));
  const std::size_t padding_size = get_padded_size(entries_size) - block.size();
  std::fill_n(block.prepare_write(padding_size), padding_size, '\0');
  block.commit_write(padding_size);
}

Result<WriteAheadContents> read_write_ahead_log(env::Disk& disk, const env::Path& directory,
                                                const AppendFilter& filter) {
  const auto get_path = [&](WriteAheadFileId id) { return directory + '/' + format_write_ahead_file_name(id); };
  std::set<WriteAheadFileId> file_ids;
  std::vector<Block> blocks;
  for (const env::DirectoryEntry& entry : MQ_TRY(disk.list_directory(directory))) {
    const auto file_id = parse_write_ahead_file_name(entry.name);
    if (!file_id) continue;
    file_ids.insert(*file_id);
    const env::Path path = get_path(*file_id);
    MQ_TRY(collect_blocks(*MQ_TRY(disk.open(path, env::OpenMode::read)), path, *file_id, filter, blocks));
  }
  std::ranges::sort(blocks, {}, [](const Block& block) { return block.header.sequence; });
  MQ_TRY(check_is_contiguous(blocks, file_ids, directory));

  WriteAheadContents contents;
  for (Block& block : blocks) {
    const env::Path path = get_path(block.header.file_id);
    if (const auto result = apply_entries(std::exchange(block.entries, {}), contents.appends); !result) {
      return make_error(ErrorCode::corrupt_data, "{} is corrupt at byte {}: {}", quote(path), block.position,
                        result.error().message);
    }
    if (file_ids.erase(block.header.file_id) > 0) contents.paths.push_back(path);
  }
  for (const WriteAheadFileId file_id : file_ids) contents.spare_paths.push_back(get_path(file_id));
  std::erase_if(contents.appends, [](const auto& entry) { return entry.second.empty(); });
  return contents;
}

}  // namespace mq::storage
