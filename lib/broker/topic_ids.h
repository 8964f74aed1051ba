#pragma once
#include "metadata/image.h"
#include "protocol/messages/groups.h"

namespace mq::broker {

// Fills in the names of `topics`, which a request identifies by id, for authorization and fault injection.
void resolve_topic_names(auto& topics, const metadata::Image& image) {
  for (auto& requested_topic : topics) {
    const metadata::Topic* topic = image.find_topic(requested_topic.id);
    if (topic) requested_topic.name = topic->name;
    requested_topic.has_unknown_id = !topic;
  }
}

template <class Request>
void resolve_request_topics(Request& request, const metadata::Image& image) {
  if constexpr (std::same_as<Request, protocol::OffsetFetchRequest>) {
    for (auto& group : request.groups)
      if (group.topics) resolve_topic_names(*group.topics, image);
  } else {
    resolve_topic_names(request.topics, image);
  }
}

}  // namespace mq::broker
