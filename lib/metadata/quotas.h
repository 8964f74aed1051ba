#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// Client quotas, by user and client id.
namespace mq::metadata {

enum class QuotaType : std::int8_t { produce, fetch, request, controller_mutation };

// Kafka's names, indexed by QuotaType.
inline constexpr std::array<std::string_view, 4> quota_names{"producer_byte_rate", "consumer_byte_rate",
                                                             "request_percentage", "controller_mutation_rate"};

// A part is absent if the quota does not depend on it, and empty for the default of all users or all client ids.
struct QuotaEntity {
  std::optional<std::string> user;
  std::optional<std::string> client_id;

  friend auto operator<=>(const QuotaEntity&, const QuotaEntity&) = default;
  void visit_fields(auto& f) { f(user)(client_id); }
};

using QuotaTable = std::map<QuotaEntity, std::map<QuotaType, double>>;

struct ClientQuota {
  QuotaEntity owner;  // The clients with the same owner share the rate. It has their own names in place of defaults.
  double rate = 0;
};

// Returns the most specific quota for a client, in Kafka's order of precedence.
[[nodiscard]] std::optional<ClientQuota> find_client_quota(const QuotaTable& quotas, QuotaType type,
                                                           const std::string& user, const std::string& client_id);

}  // namespace mq::metadata
