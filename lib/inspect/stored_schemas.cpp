#include "inspect/stored_schemas.h"

#include "inspect/dump.h"

namespace mq::inspect {

std::optional<env::Path> find_schemas_partition(env::Disk& disk, const env::Path& path) {
  constexpr std::string_view name = "/_schemas-0";
  for (const env::Path& candidate : {path, path + std::string(name)})
    if (candidate.ends_with(name) && disk.list_directory(candidate)) return candidate;
  return std::nullopt;
}

Result<std::shared_ptr<coordinator::SchemaStore>> load_stored_schemas(env::Disk& disk, const Partition& partition,
                                                                      const FindingCallback& report) {
  auto store = std::make_shared<coordinator::SchemaStore>();
  RowPrinter unused_printer([](std::string_view /*text*/) { return Result<>(); }, false);
  const LogDumper dumper{.disk = disk, .printer = unused_printer, .report = report, .includes_deleted_records = true};
  MQ_TRY(dumper.for_each_data_record(partition, false, [&](record::RecordReader& reader, Offset, Offset) {
    for (record::Record record; reader.read_next_record(record);) {
      const Result<> result = store->apply_record(record.key.value_or(""), record.value);
      if (result) continue;
      report({Severity::note, partition.directory, 0,
              fmt::format("skipping offset {}: {}", record.offset, result.error().message)});
    }
    return Result<>();
  }));
  return store;
}

}  // namespace mq::inspect
