#include "mirror/config_reconciler.h"

#include <ranges>

#include "base/json.h"
#include "config/layered_config.h"

namespace mq::mirror {

ConfigChanges ConfigReconciler::plan_changes(const std::string& topic, const client::ConfigEntries& entries,
                                             Configs source_configs) {
  ConfigChanges changes{.configs = std::move(source_configs)};
  if (!options_.knows_source_defaults) return changes;
  std::set<std::string>& copied_names = copied_names_[topic];
  copied_names.insert_range(changes.configs | std::views::keys);
  for (const auto& [name, entry] : entries) {
    if (changes.configs.contains(name) || name.starts_with("mirror.")) continue;
    const bool is_own = entry.is_topic_override && !options_.is_backup && !copied_names.contains(name);
    if (!std::ranges::contains(inherited_config_names, name)) {
      if (entry.is_topic_override && !is_own) changes.removed_names.push_back(name);
      continue;
    }
    // Removing such a config would expose the default of the destination's brokers, which is not known here.
    const std::string source_value(find_config_key(ConfigScope::topic, name)->default_value);
    if (entry.has_value(source_value)) continue;
    if (is_own) {
      notices_.print_once(fmt::format("topic {} keeps {}={} in the destination, although the source has {}", topic,
                                      name, escape_unprintable(entry.value), source_value));
    } else {
      changes.configs[name] = source_value;
    }
  }
  return changes;
}

}  // namespace mq::mirror
