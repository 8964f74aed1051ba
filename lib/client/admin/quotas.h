#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/admin/configs.h"
#include "protocol/messages/quotas.h"

// Describing and altering client quotas.
namespace mq::client {

using QuotaEntity = std::vector<protocol::QuotaEntityPart>;
using QuotaEntry = protocol::DescribeClientQuotasResponse::Entry;
// An empty value removes the quota.
using QuotaChanges = std::map<std::string, std::optional<double>>;

// Returns the entities that have all parts of `entity`, and unless `is_strict`, possibly others.
Task<Result<std::vector<QuotaEntry>>> list_quotas(Cluster& cluster, QuotaEntity entity, bool is_strict);
// Applies all changes or none, and returns once each reachable broker shows them.
Task<Result<>> alter_quotas(Cluster& cluster, QuotaEntity entity, QuotaChanges changes, ExecutionMode mode);

[[nodiscard]] std::optional<double> find_quota_rate(const std::vector<QuotaEntry>& entries, const std::string& name);

}  // namespace mq::client
