#include "common/offline_decoders.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "common/inspection.h"
#include "common/schema_flags.h"
#include "inspect/stored_schemas.h"

namespace mq::cmd {
namespace {

// Searches `relative_path` of `directory`.
std::optional<env::Path> find_schemas_near(const env::Path& directory, std::string_view relative_path) {
  std::error_code ignored_error;
  const env::Path path = std::filesystem::canonical(std::filesystem::path(directory) / relative_path, ignored_error);
  return path.empty() ? std::nullopt : inspect::find_schemas_partition(env::get_system_disk(), path);
}

}  // namespace

Result<env::Path> OfflineDecoders::find_schemas_path(const inspect::Target& target,
                                                     std::span<const inspect::Target> targets) const {
  MQ_TRY(arguments_.check_requires("--schemas-from", {"--decode"}));
  MQ_TRY(arguments_.check_excludes("--schemas-from", {"--schema-file", "--schema-registry-url"}));
  if (!arguments_.has_argument("--decode") || arguments_.has_argument("--schema-file") ||
      arguments_.has_argument("--schema-registry-url"))
    return "";
  if (const auto directory = arguments_.get_string("--schemas-from")) {
    if (const auto path = find_schemas_near(*directory, ".")) return *path;
    return make_error(ErrorCode::bad_input, "--schemas-from: {} has no directory _schemas-0", quote(*directory));
  }
  if (const auto path = find_schemas_near(target.directory, "..")) return *path;
  for (const inspect::Target& other_target : targets)
    if (const auto path = find_schemas_near(other_target.directory, ".")) return *path;
  return make_error(ErrorCode::bad_input,
                    "there is no _schemas-0 beside {}: give --schemas-from, --schema-registry-url or --schema-file",
                    quote(target.directory));
}

Result<tools::SchemaSource> OfflineDecoders::open_source(const env::Path& schemas_path) const {
  if (schemas_path.empty()) {
    const tools::RegistryConfig config{.url_flag = arguments_.get_string("--schema-registry-url")};
    return config.resolve_endpoints({}).transform(tools::SchemaSource::from_registry);
  }
  env::Disk& disk = env::get_system_disk();
  const inspect::Target target = MQ_TRY(inspect::find_targets(disk, {&schemas_path, 1})).at(0);
  const auto store = MQ_TRY(inspect::load_stored_schemas(disk, MQ_TRY(open_partition(target)), report_));
  return tools::SchemaSource{[store](const schema::SchemaId& id) { return store->find_schema(id); },
                             [store](const std::string& subject) { return !store->get_versions(subject).empty(); }};
}

Result<tools::RecordDecoder*> OfflineDecoders::find_decoder(const inspect::Target& target,
                                                            std::span<const inspect::Target> targets) {
  const env::Path schemas_path = MQ_TRY(find_schemas_path(target, targets));
  std::unique_ptr<tools::RecordDecoder>& decoder = decoders_by_schemas_path_[schemas_path];
  if (!decoder) decoder = MQ_TRY(parse_record_decoder(arguments_, [&] { return open_source(schemas_path); }));
  return decoder.get();
}

bool OfflineDecoders::has_undecoded_records() const {
  return std::ranges::any_of(decoders_by_schemas_path_,
                             [](const auto& entry) { return entry.second && entry.second->has_undecoded_records(); });
}

}  // namespace mq::cmd
