#pragma once
#include "protocol/messages/common.h"

// Messages that describe and alter topic and broker configs.
namespace mq::protocol {

enum class ResourceType : std::int8_t { unknown, topic = 2, broker = 4, broker_logger = 8, metrics = 16, group = 32 };

enum class ConfigSource : std::int8_t {
  unset = -1,
  unknown,
  topic,
  dynamic_broker,
  dynamic_default_broker,
  static_broker,
  default_value,
  group = 8,
};

enum class ConfigType : std::int8_t { unknown, boolean, string, int32, int16, int64, real, list, class_name, password };

enum class ConfigOperation : std::int8_t { set, remove, append, subtract };

struct ConfigValue {
  std::string name;
  OptionalString value;
  void visit_fields(auto& f) { f(name)(value); }
};

struct DescribeConfigsResponse {
  struct Synonym {
    std::string name;
    OptionalString value;
    ConfigSource source = ConfigSource::unknown;
    void visit_fields(auto& f) { f(name)(value)(source); }
  };
  struct Config {
    std::string name;
    OptionalString value;
    bool read_only = false;
    bool is_default = false;
    ConfigSource source = ConfigSource::unset;
    bool is_sensitive = false;
    std::vector<Synonym> synonyms;
    ConfigType type = ConfigType::unknown;
    OptionalString documentation;
    void visit_fields(auto& f) {
      f(name)(value)(read_only)(is_default, until(0))(source, since(1))(is_sensitive)(synonyms, since(1));
      f(type, since(3))(documentation, since(3));
    }
  };
  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::vector<Config> configs;
    void visit_fields(auto& f) { f(error)(message)(type)(name)(configs); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Resource> resources;
  void visit_fields(auto& f) { f(throttle_ms)(resources); }
};

struct DescribeConfigsRequest {
  static constexpr Api api{.key = 32, .name = "DescribeConfigs", .versions = until(4), .first_flexible_version = 4};
  using Response = DescribeConfigsResponse;
  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    std::optional<std::vector<std::string>> keys;  // Null or empty selects all configs.
    void visit_fields(auto& f) { f(type)(name)(keys); }
  };

  std::vector<Resource> resources;
  bool include_synonyms = false;
  bool include_documentation = false;
  void visit_fields(auto& f) { f(resources)(include_synonyms, since(1))(include_documentation, since(3)); }
};

struct AlterConfigsResponse {
  struct Resource {
    ResourceType type = ResourceType::unknown;
    std::string name;
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    void visit_fields(auto& f) { f(error)(message)(type)(name); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Resource> resources;
  void visit_fields(auto& f) { f(throttle_ms)(resources); }
};

template <class Config>
struct ResourceOf {
  ResourceType type = ResourceType::unknown;
  std::string name;
  std::vector<Config> configs;
  void visit_fields(auto& f) { f(type)(name)(configs); }
};

// Replaces all configs of a resource.
struct AlterConfigsRequest {
  static constexpr Api api{.key = 33, .name = "AlterConfigs", .versions = until(2), .first_flexible_version = 2};
  using Response = AlterConfigsResponse;
  using Resource = ResourceOf<ConfigValue>;

  std::vector<Resource> resources;
  bool validate_only = false;
  Uuid request_id;
  void visit_fields(auto& f) { f(resources)(validate_only).tagged(request_id_tag, request_id); }
};

struct IncrementalAlterConfigsRequest {
  static constexpr Api api{
      .key = 44, .name = "IncrementalAlterConfigs", .versions = until(1), .first_flexible_version = 1};
  using Response = AlterConfigsResponse;
  struct Config {
    std::string name;
    ConfigOperation operation = ConfigOperation::set;
    OptionalString value;
    void visit_fields(auto& f) { f(name)(operation)(value); }
  };
  using Resource = ResourceOf<Config>;

  std::vector<Resource> resources;
  bool validate_only = false;
  Uuid request_id;
  void visit_fields(auto& f) { f(resources)(validate_only).tagged(request_id_tag, request_id); }
};

struct ListConfigResourcesResponse {
  struct Resource {
    ResourceType type = ResourceType::metrics;
    std::string name;
    void visit_fields(auto& f) { f(name)(type, since(1)); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  std::vector<Resource> resources;
  void visit_fields(auto& f) { f(throttle_ms)(error)(resources); }
};

struct ListConfigResourcesRequest {
  static constexpr Api api{.key = 74, .name = "ListConfigResources", .versions = until(1), .first_flexible_version = 0};
  using Response = ListConfigResourcesResponse;

  std::vector<ResourceType> types;  // Empty selects all types. Version 0 requests only client metrics.
  void visit_fields(auto& f) { f(types, since(1)); }
};

}  // namespace mq::protocol
