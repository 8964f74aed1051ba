// Fuzzes a partition directory through the offline tools and log recovery. Each part of an input is a file: its name, a
// newline, and its contents. A salvaged copy must open, and a log that opens must be usable.
#include "fuzz/batches.h"
#include "fuzz/target.h"
#include "inspect/dump.h"
#include "inspect/dump_entries.h"
#include "inspect/repair.h"
#include "inspect/salvage.h"
#include "inspect/verify.h"
#include "sim/disk.h"
#include "storage/log.h"

namespace mq::fuzz {
namespace {

using storage::Log;

constexpr const char* log_directory = "/data/t-0";
constexpr const char* salvage_directory = "/data/saved-0";
constexpr storage::LogConfig log_config{
    .segment_bytes = 400, .index_interval_bytes = 100, .compact = true, .min_cleanable_ratio = 0};

struct StorageFixture {
  StorageFixture() { require_value(disk.make_directory("/data")); }

  // Syncs `log` and runs the maintenance tasks that are due, including compaction.
  void run_log_maintenance(Log& log) {
    const auto run_task = [](const std::unique_ptr<storage::MaintenanceTask>& task) {
      return task && (task->start_writeback(), task->run_disk_work(), task->apply_result());
    };
    run_task(log.create_sync_task());
    clock.advance_time(1min);
    log.on_high_watermark(log.get_log_end_offset());
    for (int task_count = 0;
         run_task(log.create_maintenance_task(log.get_log_end_offset(), storage::MaintenanceScope::compaction));
         ++task_count)
      MQ_CHECK(task_count < 1000);
  }

  std::string serialize_files() {
    std::vector<std::string> parts;
    for (const auto& entry : require_value(disk.list_directory(log_directory))) {
      parts.push_back(fmt::format("{}\n{}", entry.name,
                                  require_value(disk.read_file(fmt::format("{}/{}", log_directory, entry.name)))));
    }
    return join_parts(parts);
  }

  sim::ManualClock clock;
  sim::Disk disk{clock};
  storage::FileCache cache{disk, 8};
  storage::Context context{disk, clock, cache, 4096};
};

void run_offline_tools(StorageFixture& fixture, bool is_json_format) {
  inspect::RowPrinter printer([](std::string_view) { return Result<>(); }, is_json_format);
  const inspect::LogDumper dumper{fixture.disk, printer, [](const inspect::Finding&) {}, {}, {}, true};
  const auto partition = inspect::Partition::open(fixture.disk, {log_directory});
  if (!partition) return;
  std::ignore = dumper.print_batches(*partition);
  std::ignore = dumper.print_offset_lookup(*partition, Offset(5));
  std::ignore =
      dumper.for_each_data_record(*partition, false, [](record::RecordReader&, Offset, Offset) { return Result<>(); });
  std::ignore = summarize_partition(fixture.disk, *partition, dumper.report);
  for (const std::string& name : partition->file_names) {
    if (const inspect::Target file{log_directory, name}; !file.is_log())
      std::ignore = inspect::print_entries(dumper, file);
  }
  if (salvage_partition(fixture.disk, *partition, salvage_directory, dumper.report)) {
    // If the source has no topic id, salvage asks the user to supply one, so the copy is not opened.
    const bool has_topic_id =
        fixture.disk.read_file(fmt::format("{}/{}", salvage_directory, storage::metadata_file)).has_value();
    if (has_topic_id) require_value(Log::open(fixture.context, salvage_directory, log_config, {}));
  }
  const auto verifications =
      inspect::Verifier{fixture.disk}.verify_partitions(std::vector<inspect::Target>{{log_directory}});
  if (verifications && is_json_format)
    std::ignore = repair_indexes(fixture.disk, {log_directory}, verifications->front());
}

void exercise_log(StorageFixture& fixture, Log& log) {
  for (Offset read_offset = log.get_log_start_offset(); read_offset < log.get_log_end_offset();) {
    const auto slice = log.read(read_offset, log.get_log_end_offset(), 200, true);
    if (!slice || slice->bytes.size == 0) break;
    MQ_CHECK(slice->end > read_offset);
    read_offset = slice->end;
  }
  std::ignore = log.find_offset_by_timestamp(1050);
  std::ignore = log.find_max_timestamp();
  std::ignore = log.collect_aborted_transactions(log.get_log_start_offset(), log.get_log_end_offset());
  std::string batch = make_sample_batch(record::Compression::none);
  std::ignore = log.append_as_leader(batch, std::max(log.get_last_epoch(), LeaderEpoch(9)));
  std::ignore = log.truncate_to(std::max(log.get_log_start_offset(), log.get_log_end_offset() - 5));
  fixture.run_log_maintenance(log);
  std::ignore = log.close();
}

}  // namespace

std::vector<std::string> get_seeds() {
  std::vector<std::string> inputs;
  StorageFixture fixture;
  const auto log = require_value(Log::create(fixture.context, log_directory, {1, 2}, log_config));
  for (int step = 0; step < 6; ++step) {
    const ProducerId producer(1 + step / 2);
    std::string batch =
        make_sample_batch(static_cast<record::Compression>(step % 5), {producer, 0, step % 2 * 3, true});
    require_value(log->append_as_leader(batch, LeaderEpoch(step / 3)));
    Buffer marker = record::build_marker({producer, 0, step == 3, 0}, 1000);
    if (step == 1 || step == 3) require_value(log->append_as_leader(marker.span(), LeaderEpoch(step / 3)));
    inputs.push_back(fixture.serialize_files());
    if (step % 2 == 0) continue;
    fixture.run_log_maintenance(*log);
    inputs.push_back(fixture.serialize_files());
  }
  require_value(log->close());
  inputs.push_back(fixture.serialize_files());
  return inputs;
}

void run_target(std::string_view input) {
  StorageFixture fixture;
  require_value(fixture.disk.make_directory(log_directory));
  for (std::string& part : split_parts(input)) {
    const std::size_t newline_position = part.find('\n');
    if (newline_position == std::string::npos) continue;
    const std::string name = part.substr(0, newline_position);
    const std::span<char> contents = std::span(part).subspan(newline_position + 1);
    if (name.ends_with(".log") && input.size() % 4 != 0) rewrite_batch_crcs(contents);
    if (name.contains('/')) continue;
    std::ignore =
        fixture.disk.replace_file(fmt::format("{}/{}", log_directory, name), {contents.data(), contents.size()});
  }
  run_offline_tools(fixture, input.size() % 3 == 0);
  if (const auto log = Log::open(fixture.context, log_directory, log_config, {})) exercise_log(fixture, **log);
}

}  // namespace mq::fuzz
