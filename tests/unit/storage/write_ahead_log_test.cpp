#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

constexpr std::uint64_t blocks_per_file = 4;
constexpr std::uint64_t max_log_bytes = blocks_per_file * write_ahead_alignment * WriteAheadFiles::max_file_count;

struct WriteAheadFixture : LogFixture {
  explicit WriteAheadFixture(LogConfig initial_config = {}) : LogFixture(initial_config) {
    write_ahead_log_bytes = max_log_bytes;
    require_value(reopen_log());
  }

  // Appends and syncs `batch_count` batches, one at a time.
  void commit_batches(int batch_count, std::size_t value_size = 100) {
    for (int i = 0; i < batch_count; ++i) {
      append_batches(1, value_size);
      sync_log();
      REQUIRE(log->get_synced_offset() == log->get_log_end_offset());
    }
  }
  void run_write_ahead_maintenance(Duration elapsed_time = {}) {
    clock.advance_time(elapsed_time);
    while (const auto task = write_ahead_log->create_maintenance_task()) require_value(run_task(task));
  }
  Result<> restart_after_power_failure() {
    disk.simulate_power_failure(sim::DataLoss::all);
    return reopen_log();
  }
  // Returns the files of the write-ahead log, oldest first.
  std::vector<env::Path> list_write_ahead_files() {
    auto contents = require_value(read_write_ahead_log(disk, write_ahead_directory));
    contents.paths.append_range(contents.spare_paths);
    return contents.paths;
  }
  std::uint64_t get_write_ahead_size() {
    std::uint64_t total_bytes = 0;
    for (const env::Path& path : list_write_ahead_files()) total_bytes += require_value(disk.get_file_size(path));
    return total_bytes;
  }
};

TEST_CASE_FIXTURE(WriteAheadFixture, "one sync makes appends to many new logs durable") {
  commit_batches(1);
  // The larger count makes the replay sync the file system.
  std::size_t log_count = 10;
  SUBCASE("few logs") {}
  SUBCASE("many logs") { log_count = min_logs_for_file_system_sync; }
  const auto get_directory = [](std::size_t index) { return fmt::format("/data/wide-{}", index); };
  write_ahead_log_bytes = 16 * max_log_bytes;
  require_value(reopen_log());
  commit_batches(1);
  for (std::size_t index = 0; index < log_count; ++index) {
    const auto wide_log = require_value(Log::create(context, get_directory(index), topic, config));
    Buffer batch = make_batch("k", "v");
    require_value(wide_log->append_as_leader(batch.span(), epoch));
    REQUIRE(wide_log->begin_write_ahead());
  }
  const std::uint64_t initial_sync_count = disk.get_syncs();
  require_value(write_ahead_log->sync_entries());
  CHECK(disk.get_syncs() == initial_sync_count + 1);

  require_value(restart_after_power_failure());
  CHECK(list_write_ahead_files().empty());
  require_value(restart_after_power_failure());
  for (std::size_t index = 0; index < log_count; ++index)
    CHECK(require_value(Log::open(context, get_directory(index), config, {}))->get_log_end_offset() == Offset(1));
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a large append syncs its segment, and creates no write-ahead log") {
  commit_batches(3, write_ahead_log->get_max_append_size());
  run_write_ahead_maintenance(1h);
  CHECK(get_error_code(disk.list_directory(write_ahead_directory)) == ErrorCode::not_found);
  require_value(restart_after_power_failure());
  CHECK(log->get_log_end_offset() == Offset(3));
}

TEST_CASE_FIXTURE(LogFixture, "a write-ahead log of size 0 has no recurring task, even without its directory") {
  WriteAheadLog disabled_log(disk, clock, write_ahead_directory, 0);
  require_value(run_task(disabled_log.create_maintenance_task()));
  CHECK(!disabled_log.create_maintenance_task());
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a full write-ahead log stays within its limit, and loses nothing") {
  commit_batches(200);
  CHECK(get_write_ahead_size() > max_log_bytes / 2);
  CHECK(get_write_ahead_size() <= max_log_bytes);
  require_value(restart_after_power_failure());
  CHECK(log->get_log_end_offset() == Offset(200));
}

TEST_CASE_FIXTURE(WriteAheadFixture, "files are recycled under load, and removed when the log is idle or closed") {
  for (int i = 0; i < 200; ++i) {
    commit_batches(1);
    run_write_ahead_maintenance();
    REQUIRE(get_write_ahead_size() <= max_log_bytes);
  }
  SUBCASE("a power failure replays no recycled block") {}
  SUBCASE("idle") {
    for (int i = 0; i < 2; ++i) run_write_ahead_maintenance(1min);
    CHECK(list_write_ahead_files().empty());
  }
  SUBCASE("closed") {
    require_value(write_ahead_log->close());
    CHECK(list_write_ahead_files().empty());
  }
  const std::string expected_bytes = read_all_records();
  require_value(restart_after_power_failure());
  CHECK(read_all_records() == expected_bytes);
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a replay does not undo a truncation") {
  commit_batches(6);
  Offset expected_end(2);
  SUBCASE("partial") { require_value(log->truncate_to(expected_end)); }
  SUBCASE("full") { require_value(log->truncate_fully_and_start_at(expected_end = Offset(0))); }
  require_value(restart_after_power_failure());
  CHECK(log->get_log_end_offset() == expected_end);
}

TEST_CASE("appends survive a power failure after a kill at any step of a full truncation") {
  for (std::uint64_t mutation_count = 0;; ++mutation_count) {
    CAPTURE(mutation_count);
    WriteAheadFixture fixture;
    fixture.commit_batches(2);
    fixture.disk.fail_power_after(mutation_count);
    const bool is_complete = fixture.log->truncate_fully_and_start_at(Offset(5)).has_value();
    fixture.disk.kill_process();
    require_value(fixture.reopen_log());
    fixture.commit_batches(1);
    const Offset expected_end = fixture.log->get_log_end_offset();
    require_value(fixture.restart_after_power_failure());
    REQUIRE(fixture.log->get_log_end_offset() == expected_end);
    if (is_complete) break;
  }
}

TEST_CASE_FIXTURE(WriteAheadFixture, "an invalid block is a torn write only if it is the last") {
  commit_batches(2 * blocks_per_file + 2);
  const std::vector<env::Path> paths = list_write_ahead_files();
  REQUIRE(paths.size() == 3);
  disk.simulate_power_failure(sim::DataLoss::all);
  const auto intact_copy = disk.create_backup("/data");
  for (std::uint64_t block = 0; block < 2 * blocks_per_file + 2; ++block) {
    for (const std::uint64_t byte_index : {0, 5, 9, 17, 31, 40, 200}) {
      CAPTURE(block);
      CAPTURE(byte_index);
      disk.restore_backup(intact_copy);
      const env::Path& path = paths[block / blocks_per_file];
      const std::uint64_t position = block % blocks_per_file * write_ahead_alignment;
      REQUIRE(disk.flip_byte(path, position + byte_index));
      const Result<> result = reopen_log();
      if (block == 2 * blocks_per_file + 1) {
        CHECK((result && log->get_log_end_offset() == Offset(block)));
        continue;
      }
      REQUIRE(get_error_code(result) == ErrorCode::corrupt_data);
      CHECK(result.error().message.contains(path));
      CHECK(require_value(disk.list_directory(write_ahead_directory)).size() == paths.size());
    }
  }
  disk.restore_backup(intact_copy);
  require_value(disk.remove(paths[1]));
  CHECK(get_error_code(reopen_log()) == ErrorCode::corrupt_data);
}

TEST_CASE_FIXTURE(WriteAheadFixture, "after a failed write of the write-ahead log, logs sync their own segments") {
  commit_batches(3);
  disk.set_write_failure(".wal");
  commit_batches(3);
  require_value(log->truncate_to(Offset(2)));
  commit_batches(1, 50);
  disk.set_write_failure("");
  run_write_ahead_maintenance(10s);
  commit_batches(1, 50);
  CHECK(list_write_ahead_files().size() == 1);
  const std::string expected_bytes = read_all_records();
  require_value(restart_after_power_failure());
  CHECK(read_all_records() == expected_bytes);
}

TEST_CASE_FIXTURE(WriteAheadFixture, "the entries of a segment whose sync failed are kept for the next start") {
  commit_batches(3);
  clock.advance_time(1min);
  disk.fail_once_after(0);
  CHECK(!run_task(write_ahead_log->create_maintenance_task()));
  CHECK(log->has_failed());
  CHECK(!write_ahead_log->close());
  require_value(restart_after_power_failure());
  CHECK(log->get_log_end_offset() == Offset(3));
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a replay restores a removed directory only if it has all its records") {
  commit_batches(3);
  SUBCASE("all records are in the write-ahead log") {
    require_value(disk.remove(log_directory));
    require_value(reopen_log());
    CHECK(log->get_log_end_offset() == Offset(3));
  }
  SUBCASE("a later record is only in the segment") {
    commit_batches(1, write_ahead_log->get_max_append_size());
    require_value(disk.remove(log_directory));
    CHECK(get_error_code(reopen_log()) == ErrorCode::not_found);
  }
}

TEST_CASE_FIXTURE(WriteAheadFixture, "appends that do not continue a replaced directory are reported and kept") {
  commit_batches(2);
  const auto old_copy = disk.create_backup(log_directory);
  commit_batches(2);
  require_value(reopen_log());
  commit_batches(2);
  const std::string last_batches = read_all_records(Offset(4));
  const env::Path segment_path = get_segment_path(0, suffix::log);
  SUBCASE("an old copy") { disk.restore_backup(old_copy); }
  SUBCASE("a salvaged copy without the first batch") {
    require_value(disk.replace_file(segment_path, read_all_records(Offset(1))));
  }
  SUBCASE("a diverged tail of the same size") {
    std::string bytes = read_file(segment_path);
    bytes.resize(bytes.size() - last_batches.size());
    record::set_position(std::span(bytes).last(last_batches.size() / 2), Offset(3), epoch + 1);
    require_value(disk.replace_file(segment_path, bytes));
  }
  SUBCASE("another history after the same prefix") {
    Buffer other_batch = make_batch("other", "value");
    record::set_position(other_batch.span(), Offset(4), epoch + 1);
    const std::string bytes = read_file(segment_path);
    require_value(
        disk.replace_file(segment_path, bytes.substr(0, bytes.size() - last_batches.size()) += other_batch.view()));
  }
  const std::string expected_bytes = read_file(segment_path);
  CHECK(require_value(replay_write_ahead_log(disk, clock, "/data")).at(0).expected_end_offset == Offset(6));
  CHECK(read_file(segment_path) == expected_bytes);
  const std::string copy_name = require_value(disk.list_directory("/data")).at(1).name;
  CHECK(copy_name.ends_with(".damaged"));
  CHECK(read_file(fmt::format("/data/{}/00000000000000000004.log", copy_name)) == last_batches);
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a replay restores a batch whose first bytes are lost, whatever their count") {
  commit_batches(1);
  const std::size_t batch_size = read_all_records().size();
  commit_batches(2);
  const std::string expected_bytes = read_all_records();
  const auto intact_copy = disk.create_backup("/data");
  for (std::size_t lost_size = 1; lost_size < batch_size; ++lost_size) {
    CAPTURE(lost_size);
    disk.restore_backup(intact_copy);
    require_value(open_file(get_segment_path(0, suffix::log))->write(batch_size, std::string(lost_size, '\0')));
    require_value(reopen_log());
    CHECK(read_all_records() == expected_bytes);
  }
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a replay repairs a corrupt byte at any position") {
  commit_batches(2);
  const std::string expected_bytes = read_all_records();
  const auto intact_copy = disk.create_backup("/data");
  for (std::size_t position = 0; position < expected_bytes.size(); ++position) {
    CAPTURE(position);
    disk.restore_backup(intact_copy);
    REQUIRE(disk.flip_byte(get_segment_path(0, suffix::log), position));
    require_value(reopen_log());
    CHECK(read_all_records() == expected_bytes);
  }
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a corrupt offset or epoch is detected after its entry has become obsolete") {
  commit_batches(2);
  SUBCASE("after a checkpoint") { run_write_ahead_maintenance(1min); }
  SUBCASE("after a replay") { require_value(replay_write_ahead_log(disk, clock, "/data")); }
  SUBCASE("after a sync of the segment, if a later append is in the write-ahead log") {
    require_value(log->truncate_to(Offset(1)));
    append_batches(1);
    require_value(run_task(log->create_sync_task()));
    commit_batches(1);
  }
  const std::size_t batch_size = read_all_records().size() / log->get_log_end_offset().value;
  disk.simulate_power_failure(sim::DataLoss::all);
  const auto intact_copy = disk.create_backup("/data");
  for (const std::size_t field_position : {record::field::base_offset + 6, record::field::leader_epoch + 2}) {
    disk.restore_backup(intact_copy);
    REQUIRE(disk.flip_byte(get_segment_path(0, suffix::log), batch_size + field_position));
    CHECK(get_error_code(reopen_log()) == ErrorCode::corrupt_data);
  }
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a corrupt epoch is detected after checkpoints that stored no sync mark") {
  constexpr int batch_count = 40 * blocks_per_file;
  for (int index = 0; index < batch_count; ++index) {
    if (index == batch_count / 2) epoch = epoch + 1;
    commit_batches(1);
    run_write_ahead_maintenance();
  }
  const std::size_t batch_size = read_all_records().size() / batch_count;
  disk.simulate_power_failure(sim::DataLoss::all);
  const auto mark = require_value(LogDirectory(disk, log_directory).read_state<SyncMark>(SyncMark::file));
  const Offset obsolete_end =
      require_value(read_write_ahead_log(disk, write_ahead_directory)).appends.begin()->second.front().previous_end;
  REQUIRE(mark.value_or(SyncMark{}).end + 2 < obsolete_end);
  const auto intact_copy = disk.create_backup("/data");
  for (const std::int64_t offset : {std::int64_t{1}, obsolete_end.value - 2}) {
    disk.restore_backup(intact_copy);
    REQUIRE(disk.flip_byte(get_segment_path(0, suffix::log), offset * batch_size + record::field::leader_epoch + 2));
    CHECK(get_error_code(reopen_log()) == ErrorCode::corrupt_data);
  }
}

TEST_CASE("an old copy of the write-ahead log does not restore compacted segments") {
  WriteAheadFixture fixture({.segment_bytes = 1000, .is_delete_enabled = false, .compact = true});
  fixture.commit_batches(20);
  const auto old_copy = fixture.disk.create_backup(LogFixture::write_ahead_directory);
  fixture.config.segment_bytes = 10'000;
  fixture.log->set_config(fixture.config);
  fixture.run_log_maintenance();
  REQUIRE(fixture.list_files(suffix::log).size() == 2);
  const std::string expected_bytes = fixture.read_all_records();
  fixture.disk.restore_backup(old_copy);
  require_value(fixture.reopen_log());
  CHECK(fixture.read_all_records() == expected_bytes);
}

TEST_CASE_FIXTURE(WriteAheadFixture, "a replay keeps the age of a segment") {
  commit_batches(1);
  const Timestamp append_time = clock.get_wall_time();
  clock.advance_time(48h);
  require_value(restart_after_power_failure());
  CHECK(open_file(get_segment_path(0, suffix::log))->get_modified_time() == append_time);
}

TEST_CASE("a log that is closed by a sync of the file system opens without reading or writing records") {
  WriteAheadFixture fixture({.segment_bytes = 1000});
  fixture.commit_batches(20);
  require_value(fixture.log->prepare_close());
  REQUIRE(fixture.disk.sync_file_systems({LogFixture::log_directory}));
  require_value(fixture.log->close_synced_log());
  require_value(fixture.write_ahead_log->close());
  fixture.disk.simulate_power_failure(sim::DataLoss::none);
  const std::uint64_t initial_mutation_count = fixture.disk.get_mutations();
  const auto log = require_value(Log::open(fixture.context, LogFixture::log_directory, fixture.config, Offset(20)));
  CHECK(log->get_log_end_offset() == Offset(20));
  CHECK(fixture.disk.get_mutations() == initial_mutation_count);
}

}  // namespace
}  // namespace mq::storage
