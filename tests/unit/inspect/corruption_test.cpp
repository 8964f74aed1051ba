// Tests seeded corruption at any position in a partition.
#include <cstdlib>

#include "inspect/dump_entries.h"
#include "inspect/partition_batch_reader.h"
#include "inspect/repair.h"
#include "inspect/salvage.h"
#include "unit/inspect/partition_fixture.h"

namespace mq::inspect {
namespace {

// Returns the results of all the queries that a broker would serve from these files without verifying them.
std::string run_queries(PartitionFixture& fixture, Offset log_end_offset) {
  std::string query_results;
  for (Offset offset(0); offset < log_end_offset; offset = offset + 5) {
    auto slice = fixture.log->read(offset, log_end_offset, 1, true);
    auto aborted_transactions = fixture.log->collect_aborted_transactions(offset, offset + 5);
    auto timestamp_lookup = fixture.log->find_offset_by_timestamp(1000 + 10 * offset.value);
    if (!slice || !aborted_transactions || !timestamp_lookup) return "an error";
    query_results += PartitionFixture::read_slice(*slice).substr(0, record::field::leader_epoch);
    query_results += std::to_string(timestamp_lookup->value_or(storage::TimedOffset{}).offset.value);
  }
  for (const auto& [offset, record] : fixture.read_committed_records()) query_results += record;
  return query_results;
}

struct Corruption {
  env::Path path;
  std::uint64_t position = 0;
  enum Kind { changed, truncated, removed } kind = changed;
};

Corruption inject_corruption(PartitionFixture& fixture, sim::Random& random) {
  auto paths = fixture.list_files(random.next_bool(0.4) ? ".log" : "");
  std::erase_if(paths, [&](const env::Path& path) { return fixture.read_file(path).empty(); });
  Corruption corruption{paths[random.next_below(paths.size())]};
  const std::string bytes = fixture.read_file(corruption.path);
  corruption.position = random.next_below(bytes.size());
  corruption.kind = random.next_bool(0.7)   ? Corruption::changed
                    : random.next_bool(0.6) ? Corruption::truncated
                                            : Corruption::removed;
  const char corrupt_byte = static_cast<char>(bytes[corruption.position] ^ (1 + random.next_below(255)));
  if (corruption.kind == Corruption::changed)
    require_value(fixture.open_file(corruption.path)->write(corruption.position, {&corrupt_byte, 1}));
  if (corruption.kind == Corruption::truncated)
    require_value(fixture.open_file(corruption.path)->truncate(corruption.position));
  if (corruption.kind == Corruption::removed) require_value(fixture.disk.remove(corruption.path));
  return corruption;
}

// The CRC does not cover the base offset or leader epoch. An increase of either is undetectable in the last batch,
// because no batch follows it.
bool is_in_last_batch(PartitionFixture& fixture, const Corruption& corruption, std::size_t field_position,
                      std::size_t field_size) {
  if (corruption.kind != Corruption::changed || corruption.path != fixture.list_files(".log").back()) return false;
  return corruption.position - (fixture.read_file(corruption.path).size() - 171) - field_position < field_size;
}

TEST_CASE("corruption at any position is tolerated, and reported if it would change a read") {
  const char* seed_multiplier = std::getenv("MQ_SEEDS");
  for (std::uint64_t seed = 0;
       seed < 150 * (seed_multiplier == nullptr ? 1 : std::strtoull(seed_multiplier, nullptr, 10)); ++seed) {
    CAPTURE(seed);
    PartitionFixture fixture(seed);
    const Offset log_end_offset = fixture.log->get_log_end_offset();
    const std::string query_results = run_queries(fixture, log_end_offset);
    const auto all_records = fixture.dump_records(PartitionFixture::log_directory, true);
    const auto committed_records = fixture.dump_records();
    REQUIRE(fixture.verify_partition().findings.empty());

    sim::Random random(seed);
    const Corruption corruption = inject_corruption(fixture, random);
    CAPTURE(corruption.path);
    CAPTURE(corruption.position);
    CAPTURE(corruption.kind);
    const VerificationResult verification = fixture.verify_partition();
    const bool is_segment_corrupt = corruption.path.ends_with(".log");
    if (is_segment_corrupt && !is_in_last_batch(fixture, corruption, record::field::leader_epoch, 4)) {
      REQUIRE(!verification.findings.empty());
    }

    // Every printed record was written, and one changed byte loses at most one batch.
    const auto remaining_records = fixture.dump_records(PartitionFixture::log_directory, true);
    if (!is_in_last_batch(fixture, corruption, record::field::base_offset, 8)) {
      REQUIRE(std::ranges::includes(all_records, remaining_records));
      REQUIRE(std::ranges::includes(committed_records, fixture.dump_records()));
    }
    if (corruption.kind == Corruption::changed || !is_segment_corrupt)
      REQUIRE(remaining_records.size() + (is_segment_corrupt ? 4 : 0) >= all_records.size());
    require_value(fixture.dump.print_batches(fixture.open_partition()));
    require_value(summarize_partition(fixture.disk, fixture.open_partition(), fixture.dump.report));
    std::ignore =
        fixture.dump.print_offset_lookup(fixture.open_partition(), Offset(random.next_below(log_end_offset.value)));
    if (!is_segment_corrupt && corruption.kind != Corruption::removed) {
      require_value(print_entries(fixture.dump, {PartitionFixture::log_directory,
                                                 corruption.path.substr(PartitionFixture::log_directory.size() + 1)}));
    }

    if (is_segment_corrupt) {
      require_value(salvage_partition(fixture.disk, fixture.open_partition(), "/data/saved-0", fixture.dump.report));
      REQUIRE(fixture.verify_partition("/data/saved-0").findings.empty());
      REQUIRE(fixture.dump_records("/data/saved-0") == fixture.dump_records());
      REQUIRE(require_value(storage::Log::open(fixture.context, "/data/saved-0", {}, log_end_offset))
                  ->get_log_end_offset() >= log_end_offset);
    } else if (corruption.path.ends_with("index") || corruption.path.ends_with(".snapshot")) {
      REQUIRE(verification.get_severity() != Severity::corruption);
      require_value(repair_indexes(fixture.disk, {PartitionFixture::log_directory}, verification));
      REQUIRE(fixture.verify_partition().findings.empty());
      require_value(fixture.reopen_log());
      REQUIRE(run_queries(fixture, log_end_offset) == query_results);
    }
  }
}

TEST_CASE("a batch that a running broker is writing to a preallocated log is not corruption") {
  storage::LogFixture fixture;
  fixture.append_batches(3);
  const std::string complete_data = fixture.read_all_records();
  const auto segment_file = fixture.open_file(PartitionFixture::get_segment_path(0, ".log"));
  for (const bool is_write_finished : {true, false}) {
    require_value(segment_file->write(complete_data.size() - 5, std::string(1000, '\0')));
    const Partition partition = require_value(Partition::open(fixture.disk, {PartitionFixture::log_directory}, true));
    int invalid_range_count = 0;
    PartitionBatchReader batch_reader(fixture.disk, partition,
                                      [&](const InvalidByteRange& /*invalid_range*/) { ++invalid_range_count; });
    REQUIRE(require_value(batch_reader.read_next_batch()));
    if (is_write_finished) require_value(segment_file->write(0, complete_data));
    while (require_value(batch_reader.read_next_batch())) {
    }
    CHECK(invalid_range_count == (is_write_finished ? 0 : 1));
  }
}

}  // namespace
}  // namespace mq::inspect
