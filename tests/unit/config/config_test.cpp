#include "config/layered_config.h"

#include <doctest/doctest.h>

using namespace mq;

TEST_CASE("config aliases and units are normalized to the canonical name and unit") {
  using NormalizedConfig = std::pair<std::string, std::string>;
  CHECK(validate_config(ConfigScope::broker, "log.retention.hours", "2") ==
        NormalizedConfig{"log.retention.ms", "7200000"});
  CHECK(validate_config(ConfigScope::broker, "log.retention.hours", "-1") ==
        NormalizedConfig{"log.retention.ms", "-1"});
  CHECK(validate_config(ConfigScope::broker, "replica.lag.time.ms", "5s") ==
        NormalizedConfig{"replica.lag.time.max.ms", "5000"});
  CHECK(validate_config(ConfigScope::topic, "segment.bytes", "1MiB") == NormalizedConfig{"segment.bytes", "1048576"});
  CHECK(validate_config(ConfigScope::topic, "cleanup.policy", "compact, delete") ==
        NormalizedConfig{"cleanup.policy", "compact,delete"});
}

TEST_CASE("the error for an invalid config includes its name") {
  const auto get_error_message = [](ConfigScope scope, const char* name, const char* value) {
    return validate_config(scope, name, value).error().message;
  };
  CHECK(get_error_message(ConfigScope::topic, "retension.ms", "1").contains("did you mean 'retention.ms'"));
  CHECK(get_error_message(ConfigScope::broker, "retention.ms", "1").contains("did you mean 'log.retention.ms'"));
  CHECK(get_error_message(ConfigScope::broker, "log.sync", "maybe").contains("true or false"));
  CHECK(get_error_message(ConfigScope::broker, "log.retention.hours", "9223372036854775807")
            .contains("log.retention.hours"));
  CHECK(get_error_message(ConfigScope::topic, "min.cleanable.dirty.ratio", "nan").contains("from 0 to 1"));
}

TEST_CASE("every default is valid for its config") {
  for (const ConfigKey& config_key : get_config_keys()) {
    INFO(config_key.name);
    const ConfigScope scope = config_key.topic_name.empty() ? ConfigScope::broker : ConfigScope::topic;
    CHECK((config_key.default_value.empty() ||
           validate_config(scope, get_name_in_scope(scope, config_key), config_key.default_value)));
  }
}

TEST_CASE("the state of a mirror is not a broker config") {
  CHECK(validate_config(ConfigScope::topic, "mirror.state", "copying"));
  for (const char* name : {"log.mirror.state", "mirror.state", "log.mirror.checkpoint"})
    CHECK(get_error_code(validate_config(ConfigScope::broker, name, "copying")) == ErrorCode::invalid_config);
}

TEST_CASE("the most specific config layer takes precedence") {
  const ConfigValues topic_configs{{"retention.ms", "1"}};
  const ConfigValues cluster_configs{{"log.retention.ms", "2"}};
  const ConfigValues static_configs{{"log.retention.ms", "3"}};
  CHECK(LayeredConfig{&topic_configs, nullptr, &cluster_configs, &static_configs}.get<"log.retention.ms">() ==
        Millis(1));
  CHECK(LayeredConfig{nullptr, nullptr, &cluster_configs, &static_configs}.get<"log.retention.ms">() == Millis(2));
  CHECK(LayeredConfig{.static_broker = &static_configs}.get<"log.retention.ms">() == Millis(3));
  CHECK(LayeredConfig{}.get<"log.retention.ms">() == 168h);
}
