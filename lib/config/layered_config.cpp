#include "config/layered_config.h"

#include <algorithm>
#include <vector>

#include "base/iso_duration.h"
#include "base/text.h"
#include "base/units.h"

namespace mq {
namespace {

using Kind = ConfigKey::Kind;

struct Alias {
  std::string_view name;
  std::string_view canonical_name;
  std::int64_t factor;
};

constexpr Alias aliases[] = {
    {"log.retention.hours", "log.retention.ms", 3'600'000},
    {"log.retention.minutes", "log.retention.ms", 60'000},
    {"log.roll.hours", "log.roll.ms", 3'600'000},
    {"replica.lag.time.ms", "replica.lag.time.max.ms", 1},
};

std::optional<double> parse_ratio(std::string_view text) {
  double ratio = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ratio);
  if (error == std::errc{} && end == text.data() + text.size() && ratio >= 0 && ratio <= 1) return ratio;
  return std::nullopt;
}

Result<std::string> check_number(const ConfigKey& config_key, std::string_view text, std::int64_t factor) {
  std::optional<std::int64_t> number = parse_integer<std::int64_t>(text);
  if (number && *number > 0 && __builtin_mul_overflow(*number, factor, &*number)) number.reset();
  if (!number && config_key.kind == Kind::millis) {
    if (const auto duration = parse_duration(text)) number = duration->count();
  }
  if (!number && config_key.kind == Kind::bytes) {
    if (const auto size = parse_size(text)) number = *size;
  }
  if (number && config_key.min_value <= *number && *number <= config_key.max_value) return std::to_string(*number);
  const char* expected_kind = config_key.kind == Kind::millis  ? "a duration (such as 10s) or milliseconds"
                              : config_key.kind == Kind::bytes ? "a size (such as 64MiB) or bytes"
                                                               : "an integer";
  if (config_key.max_value == ConfigKey{}.max_value)
    return make_error(ErrorCode::invalid_config, "{}, at least {}", expected_kind, config_key.min_value);
  return make_error(ErrorCode::invalid_config, "{} from {} to {}", expected_kind, config_key.min_value,
                    config_key.max_value);
}

Result<std::string> check_choices(const ConfigKey& config_key, std::string_view text) {
  const auto allowed_values = split_text(config_key.choices, ',');
  const auto selected_values = split_text(text, ',');
  std::string joined_values;
  bool is_valid = selected_values.size() == 1 ||
                  (config_key.kind == Kind::choices && (!selected_values.empty() || !config_key.topic_name.empty()));
  for (const std::string_view choice : selected_values) {
    is_valid = is_valid && std::ranges::count(allowed_values, choice) > 0;
    joined_values += fmt::format("{}{}", joined_values.empty() ? "" : ",", choice);
  }
  if (is_valid) return joined_values;
  return make_error(ErrorCode::invalid_config, "{} of {}", config_key.kind == Kind::choice ? "one" : "any",
                    config_key.choices);
}

Result<> check_text(const ConfigKey& config_key, std::string_view text) {
  if (config_key.name == "group.share.auto.offset.reset" && text != "earliest" && text != "latest" &&
      !parse_reset_duration(text)) {
    return make_error(ErrorCode::invalid_config, "earliest, latest, or an ISO 8601 duration as in by_duration:PT1H");
  }
  if (config_key.name == "group.errors.deadletterqueue.topic.name" && text.starts_with("__"))
    return make_error(ErrorCode::invalid_config, "a topic name that does not start with __");
  return {};
}

// Returns the canonical form of `text`. On failure, the error message describes the valid values.
Result<std::string> check_value(const ConfigKey& config_key, std::string_view text, std::int64_t factor) {
  std::string value(text);
  switch (config_key.kind) {
    case Kind::flag:
      value = to_lower_case(value);
      if (value == "true" && config_key.name == "remote.storage.enable")
        return make_error(ErrorCode::invalid_config, "false, because mq has no tiered storage");
      if (value == "true" || value == "false") return value;
      return make_error(ErrorCode::invalid_config, "true or false");
    case Kind::ratio:
      if (parse_ratio(text)) return value;
      return make_error(ErrorCode::invalid_config, "a number from 0 to 1");
    case Kind::choice:
    case Kind::choices:
      if (text.empty() && config_key.default_value.empty()) return value;
      return check_choices(config_key, text);
    case Kind::text:
      return check_text(config_key, text).transform([&] { return value; });
    default:
      return check_number(config_key, text, factor);
  }
}

std::unexpected<Error> make_unknown_config_error(ConfigScope scope, std::string_view name) {
  const bool is_broker_scope = scope == ConfigScope::broker;
  const char* scope_name = is_broker_scope ? "broker" : scope == ConfigScope::topic ? "topic" : "group";
  const ConfigKey* other_scope_key = find_config_key(is_broker_scope ? ConfigScope::topic : ConfigScope::broker, name);
  if (other_scope_key && !get_name_in_scope(scope, *other_scope_key).empty()) {
    return make_error(ErrorCode::invalid_config, "unknown {} config {}; did you mean '{}'?", scope_name, quote(name),
                      get_name_in_scope(scope, *other_scope_key));
  }
  std::vector<std::string_view> known_names;
  for (const ConfigKey& config_key : get_config_keys()) known_names.push_back(get_name_in_scope(scope, config_key));
  for (const Alias& alias : aliases) known_names.push_back(is_broker_scope ? alias.name : "");
  std::erase(known_names, "");
  return make_error(ErrorCode::invalid_config, "unknown {} config {}{}", scope_name, quote(name),
                    format_suggestion(name, known_names));
}

}  // namespace

std::optional<Millis> parse_reset_duration(std::string_view strategy) {
  constexpr std::string_view prefix = "by_duration:";
  if (!strategy.starts_with(prefix)) return std::nullopt;
  const Result<Millis> duration = parse_iso_duration(strategy.substr(prefix.size()));
  return duration ? std::optional(*duration) : std::nullopt;
}

std::string_view get_name_in_scope(ConfigScope scope, const ConfigKey& config_key) {
  if (scope == ConfigScope::group) return config_key.get_group_name();
  if (scope == ConfigScope::topic) return config_key.topic_name;
  // These are the state of one topic. As a broker's default, they would apply to the internal topics too.
  return config_key.topic_name.starts_with("mirror.") ? "" : config_key.name;
}

const ConfigKey* find_config_key(ConfigScope scope, std::string_view name) {
  for (const ConfigKey& config_key : get_config_keys()) {
    if (get_name_in_scope(scope, config_key) == name && !name.empty()) return &config_key;
  }
  return nullptr;
}

bool is_broker_config(std::string_view name) {
  return find_config_key(ConfigScope::broker, name) || std::ranges::count(aliases, name, &Alias::name) > 0;
}

Result<std::pair<std::string, std::string>> validate_config(ConfigScope scope, std::string_view name,
                                                            std::string_view value) {
  const auto* matching_alias = std::ranges::find(aliases, name, &Alias::name);
  const Alias alias =
      matching_alias != std::end(aliases) && scope == ConfigScope::broker ? *matching_alias : Alias{name, name, 1};
  const ConfigKey* config_key = find_config_key(scope, alias.canonical_name);
  if (!config_key) return make_unknown_config_error(scope, name);
  auto canonical_value = check_value(*config_key, trim_whitespace(value), alias.factor);
  if (!canonical_value) {
    return make_error(ErrorCode::invalid_config, "{} cannot be {}: expected {}", name, quote(value),
                      canonical_value.error().message);
  }
  return std::pair{std::string(alias.canonical_name), std::move(*canonical_value)};
}

LayeredConfig::Value LayeredConfig::get_value(const ConfigKey& config_key) const {
  const std::pair<const ConfigValues*, Source> layers[] = {{topic, Source::topic},
                                                           {group, Source::group},
                                                           {dynamic_broker, Source::dynamic_broker},
                                                           {dynamic_default, Source::dynamic_default},
                                                           {static_broker, Source::static_broker}};
  for (const auto& [values, source] : layers) {
    if (!values) continue;
    const auto entry = values->find(source == Source::topic   ? config_key.topic_name
                                    : source == Source::group ? config_key.get_group_name()
                                                              : config_key.name);
    if (entry != values->end()) return {entry->second, source};
  }
  return {config_key.default_value, Source::default_value};
}

std::string_view LayeredConfig::get_string(std::string_view name) const {
  const ConfigKey* config_key = find_config_key(ConfigScope::broker, name);
  MQ_CHECK(config_key);
  return get_value(*config_key).text;
}

std::optional<std::int64_t> LayeredConfig::find_integer(const ConfigKey& config_key) const {
  return parse_integer<std::int64_t>(get_value(config_key).text);
}

double LayeredConfig::get_ratio(const ConfigKey& config_key) const {
  return parse_ratio(get_value(config_key).text).value_or(0);
}

}  // namespace mq
