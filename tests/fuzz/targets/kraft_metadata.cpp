// Fuzzes the KRaft records from which `mq mirror` takes the topics, configs and ACLs of a Kafka directory.
#include "fuzz/target.h"
#include "mirror/stored_metadata.h"
#include "record/builder.h"
#include "sim/disk.h"

namespace mq::fuzz {
namespace {

// Each part of `input` is the value of one record.
Result<mirror::StoredMetadata> replay_records(std::string_view input) {
  record::BatchBuilder builder;
  for (const std::string& value : split_parts(input))
    builder.append_record(std::nullopt, value, 0, std::span<const record::Header>());
  sim::ManualClock clock;
  const mirror::DataDirectory directory{.replayed_disk = std::make_unique<sim::Disk>(clock)};
  env::Disk& disk = directory.get_disk();
  require_value(disk.make_directory("/__cluster_metadata-0"));
  require_value(disk.replace_file("/__cluster_metadata-0/00000000000000000000.log",
                                  builder.finish_batch(record::Compression::none).view()));
  const inspect::Target target{"/__cluster_metadata-0"};
  return mirror::read_kraft_metadata(
      {.replicas = {{{&directory, &target}, Offset(1)}}, .start = Offset(0), .end = Offset(1)});
}

}  // namespace

std::vector<std::string> get_seeds() {
  // The frame version, the record type and the record version precede the fields, and tagged fields follow them.
  const auto make_record = [](char type, const std::string& fields) { return std::string{1, type, 0} + fields + '\0'; };
  const std::string id(16, 'i');
  const std::string records =
      join_parts({make_record(2, "\2t" + id), make_record(3, std::string(4, '\0') + id),
                  make_record(4, "\2\2t\15retention.ms\0029"), make_record(18, id + "\2\2t\3\7User:a\2*\3\3")});
  mirror::StoredMetadata metadata = require_value(replay_records(records));
  MQ_CHECK(metadata.topics["t"].partition_count == 1 && metadata.topic_configs["t"]["retention.ms"] == "9");
  MQ_CHECK(metadata.acls.size() == 1 && metadata.acls.front().principal == "User:a");
  return {records, records + join_parts({make_record(9, id), make_record(19, id)})};
}

void run_target(std::string_view input) {
  if (input.empty()) return;
  const auto metadata = replay_records(input);
  MQ_CHECK(metadata || metadata.error().code == ErrorCode::corrupt_data);
}

}  // namespace mq::fuzz
