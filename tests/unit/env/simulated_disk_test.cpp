#include <doctest/doctest.h>

#include <set>

#include "sim/disk.h"

namespace mq::sim {
namespace {

struct DiskFixture {
  ManualClock clock;
  Disk disk{clock};

  std::shared_ptr<env::File> create_durable_file(std::string_view contents) {
    REQUIRE(disk.replace_file("/file", contents));
    return disk.open("/file", env::OpenMode::write).value();
  }
};

TEST_CASE_FIXTURE(DiskFixture, "a crash loses unsynced bytes and a kill does not") {
  const auto file = create_durable_file("old");
  REQUIRE(file->write(3, "new"));
  disk.kill_process();
  CHECK(get_error_code(file->sync()) == ErrorCode::io_error);
  CHECK(disk.read_file("/file") == "oldnew");
  disk.simulate_power_failure(DataLoss::all);
  CHECK(disk.read_file("/file") == "old");
}

TEST_CASE_FIXTURE(DiskFixture, "a crash loses a synced file whose parent directory entry is unsynced") {
  REQUIRE(disk.make_directory("/a/b"));
  REQUIRE(disk.replace_file("/a/b/file", "x"));
  disk.simulate_power_failure(DataLoss::all);
  CHECK(get_error_code(disk.read_file("/a/b/file")) == ErrorCode::not_found);
}

TEST_CASE_FIXTURE(DiskFixture, "a torn write leaves a prefix") {
  std::set<std::string> observed_contents;
  for (int round = 0; round < 50; ++round) {
    REQUIRE(create_durable_file("a")->write(1, "bcd"));
    disk.simulate_power_failure(DataLoss::tail);
    observed_contents.insert(disk.read_file("/file").value());
  }
  CHECK(observed_contents == std::set<std::string>{"ab", "abc", "abcd"});
}

TEST_CASE_FIXTURE(DiskFixture, "replacing a file is atomic under a power failure at any mutation") {
  std::set<std::string> observed_contents;
  for (int round = 0; round < 300; ++round) {
    create_durable_file("old");
    disk.fail_power_after(round % 7);
    const bool is_replaced = disk.replace_file("/file", "newer").has_value();
    disk.simulate_power_failure();
    const std::string recovered_contents = disk.read_file("/file").value();
    if (is_replaced) CHECK(recovered_contents == "newer");
    observed_contents.insert(recovered_contents);
  }
  CHECK(observed_contents == std::set<std::string>{"old", "newer"});
}

TEST_CASE_FIXTURE(DiskFixture, "a full disk accepts writes only to preallocated space") {
  const auto file = create_durable_file("");
  REQUIRE(file->allocate(4));
  disk.set_capacity(4);
  CHECK(file->write(0, "ab"));
  CHECK(get_error_code(file->write(3, "de")) == ErrorCode::disk_full);
  CHECK(disk.read_file("/file") == std::string("ab\0d", 4));
  REQUIRE(disk.remove("/file"));
  CHECK(disk.get_disk_space("/")->available_bytes == 4);
}

}  // namespace
TEST_CASE_FIXTURE(DiskFixture, "a restored backup and a flipped byte are durable") {
  REQUIRE(disk.make_directory("/data/topic"));
  REQUIRE(disk.open("/data/topic/file", env::OpenMode::write).value()->write(0, "old"));
  const Disk::Backup backup = disk.create_backup("/data/topic");
  REQUIRE(disk.replace_file("/data/topic/file", "new"));
  REQUIRE(disk.replace_file("/data/topic/other", "new"));
  for (int round = 0; round < 2; ++round) {
    disk.restore_backup(backup);
    CHECK(disk.flip_byte("/data/topic/file", 1));
    CHECK(!disk.flip_byte("/data/topic/file", 3));
    disk.simulate_power_failure(DataLoss::all);
    CHECK(disk.read_file("/data/topic/file") == std::string{'o', ~'l', 'd'});
    CHECK(!disk.read_file("/data/topic/other"));
  }
}

TEST_CASE_FIXTURE(DiskFixture, "a write failure affects only matching files, until it is cleared") {
  const auto file = create_durable_file("");
  disk.set_write_failure("file");
  CHECK(get_error_code(file->write(0, "x")) == ErrorCode::io_error);
  CHECK(disk.replace_file("/other", "x"));
  disk.set_write_failure("");
  CHECK(file->write(0, "x"));
}

}  // namespace mq::sim
