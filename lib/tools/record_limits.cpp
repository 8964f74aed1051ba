#include "tools/record_limits.h"

#include "base/text.h"
#include "client/admin/controller_requests.h"
#include "protocol/messages/configs.h"

namespace mq::tools {

bool RecordLimits::may_reject(const client::Record& record, Timestamp now) const {
  if (requires_key && !record.key) return true;
  if (may_exceed_size(record::BatchBuilder::estimate_max_size(record.key, record.value, record.headers))) return true;
  if (record.timestamp.value_or(-1) < 0) return false;
  const Millis age(now - *record.timestamp);
  return age > max_timestamp_age || -age > max_timestamp_lead;
}

Task<RecordLimits> fetch_record_limits(client::Cluster& cluster, std::string topic) {
  const std::vector<std::string> names{"cleanup.policy",
                                       "max.message.bytes",
                                       "message.timestamp.type",
                                       "message.timestamp.before.max.ms",
                                       "message.timestamp.after.max.ms",
                                       "message.timestamp.difference.max.ms"};
  const protocol::DescribeConfigsRequest request{{{protocol::ResourceType::topic, topic, names}}};
  const auto response = co_await cluster.call_any_broker(request);
  RecordLimits limits;
  if (!response || response->resources.empty() || !client::check_response(*response)) co_return limits;
  std::map<std::string, std::string> configs;
  for (const auto& config : response->resources.front().configs) configs[config.name] = config.value.value_or("");
  const auto get_limit = [&](const std::string& name) {
    return parse_integer<std::int64_t>(configs[name]).value_or(std::numeric_limits<std::int64_t>::max());
  };
  limits.requires_key = configs["cleanup.policy"].contains("compact");
  // The producer's or the topic's codec expands incompressible data by less than this margin.
  const std::size_t max_message_bytes = get_limit("max.message.bytes");
  limits.max_batch_size = max_message_bytes - std::min(max_message_bytes, max_message_bytes / 32 + 128);
  if (configs["message.timestamp.type"] == "LogAppendTime") co_return limits;
  // Kafka before 3.6 has only this limit, which applies to past and future timestamps.
  const std::int64_t max_difference = get_limit("message.timestamp.difference.max.ms");
  limits.max_timestamp_age = Millis(std::min(max_difference, get_limit("message.timestamp.before.max.ms")));
  limits.max_timestamp_lead = Millis(std::min(max_difference, get_limit("message.timestamp.after.max.ms")));
  co_return limits;
}

}  // namespace mq::tools
