#include "metadata/quotas.h"

namespace mq::metadata {

std::optional<ClientQuota> find_client_quota(const QuotaTable& quotas, QuotaType type, const std::string& user,
                                             const std::string& client_id) {
  using Part = std::optional<std::string>;
  for (const Part& user_part : {Part(user), Part(""), Part()}) {
    for (const Part& client_part : {Part(client_id), Part(""), Part()}) {
      const auto entry = quotas.find({user_part, client_part});
      if (entry == quotas.end() || !entry->second.contains(type)) continue;
      return ClientQuota{{user_part ? Part(user) : Part(), client_part ? Part(client_id) : Part()},
                         entry->second.at(type)};
    }
  }
  return std::nullopt;
}

}  // namespace mq::metadata
