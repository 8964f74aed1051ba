#include "unit/storage/log_fixture.h"

namespace mq::storage {
namespace {

constexpr std::uint64_t filled_batch_size = 171;

// Only a recovery that reads the batch again can detect this corruption.
void corrupt_batch(LogFixture& fixture, std::int64_t base_offset, std::uint64_t batch_index) {
  require_value(fixture.open_file(LogFixture::get_segment_path(base_offset, ".log"))
                    ->write(batch_index * filled_batch_size + 100, "!"));
}

TEST_CASE("a restart does not reread batches that a hint or a recovery point covers") {
  for (const bool is_sync_enabled : {true, false}) {
    LogFixture fixture({.sync = is_sync_enabled});
    fixture.append_batches(100);
    fixture.run_log_maintenance();
    fixture.append_batches(3);
    corrupt_batch(fixture, 0, 10);
    fixture.disk.kill_process();
    require_value(fixture.reopen_log());
    CHECK(fixture.log->get_log_end_offset() == Offset(103));

    fixture.run_log_maintenance();
    fixture.run_log_maintenance(5min);
    fixture.disk.simulate_power_failure(sim::DataLoss::all);
    require_value(fixture.reopen_log());
    CHECK(fixture.log->get_log_end_offset() == Offset(103));
  }
}

TEST_CASE("a hint covers a large append after a second, and a small append after six") {
  LogFixture fixture;
  const auto is_hint_rewritten = [&](Duration elapsed_time) {
    const env::Path path = fmt::format("{}/{}", LogFixture::log_directory, Checkpoint::hint_file);
    const std::string previous_hint = fixture.disk.read_file(path).value_or("");
    fixture.run_log_maintenance(elapsed_time);
    return fixture.read_file(path) != previous_hint;
  };
  fixture.append_batches(1);
  CHECK(is_hint_rewritten(1s));
  fixture.append_batches(1, 256 << 10);
  CHECK(is_hint_rewritten(1s));
  fixture.append_batches(1);
  CHECK_FALSE(is_hint_rewritten(1s));
  CHECK(is_hint_rewritten(5s));
}

TEST_CASE("opening and closing an unchanged log writes nothing") {
  LogFixture fixture({.segment_bytes = 10'000});
  fixture.append_batches(200);
  require_value(fixture.log->close());
  const auto mutations_before = fixture.disk.get_mutations();
  require_value(fixture.reopen_log());
  fixture.log->begin_epoch(LeaderEpoch(1));
  fixture.run_log_maintenance();
  require_value(fixture.log->close());
  CHECK(fixture.disk.get_mutations() == mutations_before);
  CHECK(fixture.log->get_topic_id() == LogFixture::topic);
}

TEST_CASE("the padding of data format 1 is removed, is not treated as a torn tail, and does not hide lost records") {
  LogFixture fixture({.segment_bytes = 10 * filled_batch_size});
  fixture.append_batches(15);
  fixture.sync_log();
  for (const std::int64_t base_offset : {0, 10})
    require_value(fixture.open_file(LogFixture::get_segment_path(base_offset, ".log"))->truncate(4096));
  require_value(fixture.reopen_log(Offset(15)));
  CHECK(fixture.log->get_log_end_offset() == Offset(15));
  CHECK(fixture.list_files(".torn").empty());
  fixture.run_log_maintenance();
  CHECK(fixture.read_file(LogFixture::get_segment_path(0, ".log")) +
            fixture.read_file(LogFixture::get_segment_path(10, ".log")) ==
        fixture.read_all_records());

  require_value(fixture.open_file(LogFixture::get_segment_path(10, ".log"))
                    ->write(4 * filled_batch_size, std::string(4096, '\0')));
  fixture.disk.simulate_power_failure(sim::DataLoss::none);
  CHECK(get_error_code(fixture.reopen_log(Offset(15))) == ErrorCode::corrupt_data);
}

TEST_CASE("a partial write over padding is treated as torn, even in a rolled segment") {
  for (std::uint64_t written_bytes = 1; written_bytes < filled_batch_size - 1; ++written_bytes) {
    CAPTURE(written_bytes);
    LogFixture fixture({.segment_bytes = 2 * filled_batch_size});
    fixture.append_batches(3);
    require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))
                      ->write(filled_batch_size + written_bytes, std::string(filled_batch_size, '\0')));
    require_value(fixture.reopen_log(Offset(1)));
    CHECK(fixture.log->get_log_end_offset() == Offset(1));
  }
}

TEST_CASE("a torn tail is truncated, and its bytes are kept") {
  LogFixture fixture;
  fixture.append_batches(10);
  require_value(fixture.open_file(LogFixture::get_segment_path(0, ".log"))->truncate(10 * filled_batch_size - 7));
  require_value(fixture.reopen_log(Offset(9)));
  CHECK(fixture.log->get_log_end_offset() == Offset(9));
  CHECK(fixture.read_file(LogFixture::get_segment_path(0, ".log")).size() == 9 * filled_batch_size);
  CHECK(fixture.read_file(fixture.list_files(".torn").at(0)).size() == filled_batch_size - 7);
}

TEST_CASE("corrupt data is never truncated") {
  LogFixture fixture({.segment_bytes = 10 * filled_batch_size});
  fixture.append_batches(30);
  Offset known_synced_offset;
  SUBCASE("a valid batch follows the corrupt batch") { corrupt_batch(fixture, 20, 4); }
  SUBCASE("a valid segment follows the corrupt batch") { corrupt_batch(fixture, 10, 9); }
  SUBCASE("the corrupt batch was synced") {
    corrupt_batch(fixture, 20, 9);
    known_synced_offset = Offset(30);
  }
  SUBCASE("a synced segment is missing") {
    require_value(fixture.log->close());
    require_value(fixture.disk.remove(LogFixture::get_segment_path(10, ".log")));
  }
  SUBCASE("synced batches are missing") {
    require_value(fixture.log->close());
    require_value(fixture.open_file(LogFixture::get_segment_path(20, ".log"))->truncate(filled_batch_size));
  }
  const auto mutations_before = fixture.disk.get_mutations();
  CHECK(get_error_code(fixture.reopen_log(known_synced_offset)) == ErrorCode::corrupt_data);
  CHECK(fixture.disk.get_mutations() == mutations_before);
}

TEST_CASE("one corrupt index among twenty segments is rebuilt, and no other segment is read") {
  LogFixture fixture({.segment_bytes = 100 * filled_batch_size});
  fixture.append_batches(2000);
  require_value(fixture.log->close());
  for (std::int64_t base_offset = 0; base_offset < 2000; base_offset += 100) {
    if (base_offset != 700)
      require_value(fixture.open_file(LogFixture::get_segment_path(base_offset, ".log"))
                        ->write(filled_batch_size, std::string(61, '!')));
  }
  for (const std::string_view suffix : {".index", ".timeindex"}) {
    const env::Path path = LogFixture::get_segment_path(700, suffix);
    const std::string valid_contents = fixture.read_file(path);
    for (const std::string& invalid_contents : {std::string(valid_contents.size(), '\0'), std::string(),
                                                valid_contents.substr(1), valid_contents + valid_contents[0]}) {
      require_value(fixture.disk.replace_file(path, invalid_contents));
      require_value(fixture.reopen_log());
      CHECK(fixture.read_file(path) == valid_contents);
    }
    require_value(fixture.disk.remove(path));
    require_value(fixture.reopen_log());
    CHECK(fixture.read_file(path) == valid_contents);
  }
}

TEST_CASE("an index entry that points to a wrong position is detected by a read") {
  LogFixture fixture;
  fixture.append_batches(200);
  const std::string expected_bytes = fixture.read_all_records(Offset(50));
  require_value(fixture.log->close());
  const std::string valid_contents = fixture.read_file(LogFixture::get_segment_path(0, ".index"));
  require_value(fixture.open_file(LogFixture::get_segment_path(0, ".index"))->write(12, valid_contents.substr(28, 4)));
  require_value(fixture.reopen_log());
  CHECK(fixture.read_all_records(Offset(50)) == expected_bytes);
  fixture.run_log_maintenance();
  CHECK(fixture.read_file(LogFixture::get_segment_path(0, ".index")) == valid_contents);
}

TEST_CASE("a lost transaction index is rebuilt") {
  LogFixture fixture({.segment_bytes = 500});
  require_value(fixture.append_batch(make_batch("k", "aborted", {ProducerId(1), 0, 0, true})));
  require_value(fixture.end_transaction(1, 0, false));
  fixture.append_batches(5);
  require_value(fixture.log->close());
  require_value(fixture.disk.remove(LogFixture::get_segment_path(0, ".txnindex")));
  require_value(fixture.reopen_log());
  CHECK(fixture.read_committed_records().size() == 5);
}

TEST_CASE("the oldest segments may be deleted manually") {
  LogFixture fixture({.segment_bytes = 10 * filled_batch_size});
  fixture.append_batches(30);
  require_value(fixture.log->close());
  require_value(fixture.disk.remove(LogFixture::get_segment_path(0, ".log")));
  require_value(fixture.reopen_log());
  CHECK(fixture.log->get_log_start_offset() == Offset(10));
  CHECK(fixture.list_files(".index").size() == 2);
}

TEST_CASE("a cancelled recovery stores its progress in the recovery point") {
  LogFixture fixture;
  fixture.append_batches(10);
  fixture.log.reset();
  const std::atomic<bool> is_cancelled = true;
  CHECK(get_error_code(Log::open(fixture.context, LogFixture::log_directory, {}, {}, &is_cancelled)) ==
        ErrorCode::cancelled);
  const auto checkpoint = parse_state<Checkpoint>(fixture.read_file(LogFixture::log_directory + "/recovery-point"));
  CHECK(checkpoint->end == Offset(1));
  require_value(fixture.reopen_log());
  CHECK(fixture.log->get_log_end_offset() == Offset(10));
}

TEST_CASE("a directory whose topic id never reached the disk holds no partition") {
  LogFixture fixture;
  fixture.append_batches(1);
  require_value(fixture.open_file(LogFixture::log_directory + "/partition.metadata")->truncate(0));
  CHECK(get_error_code(fixture.reopen_log(Offset(1))) == ErrorCode::corrupt_data);
  CHECK(get_error_code(fixture.reopen_log()) == ErrorCode::not_found);
  CHECK(require_value(fixture.disk.list_directory("/data")).at(0).name.ends_with(".damaged"));
}

}  // namespace
}  // namespace mq::storage
