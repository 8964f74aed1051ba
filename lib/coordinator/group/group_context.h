#pragma once
#include <set>

#include "coordinator/deadlines.h"
#include "coordinator/record_buffer.h"
#include "env/clock_steps.h"
#include "env/corrected_clock.h"
#include "metadata/image.h"
#include "protocol/messages/groups.h"

namespace mq::coordinator {

struct GroupConfig {
  Millis initial_rebalance_delay = 0ms;
  Millis min_session_timeout = 1s;
  Millis max_session_timeout = 30min;
  std::size_t max_size = 100'000;
  std::size_t max_ids = 100'000;
  std::size_t max_metadata_size = 4096;
  Millis offsets_retention = 7 * 24h;
  Millis retention_check_interval = 10min;
  ConfigValues broker_configs;  // The defaults of the configs that a group may override.
};

// The API version and the client of a request.
struct Caller {
  codec::Version version = 0;
  std::string client_id;
  std::string host;
};

// The member identity in an offset commit.
struct Committer {
  const std::string& member;
  const OptionalString& instance;
  std::int32_t generation = -1;
  bool is_transactional = false;

  [[nodiscard]] bool is_anonymous() const { return generation < 0 && member.empty() && !instance; }
};

using TopicNames = std::set<std::string, std::less<>>;

// The state that all groups of one coordinator share.
struct GroupContext {
  env::CorrectedClock clock;
  GroupConfig config;
  metadata::ImagePtr image;
  std::uint64_t topics_version = 1;  // Increases when a topic is created, deleted or expanded.
  env::ClockStepDetector clock_steps{clock};
  CoordinatorRecordBuffer changes{clock};
  Deadlines deadlines;  // Keyed by group id.

  // The result is valid until `image` changes.
  [[nodiscard]] LayeredConfig get_group_config(std::string_view group) const {
    return image->get_group_config(group, config.broker_configs);
  }
};

}  // namespace mq::coordinator
