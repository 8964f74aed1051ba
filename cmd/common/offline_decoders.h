#pragma once
#include <map>
#include <memory>
#include <span>

#include "cli/command.h"
#include "inspect/partition.h"
#include "tools/record_decoder.h"

namespace mq::cmd {

inline constexpr Flag schemas_from_flag{
    "--schemas-from", "DIR", "With --decode, the data directory that has the topic _schemas, if not that of PATH.",
    false, CompletionType::directory};

// The decoders of dump-log. Each data directory has its own, since the ids of different clusters are unrelated.
class OfflineDecoders {
 public:
  OfflineDecoders(const Arguments& arguments, inspect::FindingCallback report)
      : arguments_(arguments), report_(std::move(report)) {}

  // Returns null unless records are to be decoded. A data directory without `_schemas` uses that of another of
  // `targets`, as the nodes of a cluster need not all have a replica.
  [[nodiscard]] Result<tools::RecordDecoder*> find_decoder(const inspect::Target& target,
                                                           std::span<const inspect::Target> targets);
  [[nodiscard]] bool has_undecoded_records() const;

 private:
  [[nodiscard]] Result<env::Path> find_schemas_path(const inspect::Target& target,
                                                    std::span<const inspect::Target> targets) const;
  [[nodiscard]] Result<tools::SchemaSource> open_source(const env::Path& schemas_path) const;

  const Arguments& arguments_;
  inspect::FindingCallback report_;
  // The path is empty for a schema file or a registry.
  std::map<env::Path, std::unique_ptr<tools::RecordDecoder>> decoders_by_schemas_path_;
};

}  // namespace mq::cmd
