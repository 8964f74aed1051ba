#pragma once
#include <atomic>

#include "broker/config.h"
#include "broker/quorum_contact.h"
#include "env/clock_skew.h"
#include "metadata/image.h"

namespace mq::broker {

// A broker's config, and its current view of the cluster. BrokerServer updates it, and other components read it on any
// thread.
struct BrokerState {
  const Config config;
  metadata::CurrentImage image;
  env::ClockSkew clock_skew;
  QuorumContact quorum_contact;
  Uuid cluster_id;  // Set before `has_begun_serving`.
  std::atomic<NodeId> controller_id;
  std::atomic<bool> has_begun_serving = false;
  std::atomic<bool> is_removed = false;

  [[nodiscard]] NodeId get_self() const { return config.self; }
  [[nodiscard]] LayeredConfig get_static_config() const { return {.static_broker = &config.static_configs}; }
  [[nodiscard]] metadata::ImagePtr get_image() const { return image.get(); }
  [[nodiscard]] NodeId get_controller_id() const { return controller_id; }
  [[nodiscard]] bool is_managed_topic(std::string_view topic) const { return get_image()->is_broker_managed(topic); }
  [[nodiscard]] bool is_serving() const { return has_begun_serving && !is_removed; }
};

}  // namespace mq::broker
