#include "base/offset_spec.h"
#include "inspect/compare.h"
#include "inspect/dump_entries.h"
#include "inspect/salvage.h"
#include "support/legacy_messages.h"
#include "unit/inspect/partition_fixture.h"

namespace mq::inspect {
namespace {

using storage::make_batch;

// A Kafka partition directory with ten batches of five records, and an index entry for offsets 110 to 114.
struct KafkaPartitionFixture : PartitionFixture {
  static inline const env::Path kafka_directory = "/kafka/first-0";
  static inline const env::Path segment_path_prefix = kafka_directory + "/00000000000000000100";

  KafkaPartitionFixture() : PartitionFixture(1, 0) {
    require_value(disk.make_directory(kafka_directory));
    std::string bytes;
    for (int i = 0; i < 10; ++i) {
      Buffer batch = make_batch("k", "v", {}, 5, 1000 + 10 * i);
      record::set_position(batch.span(), Offset(100 + 5 * i), LeaderEpoch(0));
      batch_size = batch.size();
      bytes += batch.view();
    }
    require_value(disk.replace_file(segment_path_prefix + ".log", bytes));
    write_offset_index({{Offset(114), 2 * batch_size}});
    write_time_index({{1024, Offset(114)}});
  }

  template <class Entry>
  void write_index(std::initializer_list<Entry> entries) {
    std::string bytes;
    for (const Entry& entry : entries) entry.append_to(bytes, Offset(100));
    require_value(disk.replace_file(segment_path_prefix + std::string(Entry::suffix), bytes));
    require_value(
        open_file(segment_path_prefix + std::string(Entry::suffix))->allocate(padded_size / Entry::size * Entry::size));
  }
  void write_offset_index(std::initializer_list<storage::OffsetEntry> entries) { write_index(entries); }
  void write_time_index(std::initializer_list<storage::TimeEntry> entries) { write_index(entries); }
  Severity get_severity() { return verify_partition(kafka_directory).get_severity(); }

  std::uint32_t batch_size = 0;
  std::size_t padded_size = 10 << 20;
};

TEST_CASE("a preallocated index is valid, and its entries are printed with absolute offsets") {
  KafkaPartitionFixture fixture;
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory).findings.empty());
  require_value(print_entries(fixture.dump, {KafkaPartitionFixture::kafka_directory, "00000000000000000100.index"}));
  CHECK(fixture.take_output() == "offset=114 position=212\n");
}

TEST_CASE("index entries in the style of older Kafka versions are valid, and mismatched entries are reported") {
  KafkaPartitionFixture fixture;
  const std::uint32_t size = fixture.batch_size;
  fixture.write_offset_index({{Offset(110), 2 * size}, {Offset(129), 4 * size}, {Offset(134), 6 * size}});
  fixture.write_time_index({{1024, Offset(112)}, {1064, Offset(134)}});
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory).findings.empty());
  fixture.write_offset_index({{Offset(109), 2 * size}});
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory).findings.at(0).to_string() ==
        KafkaPartitionFixture::segment_path_prefix +
            ".index: byte 0: expected offset 114, which ends the batch at position 212, found 109");
  fixture.write_offset_index({{Offset(130), 4 * size}, {Offset(134), 6 * size}});
  CHECK(fixture.get_severity() == Severity::index);
  fixture.write_offset_index({{Offset(114), 2 * size + 1}});
  CHECK(fixture.get_severity() == Severity::index);
}

TEST_CASE("stale entries in a preallocated index after a truncation have the severity note") {
  KafkaPartitionFixture fixture;
  fixture.write_offset_index({{Offset(114), 2 * fixture.batch_size}, {Offset(170), 5000}});
  CHECK(fixture.get_severity() == Severity::index);
  require_value(fixture.disk.replace_file(KafkaPartitionFixture::kafka_directory + "/leader-epoch-checkpoint",
                                          "0\n2\n0 100\n1 150\n"));
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory).findings.size() == 1);
  CHECK(fixture.get_severity() == Severity::note);
}

TEST_CASE("a torn or preallocated tail is not corruption, but a changed last batch is") {
  KafkaPartitionFixture fixture;
  const auto log = fixture.open_file(KafkaPartitionFixture::segment_path_prefix + ".log");
  require_value(log->allocate(20'000));
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory).findings.empty());
  require_value(log->truncate(10 * fixture.batch_size));
  require_value(log->write(10 * fixture.batch_size - 3, "!"));
  CHECK(fixture.get_severity() == Severity::corruption);
  require_value(log->truncate(10 * fixture.batch_size - 3));
  CHECK(fixture.verify_partition(KafkaPartitionFixture::kafka_directory)
            .findings.at(0)
            .message.starts_with("the last batch is torn"));
  CHECK(fixture.get_severity() == Severity::note);
}

TEST_CASE("a segment whose file name exceeds its first offset is reported and still read") {
  KafkaPartitionFixture fixture;
  for (const char* suffix : {".log", ".index", ".timeindex"}) {
    require_value(fixture.disk.rename(KafkaPartitionFixture::segment_path_prefix + suffix,
                                      KafkaPartitionFixture::kafka_directory + "/00000000000000000120" + suffix));
  }
  CHECK(fixture.dump_records(KafkaPartitionFixture::kafka_directory).size() == 50);
  CHECK(fixture.findings.at(0).message ==
        "expected a first offset of at least 120, as the file's name says, found 100");
}

TEST_CASE("a file whose name is only a segment suffix is ignored") {
  PartitionFixture fixture;
  for (const char* name : {"/.log", "/.index", "/.timeindex", "/.txnindex", "/.snapshot"}) {
    require_value(fixture.open_file(PartitionFixture::log_directory + name)->write(0, "other"));
  }
  CHECK(fixture.verify_partition().findings.empty());
}

TEST_CASE("messages of an old format are read, and so are the batches that follow them") {
  KafkaPartitionFixture fixture;
  const std::string batches =
      fixture.read_file(KafkaPartitionFixture::segment_path_prefix + ".log").substr(fixture.batch_size);
  require_value(fixture.disk.replace_file(KafkaPartitionFixture::segment_path_prefix + ".log",
                                          record::encode_legacy_message(1, {Offset(100), 900, "old", "v"}) + batches));
  const auto records = fixture.dump_records(KafkaPartitionFixture::kafka_directory);
  CHECK(records.size() == 46);
  CHECK(records.at(Offset(100)) == "old=v");
  CHECK(fixture.findings.empty());
}

TEST_CASE("a corrupt byte in a message of an old format loses only that message") {
  for (const int magic : {0, 1}) {
    KafkaPartitionFixture fixture;
    std::string log;
    for (int offset = 100; offset < 105; ++offset)
      log += record::encode_legacy_message(magic, {Offset(offset), 1, "k", "v"});
    const std::size_t message_size = log.size() / 5;
    for (std::size_t position = 2 * message_size; position < 3 * message_size; ++position) {
      CAPTURE(position);
      std::string corrupt_segment = log;
      corrupt_segment[position] ^= 0x10;
      require_value(fixture.disk.replace_file(KafkaPartitionFixture::segment_path_prefix + ".log", corrupt_segment));
      fixture.findings.clear();
      const auto records = fixture.dump_records(KafkaPartitionFixture::kafka_directory);
      CHECK(records.size() == 4);
      CHECK(!records.contains(Offset(102)));
      CHECK(fixture.get_max_severity() == Severity::corruption);
    }

    // Corrupts the key length of the last message, which precedes "k", the value length and "v".
    std::string segment_with_corrupt_length = log;
    segment_with_corrupt_length[log.size() - 7] ^= 0x10;
    require_value(
        fixture.disk.replace_file(KafkaPartitionFixture::segment_path_prefix + ".log", segment_with_corrupt_length));
    fixture.findings.clear();
    CHECK(fixture.dump_records(KafkaPartitionFixture::kafka_directory).size() == 4);
    CHECK(fixture.get_max_severity() == Severity::corruption);
    CHECK(fixture.findings.at(0).message.contains("do not match its size"));

    fixture.findings.clear();
    require_value(
        fixture.disk.replace_file(KafkaPartitionFixture::segment_path_prefix + ".log", log.substr(0, log.size() - 1)));
    CHECK(fixture.dump_records(KafkaPartitionFixture::kafka_directory).size() == 4);
    CHECK(fixture.findings.at(0).message.starts_with("the last batch is torn"));
    require_value(fixture.disk.replace_file(KafkaPartitionFixture::segment_path_prefix + ".log",
                                            log.substr(0, log.size() - 1) + "x"));
    CHECK(fixture.dump_records(KafkaPartitionFixture::kafka_directory).size() == 4);
    CHECK(fixture.get_max_severity() == Severity::corruption);
  }
}

TEST_CASE("an offset lookup prints the index entry, the scan and the record") {
  KafkaPartitionFixture fixture;
  require_value(
      fixture.dump.print_offset_lookup(fixture.open_partition(KafkaPartitionFixture::kafka_directory), Offset(121)));
  const std::string text = fixture.take_output();
  CHECK(text.contains(".index\" entry=0 offset=114 position=212\nscan:     from=212 batches_passed=2 position=424\n"));
  CHECK(text.ends_with("record:   offset=121 timestamp=1041 key=\"k\" value=\"v\"\n"));
  CHECK(get_error_code(fixture.dump.print_offset_lookup(fixture.open_partition(KafkaPartitionFixture::kafka_directory),
                                                        Offset(150))) == ErrorCode::not_found);
}

TEST_CASE("dumped records match a read_committed consumer, and can be bounded by offset or timestamp") {
  PartitionFixture fixture;
  const auto committed_records = fixture.read_committed_records();
  CHECK(fixture.dump_records() == std::map(committed_records.begin(), committed_records.end()));
  const auto all_records = fixture.dump_records(PartitionFixture::log_directory, true);
  CHECK(all_records.size() > committed_records.size());
  const Offset timestamp_lookup = require_value(fixture.log->find_offset_by_timestamp(2500))->offset;
  fixture.dump.start_spec = OffsetSpec{OffsetSpec::Kind::offset, 61};
  fixture.dump.end_spec = OffsetSpec{OffsetSpec::Kind::time, 2500};
  CHECK(fixture.dump_records(PartitionFixture::log_directory, true) ==
        std::map(all_records.lower_bound(Offset(61)), all_records.lower_bound(timestamp_lookup)));
  fixture.dump.start_spec = OffsetSpec{OffsetSpec::Kind::before_end, 1};
  fixture.dump.end_spec = {};
  CHECK(fixture.dump_records().size() == 1);
}

TEST_CASE("a corrupt transaction marker does not change which records are committed") {
  for (const bool commit : {false, true}) {
    PartitionFixture fixture(1, 0);
    require_value(fixture.append_batch(make_batch("k", "first", {ProducerId(9), 0, 0, true})));
    require_value(fixture.end_transaction(9, 0, commit));
    const std::uint64_t marker_end = fixture.log->get_size_bytes();
    require_value(fixture.append_batch(make_batch("k", "second", {ProducerId(9), 0, 1, true})));
    require_value(fixture.end_transaction(9, 0, !commit));
    require_value(fixture.log->close());
    const auto expected_records = fixture.dump_records();
    require_value(fixture.open_file(PartitionFixture::get_segment_path(0, ".log"))->write(marker_end - 2, "!"));
    CHECK(fixture.dump_records() == expected_records);
    require_value(salvage_partition(fixture.disk, fixture.open_partition(), "/data/saved-0", fixture.dump.report));
    CHECK(fixture.dump_records("/data/saved-0") == expected_records);
  }
}

TEST_CASE("a log is valid after every operation, and after its broker is killed") {
  PartitionFixture fixture(3, 0);
  fixture.config.compact = true;
  fixture.config.retention_bytes = 5000;
  fixture.config.min_cleanable_ratio = 0.3;
  require_value(fixture.reopen_log());
  sim::Random random(3);
  for (int i = 0; i < 300; ++i) {
    CAPTURE(i);
    fixture.add_batch(random);
    fixture.sync_log();
    fixture.clock.advance_time(100ms);
    const auto task = random.next_bool(0.5)
                          ? fixture.log->create_maintenance_task(fixture.log->get_log_end_offset(),
                                                                 storage::MaintenanceScope::compaction)
                          : nullptr;
    if (task) task->run_disk_work();
    const VerificationResult verification = fixture.verify_partition();
    if (verification.get_severity() != Severity::note) FAIL(verification.findings[0].to_string());
    if (task) require_value(task->apply_result());
  }
}

TEST_CASE("replicas may be shorter, start later or be compacted further, but may not differ") {
  PartitionFixture fixture(1, 0);
  const auto create_replica = [&](const char* name, storage::LogConfig config,
                                  std::initializer_list<const char*> values) {
    fixture.log = require_value(storage::Log::create(fixture.context, name, PartitionFixture::topic, config));
    for (const char* value : values)
      require_value(fixture.append_batch(make_batch(std::string_view(value, 1), value, {}, 2)));
    fixture.run_log_maintenance();
    return fixture.open_partition(name);
  };
  const Partition full_replica = create_replica("/a", {}, {"a", "b", "c", "b", "d"});
  const auto compare_with_full_replica = [&](const Partition& other_replica) {
    fixture.findings.clear();
    require_value(compare_replicas(fixture.disk, full_replica, other_replica, fixture.dump.report));
    return fixture.findings.empty() ? "" : fixture.findings.back().message;
  };
  CHECK(compare_with_full_replica(full_replica).empty());
  CHECK(compare_with_full_replica(create_replica("/b", {}, {"a", "b"})) ==
        "shorter: it lacks 6 records that /a has after offset 3");
  CHECK(compare_with_full_replica(
            create_replica("/c", {.segment_bytes = 100, .compact = true}, {"a", "b", "c", "b", "d"})) ==
        "compacted further: it lacks 4 records that /a has in between");
  CHECK(fixture.get_max_severity() == Severity::note);
  CHECK(compare_with_full_replica(create_replica("/d", {}, {"a", "b", "cc"}))
            .starts_with("the replicas differ at offset 4: expected the value"));
  CHECK(fixture.get_max_severity() == Severity::corruption);
}

TEST_CASE("a data directory expands to its partitions, including those in node subdirectories") {
  PartitionFixture fixture(1, 0);
  for (const char* directory_name : {"node-1/a-0", "node-1/metadata", "b-1.7.deleted", "b-2.damaged", "node-2"}) {
    require_value(
        storage::Log::create(fixture.context, std::string("/data/") + directory_name, PartitionFixture::topic, {}));
  }
  std::string target_paths;
  for (const Target& target : require_value(find_targets(fixture.disk, std::vector<env::Path>{"/data/"})))
    target_paths += target.get_path();
  CHECK(target_paths == "/data/node-1/a-0/data/node-2/data/orders-0");
  CHECK(get_error_code(find_targets(fixture.disk, std::vector<env::Path>{"/"})) == ErrorCode::bad_input);
}

}  // namespace
TEST_CASE("skipped offsets are not reported as corruption") {
  PartitionFixture fixture;
  require_value(fixture.log->skip_to(Offset(10'000'000'000), fixture.epoch));
  fixture.append_batches(1);
  require_value(fixture.log->close());
  CHECK(fixture.verify_partition().findings.empty());
  CHECK(fixture.dump_records().size() == fixture.read_committed_records().size());
}

TEST_CASE("a corrupt last batch below the sync mark is not reported as torn") {
  PartitionFixture fixture;
  require_value(fixture.append_batch(storage::make_batch("k", std::string(2000, '\0'))));
  fixture.sync_log();
  const env::Path segment = fixture.list_files(".log").back();
  fixture.disk.flip_byte(segment, fixture.read_file(segment).size() - 10);
  CHECK(fixture.verify_partition().get_severity() == Severity::corruption);
}

}  // namespace mq::inspect
