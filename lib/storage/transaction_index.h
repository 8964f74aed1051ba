#pragma once
#include <vector>

#include "storage/index.h"

namespace mq::storage {

// A .txnindex. Its entries cannot be checked against the log cheaply, so a CRC of each page is kept in memory, and a
// read that does not match it fails with ErrorCode::corrupt_data.
class TransactionIndex : public Index<AbortedTransaction> {
 public:
  using Index::Index;

  // Reads every entry. Must be called after load_file().
  [[nodiscard]] Result<> compute_checksums();
  // Returns a checksum of all entries.
  [[nodiscard]] std::uint32_t get_checksum() const;

  void append_entry(const AbortedTransaction& abort);
  // Keeps the entries whose markers are below `end_offset`.
  [[nodiscard]] Result<> truncate_to(Offset end_offset);
  // Adds the aborted transactions that overlap [start_offset, end_offset) to `aborted_transactions`. Returns true if no
  // later segment can have any.
  [[nodiscard]] Result<bool> collect_aborts(Offset start_offset, Offset end_offset,
                                            std::vector<AbortedTransaction>& aborted_transactions);

 private:
  struct PageSummary {
    std::uint32_t crc = 0;
    Offset last_marker;
  };

  void add_to_summary(std::size_t entry_index, const AbortedTransaction& abort);
  // Returns the index of the first page that has a marker at or after `offset`, or the page count.
  [[nodiscard]] std::size_t find_page(Offset offset) const;
  [[nodiscard]] Result<std::vector<AbortedTransaction>> read_verified_page(std::size_t page_index);

  std::vector<PageSummary> pages_;
};

}  // namespace mq::storage
