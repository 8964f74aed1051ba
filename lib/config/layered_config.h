#pragma once
#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "base/types.h"
#include "config/config_keys.h"

namespace mq {

enum class ConfigScope { broker, topic, group };

[[nodiscard]] constexpr std::span<const ConfigKey> get_config_keys() { return config_keys::table; }
// Returns an empty string if `config_key` does not exist in `scope`.
[[nodiscard]] std::string_view get_name_in_scope(ConfigScope scope, const ConfigKey& config_key);
[[nodiscard]] const ConfigKey* find_config_key(ConfigScope scope, std::string_view name);
// Returns whether `name` is a broker config or a Kafka alias of a broker config.
[[nodiscard]] bool is_broker_config(std::string_view name);

using ConfigValues = std::map<std::string, std::string, std::less<>>;

// Returns the canonical name and value: log.retention.hours=1 becomes log.retention.ms=3600000, and 1MiB becomes
// 1048576. Fails with invalid_config.
[[nodiscard]] Result<std::pair<std::string, std::string>> validate_config(ConfigScope scope, std::string_view name,
                                                                          std::string_view value);

// Returns the duration of an offset reset strategy such as "by_duration:PT1H", and nothing for any other strategy.
[[nodiscard]] std::optional<Millis> parse_reset_duration(std::string_view strategy);

// A broker config name as a template argument. An unknown name does not compile.
struct ConfigName {
  consteval ConfigName(const char* name)  // NOLINT(google-explicit-constructor): converts the string literal.
      : index(std::ranges::find(get_config_keys(), name, &ConfigKey::name) - get_config_keys().begin()) {
    if (index == get_config_keys().size()) throw "unknown config name";
  }
  std::size_t index;
};

// The effective config of a broker, a topic or a group, looked up by broker config name. It borrows its layers, which
// must hold validated values.
struct LayeredConfig {
  // The numeric values match Kafka's ConfigSource.
  enum class Source : std::int8_t {
    topic = 1,
    dynamic_broker = 2,
    dynamic_default = 3,
    static_broker = 4,
    default_value = 5,
    group = 8
  };
  struct Value {
    std::string_view text;
    Source source = Source::default_value;
  };

  const ConfigValues* topic = nullptr;
  const ConfigValues* dynamic_broker = nullptr;
  const ConfigValues* dynamic_default = nullptr;
  const ConfigValues* static_broker = nullptr;
  const ConfigValues* group = nullptr;

  [[nodiscard]] Value get_value(const ConfigKey& config_key) const;
  // `name` must come from validated ConfigValues.
  [[nodiscard]] std::string_view get_string(std::string_view name) const;

  // Returns the value of config `name` in the type of its key, as in get<"log.retention.ms">(). An integer config whose
  // default depends on the cluster is returned as an optional.
  template <ConfigName name>
  [[nodiscard]] auto get() const {
    using enum ConfigKey::Kind;
    constexpr const ConfigKey& key = config_keys::table[name.index];
    if constexpr (key.kind == flag) {
      return get_value(key).text == "true";
    } else if constexpr (key.kind == ratio) {
      return get_ratio(key);
    } else if constexpr (key.kind == millis) {
      return Millis(find_integer(key).value_or(0));
    } else if constexpr ((key.kind == number || key.kind == bytes) && key.default_value.empty()) {
      return find_integer(key);
    } else if constexpr (key.kind == number || key.kind == bytes) {
      return find_integer(key).value_or(0);
    } else {
      return get_value(key).text;
    }
  }

 private:
  [[nodiscard]] std::optional<std::int64_t> find_integer(const ConfigKey& config_key) const;
  [[nodiscard]] double get_ratio(const ConfigKey& config_key) const;
};

}  // namespace mq
