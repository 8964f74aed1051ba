#include "quorum/raft_log.h"

#include "base/bytes.h"
#include "base/text.h"
#include "codec/codec.h"
#include "record/batch.h"

namespace mq::quorum {
namespace {

constexpr std::int16_t format_version = 1;
// Preallocated after the last block, so that a topic can still be deleted on a full disk.
constexpr std::uint64_t reserve_bytes = 1 << 20;
// The part of the reserve that only elections may use.
constexpr std::uint64_t election_bytes = 64 << 10;

// A block consists of the file's magic number (8 bytes), a checksum of the rest of the block (4 bytes), the size of the
// body (4 bytes) and the body.
constexpr std::size_t checksum_position = 8;
constexpr std::size_t size_position = 12;
constexpr std::size_t body_position = 16;

std::string encode_block(std::uint64_t magic, std::string body) {
  body.insert(0, body_position, '\0');
  store_big_endian(body.data(), magic);
  store_big_endian<std::uint32_t>(body.data() + size_position, body.size() - body_position);
  store_big_endian(body.data() + checksum_position, record::crc32c(std::string_view(body).substr(size_position)));
  return body;
}

// Returns the body of the block at the start of `bytes`, if that block is valid.
std::optional<std::string_view> parse_block(std::string_view bytes, std::string_view magic) {
  if (bytes.size() < body_position || !bytes.starts_with(magic)) return std::nullopt;
  const std::size_t size = load_big_endian<std::uint32_t>(bytes.data() + size_position);
  if (size > bytes.size() - body_position) return std::nullopt;
  const std::string_view checksummed_bytes = bytes.substr(size_position, body_position - size_position + size);
  if (record::crc32c(checksummed_bytes) != load_big_endian<std::uint32_t>(bytes.data() + checksum_position))
    return std::nullopt;
  return bytes.substr(body_position, size);
}

bool has_valid_block_after(std::string_view bytes, std::string_view magic) {
  for (auto position = bytes.find(magic, 1); position != std::string_view::npos;
       position = bytes.find(magic, position + 1)) {
    if (parse_block(bytes.substr(position), magic)) return true;
  }
  return false;
}

}  // namespace

struct RaftLog::Header {
  std::int16_t version = format_version;
  Uuid cluster;
  ServerId self = 0;
  Snapshot snapshot;
  void visit_fields(auto& f) { f(version)(cluster)(self)(snapshot); }
};

// A change that updates only `commit_index` is a trailer. A trailer is written after each sync and overwritten by the
// next change, and proves that an invalid block before it is corrupt, not torn.
struct RaftLog::Change {
  Vote vote;
  Index commit_index = 0;
  Index first_index = 0;
  std::vector<Entry> entries;
  void visit_fields(auto& f) { f(vote)(commit_index)(first_index)(entries); }
};

RaftLog::RaftLog(env::Disk& disk, env::Clock& clock, env::Path directory)
    : disk_(disk), clock_(clock), directory_(std::move(directory)) {}

Result<std::uint64_t> RaftLog::parse_log(std::string_view bytes) {
  const std::string_view magic = bytes.substr(0, checksum_position);
  const auto make_corruption_error = [&] {
    return make_error(ErrorCode::corrupt_data,
                      "the metadata log {} is corrupt at byte {}: move it away, and this node copies it from the other "
                      "brokers; if there are none, also run `mq broker --recover-quorum`",
                      quote(get_path()), end_position_);
  };

  const auto header_block = parse_block(bytes, magic);
  if (!header_block) return make_corruption_error();
  if (const auto version = codec::decode_message<std::int16_t>(*header_block); version && *version != format_version) {
    return make_error(ErrorCode::bad_input, "the metadata log {} has format {}, and this mq reads format {}",
                      quote(get_path()), *version, format_version);
  }
  auto header = codec::decode_message<Header>(*header_block);
  if (!header) return make_corruption_error();
  magic_ = load_big_endian<std::uint64_t>(magic.data());
  cluster_ = header->cluster;
  server_id_ = header->self;
  snapshot_ = std::move(header->snapshot);
  first_index_ = snapshot_.index + 1;
  end_position_ = body_position + header_block->size();

  const std::uint64_t changes_start = end_position_;
  std::uint64_t last_start = end_position_;
  while (const auto body = parse_block(bytes.substr(end_position_), magic)) {
    last_start = end_position_;
    auto change = codec::decode_message<Change>(*body);
    if (!change || change->first_index <= snapshot_.index || change->first_index > get_last_index() + 1)
      return make_corruption_error();
    apply_change(std::move(*change));
    end_position_ += body_position + body->size();
  }
  if (end_position_ == changes_start || has_valid_block_after(bytes.substr(end_position_), magic))
    return make_corruption_error();
  return last_start;
}

Result<> RaftLog::read_log() {
  const auto contents = disk_.read_file(get_path());
  if (get_error_code(contents) == ErrorCode::not_found) return {};
  MQ_TRY(parse_log(MQ_TRY(contents)));
  return {};
}

Result<> RaftLog::load_log() {
  const auto contents = disk_.read_file(get_path());
  if (get_error_code(contents) == ErrorCode::not_found) return {};
  if (!contents) return make_error(contents.error());
  const std::string_view bytes = *contents;
  const std::uint64_t last_start = MQ_TRY(parse_log(bytes));

  // A killed process may have left its last change, or the directory entry, unsynced. After a failed sync the page
  // cache still holds that change but never writes it, so it is written again.
  file_ = MQ_TRY(disk_.open(get_path(), env::OpenMode::write));
  allocated_bytes_ = bytes.size();
  MQ_TRY(file_->write(last_start, bytes.substr(last_start, end_position_ - last_start)));
  MQ_TRY(file_->sync());
  return disk_.sync_directory(directory_);
}

Result<> RaftLog::create_log(Uuid cluster, ServerId server_id, std::vector<Entry> entries) {
  cluster_ = cluster;
  server_id_ = server_id;
  Change change{
      .vote = {.term = entries.empty() ? 0 : entries.back().term}, .first_index = 1, .entries = std::move(entries)};
  MQ_TRY(disk_.make_directory(directory_));
  MQ_TRY(rewrite_file(snapshot_, change));
  apply_change(std::move(change));
  return {};
}

Result<> RaftLog::replace_server_id(ServerId server_id) {
  const ServerId previous_id = std::exchange(server_id_, server_id);
  const Result<> save_result = save_snapshot(vote_, snapshot_, entries_.size());
  if (!save_result) server_id_ = previous_id;
  return save_result;
}

Result<> RaftLog::rewrite_file(const Snapshot& snapshot, const Change& tail_change) {
  const std::uint64_t magic = clock_.generate_random() | std::uint64_t{1} << 63;
  const std::string bytes =
      encode_block(magic,
                   codec::encode_message(Header{.cluster = cluster_, .self = server_id_, .snapshot = snapshot})) +
      encode_block(magic, codec::encode_message(tail_change));
  const env::Path temporary_path = get_path() + ".tmp";
  auto file = [&]() -> Result<std::shared_ptr<env::File>> {
    auto temporary_file = MQ_TRY(disk_.open(temporary_path, env::OpenMode::replace));
    MQ_TRY(temporary_file->allocate(bytes.size() + reserve_bytes));
    MQ_TRY(temporary_file->write(0, bytes));
    MQ_TRY(temporary_file->sync());
    if (!has_file()) MQ_TRY(disk_.sync_directory(env::get_parent_path(directory_)));
    MQ_TRY(disk_.rename(temporary_path, get_path()));
    return temporary_file;
  }();
  if (!file) {
    std::ignore = disk_.remove(temporary_path);
    return make_error(file.error());
  }
  // The rename cannot be undone, so from here on even disk_full is fatal.
  if (const auto sync_result = disk_.sync_directory(directory_); !sync_result) {
    return make_error(ErrorCode::io_error, "{}", sync_result.error().message);
  }
  file_ = std::move(*file);
  magic_ = magic;
  end_position_ = bytes.size();
  allocated_bytes_ = end_position_ + reserve_bytes;
  return {};
}

void RaftLog::apply_change(Change change) {
  vote_ = change.vote;
  commit_index_ = std::max(commit_index_, change.commit_index);
  entries_.resize(change.first_index - first_index_);
  std::ranges::move(change.entries, std::back_inserter(entries_));
}

Result<> RaftLog::grow_file(std::size_t bytes) {
  if (end_position_ + bytes + reserve_bytes / 2 <= allocated_bytes_) return {};
  MQ_TRY(file_->allocate(end_position_ + bytes + reserve_bytes));
  allocated_bytes_ = end_position_ + bytes + reserve_bytes;
  return {};
}

Result<> RaftLog::reserve_space(std::size_t bytes) {
  const Result<> grow_result = grow_file(bytes);
  return get_error_code(grow_result) == ErrorCode::disk_full &&
                 end_position_ + bytes + election_bytes <= allocated_bytes_
             ? Result<>{}
             : grow_result;
}

Result<> RaftLog::save_change(Vote vote, Index first_index, std::vector<Entry> entries) {
  Change change{vote, commit_index_, first_index, std::move(entries)};
  const std::string block = encode_block(magic_, codec::encode_message(change));
  MQ_TRY(file_->write(end_position_, block));
  MQ_TRY(file_->sync());
  end_position_ += block.size();
  apply_change(std::move(change));
  return write_trailer();
}

Result<> RaftLog::write_trailer() {
  return file_->write(end_position_,
                      encode_block(magic_, codec::encode_message(Change{vote_, commit_index_, get_last_index() + 1})));
}

Result<> RaftLog::store_commit_index(Index index) {
  if (index <= commit_index_) return {};
  commit_index_ = index;
  return write_trailer();
}

Result<> RaftLog::save_snapshot(Vote vote, Snapshot snapshot, std::size_t trailing_count) {
  const bool has_matching_term = get_term_at(snapshot.index) == snapshot.term;
  Change tail_change{vote, std::max(commit_index_, snapshot.index), snapshot.index + 1};
  if (has_matching_term)
    tail_change.entries.assign(entries_.begin() + (tail_change.first_index - first_index_), entries_.end());
  MQ_TRY(rewrite_file(snapshot, tail_change));
  const Index first_retained_index =
      has_matching_term ? tail_change.first_index - std::min(trailing_count, tail_change.first_index - first_index_)
                        : tail_change.first_index;
  entries_.erase(entries_.begin(),
                 has_matching_term ? entries_.begin() + (first_retained_index - first_index_) : entries_.end());
  first_index_ = first_retained_index;
  snapshot_ = std::move(snapshot);
  apply_change(std::move(tail_change));
  return write_trailer();
}

bool RaftLog::has_space_for(const Snapshot& snapshot) {
  const auto disk_space = disk_.get_disk_space(directory_);
  return !disk_space || disk_space->available_bytes >= snapshot.state.bytes.size() + reserve_bytes + election_bytes;
}

Term RaftLog::get_term_at(Index index) const {
  if (index == snapshot_.index) return snapshot_.term;
  return index >= first_index_ && index <= get_last_index() ? get_entry(index).term : 0;
}

EntryId RaftLog::get_entry_id(Index index) const {
  if (index == snapshot_.index) return snapshot_.id;
  return index >= first_index_ && index <= get_last_index() ? get_entry(index).id : 0;
}

}  // namespace mq::quorum
