#pragma once
#include "protocol/messages/common.h"

// Messages for client quotas (KIP-546).
namespace mq::protocol {

inline constexpr std::string_view user_entity_type = "user";
inline constexpr std::string_view client_id_entity_type = "client-id";
inline constexpr std::string_view ip_entity_type = "ip";

struct QuotaEntityPart {
  std::string type;
  OptionalString name;  // Null for the default.
  void visit_fields(auto& f) { f(type)(name); }
};

struct DescribeClientQuotasResponse {
  struct Quota {
    std::string name;
    double rate = 0;
    void visit_fields(auto& f) { f(name)(rate); }
  };
  struct Entry {
    std::vector<QuotaEntityPart> entity;
    std::vector<Quota> quotas;
    void visit_fields(auto& f) { f(entity)(quotas); }
  };

  std::int32_t throttle_ms = 0;
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::optional<std::vector<Entry>> entries;
  void visit_fields(auto& f) { f(throttle_ms)(error)(message)(entries); }
};

struct DescribeClientQuotasRequest {
  static constexpr Api api{
      .key = 48, .name = "DescribeClientQuotas", .versions = until(1), .first_flexible_version = 1};
  using Response = DescribeClientQuotasResponse;
  enum class Match : std::int8_t { exact_name, default_entity, any };
  struct Filter {
    std::string type;
    Match match = Match::any;
    OptionalString name;
    void visit_fields(auto& f) { f(type)(match)(name); }
  };

  std::vector<Filter> filters;
  bool is_strict = false;  // Excludes the entities that have a part without a filter.
  void visit_fields(auto& f) { f(filters)(is_strict); }
};

struct AlterClientQuotasResponse {
  struct Entry {
    ErrorCode error = ErrorCode::none;
    OptionalString message;
    std::vector<QuotaEntityPart> entity;
    void visit_fields(auto& f) { f(error)(message)(entity); }
  };

  std::int32_t throttle_ms = 0;
  std::vector<Entry> results;
  void visit_fields(auto& f) { f(throttle_ms)(results); }
};

struct AlterClientQuotasRequest {
  static constexpr Api api{.key = 49, .name = "AlterClientQuotas", .versions = until(1), .first_flexible_version = 1};
  using Response = AlterClientQuotasResponse;
  struct Change {
    std::string name;
    double rate = 0;
    bool is_removal = false;
    void visit_fields(auto& f) { f(name)(rate)(is_removal); }
  };
  struct Entry {
    std::vector<QuotaEntityPart> entity;
    std::vector<Change> changes;
    void visit_fields(auto& f) { f(entity)(changes); }
  };

  std::vector<Entry> entries;
  bool validate_only = false;
  Uuid request_id;
  void visit_fields(auto& f) { f(entries)(validate_only).tagged(request_id_tag, request_id); }
};

}  // namespace mq::protocol
