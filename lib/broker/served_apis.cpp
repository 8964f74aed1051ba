#include "broker/served_apis.h"

#include <algorithm>

#include "broker/dispatch.h"

namespace mq::broker {

const std::vector<Handler>& get_all_handlers() {
  static const std::vector<Handler> sorted_handlers = [] {
    std::vector<Handler> handlers;
#define MQ_ADD_HANDLER(Request) handlers.push_back(apis::bind_handler(ApiTag<protocol::Request>{}));
    MQ_SERVED_APIS(MQ_ADD_HANDLER)
#undef MQ_ADD_HANDLER
    std::ranges::sort(handlers, {}, [](const Handler& handler) { return handler.api.key; });
    return handlers;
  }();
  return sorted_handlers;
}

}  // namespace mq::broker
