#include "storage/transaction_index.h"

#include "base/text.h"

namespace mq::storage {
namespace {

std::uint32_t extend_crc(std::uint32_t crc, const AbortedTransaction& abort) {
  const std::int64_t fields[] = {abort.version, abort.producer.value, abort.first_offset.value,
                                 abort.marker_offset.value, abort.last_stable_offset.value};
  char bytes[sizeof fields];
  for (std::size_t index = 0; index < std::size(fields); ++index) store_big_endian(bytes + 8 * index, fields[index]);
  return record::crc32c({bytes, sizeof bytes}, crc);
}

}  // namespace

void TransactionIndex::add_to_summary(std::size_t entry_index, const AbortedTransaction& abort) {
  if (entry_index % entries_per_page == 0) pages_.emplace_back();
  pages_.back() = {extend_crc(pages_.back().crc, abort), abort.marker_offset};
}

Result<> TransactionIndex::compute_checksums() {
  pages_.clear();
  for (std::size_t entry_index = 0; entry_index < get_entry_count();) {
    const auto entries = MQ_TRY(read_page(entry_index));
    for (const AbortedTransaction& abort : entries) add_to_summary(entry_index++, abort);
  }
  return {};
}

std::uint32_t TransactionIndex::get_checksum() const {
  std::uint32_t checksum = 0;
  for (const PageSummary& summary : pages_) {
    char bytes[sizeof summary.crc];
    store_big_endian(bytes, summary.crc);
    checksum = record::crc32c({bytes, sizeof bytes}, checksum);
  }
  return checksum;
}

void TransactionIndex::append_entry(const AbortedTransaction& abort) {
  add_to_summary(get_entry_count(), abort);
  abort.append_to(get_pending_entries(), {});
}

std::size_t TransactionIndex::find_page(Offset offset) const {
  return std::ranges::lower_bound(pages_, offset, {}, &PageSummary::last_marker) - pages_.begin();
}

Result<std::vector<AbortedTransaction>> TransactionIndex::read_verified_page(std::size_t page_index) {
  const std::size_t first_entry = page_index * entries_per_page;
  auto entries = MQ_TRY(read_page(first_entry));
  if (std::ranges::fold_left(entries, std::uint32_t{0}, extend_crc) == pages_[page_index].crc) return entries;
  return make_error(ErrorCode::corrupt_data, "{} is corrupt: the {} entries from entry {} on do not match their CRC",
                    quote(get_file().get_path()), entries.size(), first_entry);
}

Result<> TransactionIndex::truncate_to(Offset end_offset) {
  const std::size_t page_index = find_page(end_offset);
  std::size_t retained_count = get_entry_count();
  if (page_index < pages_.size()) {
    const auto entries = MQ_TRY(read_verified_page(page_index));
    pages_.resize(page_index);
    retained_count = page_index * entries_per_page;
    for (const AbortedTransaction& abort : entries) {
      if (abort.marker_offset < end_offset) add_to_summary(retained_count++, abort);
    }
  }
  truncate_to_size(retained_count * AbortedTransaction::size);
  return {};
}

Result<bool> TransactionIndex::collect_aborts(Offset start_offset, Offset end_offset,
                                              std::vector<AbortedTransaction>& aborted_transactions) {
  for (std::size_t page_index = find_page(start_offset); page_index < pages_.size(); ++page_index) {
    const auto entries = MQ_TRY(read_verified_page(page_index));
    for (const AbortedTransaction& abort : entries) {
      if (abort.marker_offset < start_offset) continue;
      if (abort.first_offset < end_offset) aborted_transactions.push_back(abort);
      if (abort.last_stable_offset >= end_offset) return true;
    }
  }
  return false;
}

}  // namespace mq::storage
