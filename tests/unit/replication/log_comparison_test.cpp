#include "replication/log_comparison.h"

#include "unit/storage/log_fixture.h"

namespace mq::replication {
namespace {

TEST_CASE("an uncommitted tail that ends in a compacted gap before the next epoch is not trusted") {
  storage::LogFixture fixture({.compact = true});
  // Compaction has removed offsets 1, 3 and 4, so epoch 1 may have begun at offset 3, 4 or 5.
  for (const auto& [offset, epoch] : {std::pair(0, 0), std::pair(2, 0), std::pair(5, 1)}) {
    Buffer batch = storage::make_batch("k", "v");
    record::set_position(batch.span(), Offset(offset), LeaderEpoch(epoch));
    require_value(fixture.log->append_as_follower(batch.view(), LeaderEpoch(epoch)));
  }
  const auto find_correction = [&](std::int64_t log_end, std::int64_t high_watermark) {
    return LogComparison{*fixture.log, true}.find_correction({.log_end = Offset(log_end),
                                                              .last_epoch = LeaderEpoch(0),
                                                              .high_watermark = Offset(high_watermark),
                                                              .committed_epoch = LeaderEpoch(0)});
  };
  CHECK_FALSE(find_correction(2, 1));
  CHECK_FALSE(find_correction(3, 1));
  CHECK_FALSE(find_correction(4, 4));
  for (const std::int64_t log_end : {4, 5}) {
    const auto correction = find_correction(log_end, 1);
    CHECK((correction && std::holds_alternative<ResetLog>(*correction)));
  }
}

}  // namespace
}  // namespace mq::replication
