#pragma once
#include "broker/dispatch.h"
#include "protocol/messages/topics.h"

namespace mq::broker {

// The handler of CreateTopics. It applies the client's quota, but does not authorize.
Task<protocol::CreateTopicsResponse> create_topics(RequestContext& context, protocol::CreateTopicsRequest& request,
                                                   ControllerClient& controller_client);

}  // namespace mq::broker
