#pragma once
#include "broker/access/authorizer.h"

namespace mq::broker {

// Removes from a Prometheus text page each sample whose topic or group label names a resource that `authorizer` may not
// describe. As in Kafka's listings, Describe on the cluster shows all names.
[[nodiscard]] std::string remove_unauthorized_samples(std::string page, const Authorizer& authorizer);

}  // namespace mq::broker
