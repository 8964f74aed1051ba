#pragma once
#include "mirror/notices.h"
#include "mirror/source.h"

namespace mq::mirror {

struct ConfigChanges {
  Configs configs;
  std::vector<std::string> removed_names;
};

// Decides which topic configs to change in a destination, so that it keeps the records that the source keeps.
class ConfigReconciler {
 public:
  struct Options {
    // Otherwise a config that is not set in the source is reverted only if this object has planned it before.
    bool is_backup = false;
    // Otherwise nothing follows from a config that the source does not report, and the destination's value stays.
    bool knows_source_defaults = true;
  };

  ConfigReconciler(Options options, Notices& notices) : options_(options), notices_(notices) {}

  // `entries` are the destination's, and `source_configs` the result of Source::read_configs().
  [[nodiscard]] ConfigChanges plan_changes(const std::string& topic, const client::ConfigEntries& entries,
                                           Configs source_configs);

 private:
  Options options_;
  Notices& notices_;
  std::map<std::string, std::set<std::string>> copied_names_;  // By topic.
};

}  // namespace mq::mirror
