#pragma once
#include <doctest/doctest.h>

#include "coordinator/group/group_coordinator.h"
#include "sim/clock.h"

namespace mq::coordinator {

// A group coordinator with its log in memory, and a topic "t" of four partitions.
struct GroupCoordinatorFixture {
  GroupCoordinatorFixture() {
    create_topic("t", 4);
    fail_over();
  }

  Uuid create_topic(const std::string& name, std::int32_t partition_count) {
    const Uuid id = image.find_topic(name) ? image.find_topic(name)->id : clock.generate_uuid();
    image.apply_metadata_record(metadata::TopicRecord{id, name});
    for (std::int32_t index = 0; index < partition_count; ++index)
      image.apply_metadata_record(metadata::PartitionRecord{{id, index}});
    publish_image();
    return id;
  }
  void publish_image() {
    if (groups) groups->set_image(std::make_shared<metadata::Image>(image));
  }

  void flush_records() {
    for (Buffer& batch : groups->take_changes()) log.push_back(std::move(batch));
  }
  void append_batch(Buffer batch) {
    flush_records();
    REQUIRE(groups->replay_batch(record::Batch::wrap_unchecked(log.emplace_back(std::move(batch)).view())));
  }
  void fail_over() {
    if (groups) flush_records();
    groups.emplace(env::CorrectedClock(clock, skew), config, std::make_shared<metadata::Image>(image));
    for (const Buffer& batch : log) REQUIRE(groups->replay_batch(record::Batch::wrap_unchecked(batch.view())));
    groups->finish_loading();
  }
  void advance_time(Duration duration) {
    const Instant deadline = clock.now() + duration;
    while (groups->get_next_tick_time() <= deadline) {
      clock.advance_time(groups->get_next_tick_time() - clock.now());
      groups->handle_tick();
    }
    clock.advance_time(deadline - clock.now());
  }

  ErrorCode commit_offset(std::int64_t offset, const std::string& member = "", std::int32_t generation = -1,
                          std::int32_t partition = 0) {
    const protocol::OffsetCommitRequest request{
        .group = "g", .generation = generation, .member = member, .topics = {{"t", {{partition, Offset(offset)}}}}};
    return groups->get_offset_manager().commit_offsets(request).topics.at(0).partitions.at(0).error;
  }
  [[nodiscard]] protocol::OffsetFetchResponse::Partition fetch_offset(bool require_stable = false) const {
    return groups->get_offset_manager()
        .fetch_offsets({.group = "g", .topics = {{{"t", {0}}}}}, require_stable)
        .topics.at(0)
        .partitions.at(0);
  }
  [[nodiscard]] std::string get_state() const {
    const auto listed_groups = groups->list_groups({});
    return listed_groups.empty() ? "Dead" : listed_groups.at(0).state;
  }

  sim::ManualClock clock;
  env::ClockSkew skew;
  GroupConfig config;
  metadata::Image image;
  std::vector<Buffer> log;
  std::optional<GroupCoordinator> groups;
};

}  // namespace mq::coordinator
