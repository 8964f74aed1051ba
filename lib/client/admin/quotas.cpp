#include "client/admin/quotas.h"

#include "client/admin/controller_requests.h"

namespace mq::client {
namespace {

protocol::DescribeClientQuotasRequest make_describe_quotas_request(const QuotaEntity& entity, bool is_strict) {
  using Match = protocol::DescribeClientQuotasRequest::Match;
  protocol::DescribeClientQuotasRequest request{.is_strict = is_strict};
  for (const auto& [type, name] : entity)
    request.filters.push_back({type, name ? Match::exact_name : Match::default_entity, name});
  return request;
}

}  // namespace

Task<Result<std::vector<QuotaEntry>>> list_quotas(Cluster& cluster, QuotaEntity entity, bool is_strict) {
  const auto response = co_await cluster.call_any_broker(make_describe_quotas_request(entity, is_strict));
  const Result<> result = response ? check_response(*response) : make_error(response.error());
  if (!result) co_return make_action_error("list the quotas", result.error());
  co_return response->entries.value_or(std::vector<QuotaEntry>());
}

Task<Result<>> alter_quotas(Cluster& cluster, QuotaEntity entity, QuotaChanges changes, ExecutionMode mode) {
  protocol::AlterClientQuotasRequest request{{{entity}}, mode == ExecutionMode::dry_run};
  for (const auto& [name, rate] : changes) request.entries.front().changes.push_back({name, rate.value_or(0), !rate});
  const auto response = co_await call_controller(cluster, request);
  if (!response) co_return make_action_error("change the quotas", response.error());
  if (mode == ExecutionMode::dry_run) co_return Result<>();
  const auto is_applied = [&](const protocol::DescribeClientQuotasResponse& description) {
    return !description.entries || std::ranges::all_of(changes, [&](const auto& change) {
      return find_quota_rate(*description.entries, change.first) == change.second;
    });
  };
  co_return co_await wait_for_all_brokers(cluster, make_describe_quotas_request(entity, true), is_applied);
}

std::optional<double> find_quota_rate(const std::vector<QuotaEntry>& entries, const std::string& name) {
  for (const QuotaEntry& entry : entries) {
    for (const auto& quota : entry.quotas)
      if (quota.name == name) return quota.rate;
  }
  return std::nullopt;
}

}  // namespace mq::client
