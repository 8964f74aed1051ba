#include "replication/isr_tracker.h"

#include <doctest/doctest.h>

using namespace mq;
using namespace mq::replication;

namespace {

// Node 1 is the leader with log end offset 10, node 2 is in sync, and node 3 is not.
struct IsrTrackerFixture {
  IsrTrackerFixture() {
    for (const NodeId node : {node_2, node_3}) {
      image.apply_metadata_record(metadata::Broker{.id = node, .epoch = BrokerEpoch(0)});
      REQUIRE(isr_tracker.on_follow(node, BrokerEpoch(0), 1, now));
    }
  }
  void report_progress(NodeId node, int synced_offset) {
    isr_tracker.on_progress(node, 1, Offset(synced_offset), Offset(0), now);
  }
  auto check_isr(int high_watermark) { return isr_tracker.compute_isr_change(image, Offset(high_watermark), 10s, now); }

  const NodeId node_1{1}, node_2{2}, node_3{3};
  metadata::Partition partition{
      .replicas = {node_1, node_2, node_3}, .isr = {node_1, node_2}, .leader = node_1, .min_isr = 2};
  metadata::Image image;
  Instant now{1h};
  IsrTracker isr_tracker{node_1, {}, partition, Offset(10), now};
};

}  // namespace

TEST_CASE_FIXTURE(IsrTrackerFixture, "the high watermark is limited to the lowest synced offset in the ISR") {
  CHECK(!isr_tracker.get_max_high_watermark(Offset(10)).is_valid());
  report_progress(node_2, 8);
  CHECK(isr_tracker.get_max_high_watermark(Offset(10)) == Offset(8));
  CHECK(isr_tracker.get_max_high_watermark(Offset(6)) == Offset(6));
  isr_tracker.on_progress(node_2, 2, Offset(10), Offset(0), now);
  CHECK(isr_tracker.get_max_high_watermark(Offset(10)) == Offset(8));
}

TEST_CASE_FIXTURE(IsrTrackerFixture, "nothing is committed below the minimum ISR") {
  partition.isr = {node_1};
  partition.partition_epoch = 1;
  isr_tracker.update_partition(partition, now);
  CHECK(!isr_tracker.get_max_high_watermark(Offset(10)).is_valid());
}

TEST_CASE_FIXTURE(IsrTrackerFixture,
                  "a follower at the epoch start offset is proposed for the ISR, and then limits the high watermark") {
  report_progress(node_3, 9);
  CHECK(!check_isr(5));
  report_progress(node_3, 10);
  CHECK(check_isr(5)->isr == metadata::NodeIds{node_1, node_2, node_3});
  isr_tracker.on_append(Offset(20), now);
  report_progress(node_2, 20);
  isr_tracker.on_stream_closed(node_3, 1);
  CHECK(isr_tracker.get_max_high_watermark(Offset(20)) == Offset(10));
  CHECK(!check_isr(10));
  now += 1s;
  CHECK(check_isr(10)->isr.size() == 3);
}

TEST_CASE_FIXTURE(IsrTrackerFixture,
                  "a fetching follower stays in the ISR, and a stalled one limits the high watermark until removal") {
  int log_end_offset = 10;
  for (; log_end_offset < 100; ++log_end_offset, now += 1s) {
    isr_tracker.on_append(Offset(log_end_offset + 1), now);
    report_progress(node_2, log_end_offset);
    CHECK(!check_isr(log_end_offset));
  }
  now += 10s;
  CHECK(check_isr(log_end_offset)->isr == metadata::NodeIds{node_1});
  CHECK(isr_tracker.get_max_high_watermark(Offset(log_end_offset)) == Offset(log_end_offset - 1));
}
