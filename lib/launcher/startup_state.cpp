#include "launcher/startup_state.h"

#include "base/text.h"

namespace mq::launcher {
namespace {

constexpr std::string_view authentication_line = "authentication=required";
constexpr std::string_view override_prefix = "override.";
constexpr std::string_view file_prefix = "file.";

// Returns true for the configs that determine when records, committed offsets and producer state are deleted.
bool is_retention_config(std::string_view name) {
  return name.contains(".retention.") || name.starts_with("log.clean") || name.ends_with(".expiration.ms");
}

ConfigValues select_retention_configs(ConfigValues configs) {
  std::erase_if(configs, [](const auto& entry) { return !is_retention_config(entry.first); });
  return configs;
}

std::optional<std::string_view> find_value(const ConfigValues& configs, std::string_view name) {
  const auto entry = configs.find(name);
  return entry == configs.end() ? std::nullopt : std::optional<std::string_view>(entry->second);
}

// For each integer retention config, a larger value retains more and -1 means no limit.
bool is_shorter_retention(std::string_view value, std::string_view other_value) {
  const auto limit = parse_integer<std::int64_t>(value);
  const auto other_limit = parse_integer<std::int64_t>(other_value);
  return limit && other_limit && *limit != -1 && (*other_limit == -1 || *limit < *other_limit);
}

// Returns false if `line` is invalid.
bool parse_startup_line(std::string_view line, StartupState& state) {
  if (line == authentication_line) {
    state.requires_authentication = true;
    return true;
  }
  const bool is_override = line.starts_with(override_prefix);
  if (!is_override && !line.starts_with(file_prefix)) return false;
  const auto parts = split_text(line.substr((is_override ? override_prefix : file_prefix).size()), '=');
  if (parts.size() != 2) return false;
  const auto validated_config = validate_config(ConfigScope::broker, parts[0], parts[1]);
  if (validated_config) (is_override ? state.overrides : state.file_configs).insert(*validated_config);
  return validated_config.has_value();
}

}  // namespace

env::Path get_startup_state_path(const env::Path& directory) { return directory + "/startup.properties"; }

Result<StartupState> read_startup_state(const env::Path& directory) {
  const env::Path path = get_startup_state_path(directory);
  auto contents = env::get_system_disk().read_file(path);
  if (get_error_code(contents) == ErrorCode::not_found) return StartupState{};
  const std::string text = MQ_TRY(std::move(contents));
  StartupState state;
  for (const std::string_view line : split_text(text, '\n')) {
    if (parse_startup_line(line, state)) continue;
    return make_error(ErrorCode::corrupt_data,
                      "{} has the invalid line {}; delete the file and start the broker with all its configs",
                      quote(path), quote(line));
  }
  return state;
}

Result<> write_startup_state(env::Disk& disk, const env::Path& directory, const StartupState& state) {
  if (read_startup_state(directory) == state) return {};
  std::string text;
  if (state.requires_authentication) text += fmt::format("{}\n", authentication_line);
  for (const auto& [name, value] : state.overrides) text += fmt::format("{}{}={}\n", override_prefix, name, value);
  for (const auto& [name, value] : state.file_configs) text += fmt::format("{}{}={}\n", file_prefix, name, value);
  return disk.replace_file(get_startup_state_path(directory), text);
}

ConfigValues restore_retention_configs(StartupState& state, const Options& options) {
  for (const std::string& name : options.unset_names) {
    state.overrides.erase(name);
    state.file_configs.erase(name);
  }
  if (options.file_configs) {
    // A stored override is dropped if the config file's entry was edited, or if the override would delete data that the
    // file's configs retain.
    std::erase_if(state.overrides, [&](const auto& entry) {
      const auto& [name, value] = entry;
      const auto file_value = find_value(*options.file_configs, name);
      return (file_value && file_value != find_value(state.file_configs, name)) ||
             is_shorter_retention(value, LayeredConfig{.static_broker = &*options.file_configs}.get_string(name));
    });
    state.file_configs = select_retention_configs(*options.file_configs);
  }
  for (const auto& [name, value] : select_retention_configs(options.overrides)) state.overrides[name] = value;

  ConfigValues restored_configs = state.overrides;
  restored_configs.insert(state.file_configs.begin(), state.file_configs.end());
  std::erase_if(restored_configs,
                [&](const auto& entry) { return find_value(options.configs, entry.first) == entry.second; });
  return restored_configs;
}

}  // namespace mq::launcher
