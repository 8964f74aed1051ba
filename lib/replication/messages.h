#pragma once
#include "codec/codec.h"
#include "metadata/records.h"
#include "replication/change_notifier.h"
#include "storage/format.h"

// The replication protocol. A follower subscribes once to each partition, with a token of its choice; the leader then
// pushes new records, and the follower reports its synced offset. The leader and the follower do not wait for each
// other, and an idle partition causes no traffic.
namespace mq::replication {

struct Subscribe {
  Token token = 0;
  metadata::PartitionId id;
  LeaderEpoch leader_epoch;
  Offset log_end;
  LeaderEpoch last_epoch;  // Leader epoch of the follower's last batch.
  // The following fields let a leader detect that its own log lacks records.
  Offset synced_offset;
  Offset high_watermark;
  LeaderEpoch committed_epoch;  // The leader epoch of the last record below `high_watermark`.
  void visit_fields(auto& f) {
    f(token)(id)(leader_epoch)(log_end)(last_epoch)
        .tagged(0, synced_offset)
        .tagged(1, high_watermark)
        .tagged(2, committed_epoch);
  }
};

struct Progress {
  Token token = 0;
  Offset synced_offset;
  Offset log_start;
  void visit_fields(auto& f) { f(token)(synced_offset)(log_start); }
};

struct Unsubscribe {
  Token token = 0;
  void visit_fields(auto& f) { f(token); }
};

using FollowerMessages = std::vector<std::variant<Subscribe, Progress, Unsubscribe>>;

// The first Update confirms that the follower's log does not diverge.
struct Update {
  Offset high_watermark;
  Offset log_start;
  Offset purged_offset;
  codec::Records records;
  // Set while this offset is above `high_watermark`. An earlier leader may have committed records up to this offset.
  Offset epoch_start;
  std::int64_t age_ms = 0;  // The time since the leader's last append to the segment of `records`.
  void visit_fields(auto& f) {
    f(high_watermark)(log_start)(purged_offset)(records).tagged(0, epoch_start).tagged(1, age_ms);
  }
};

// Each of the following messages ends the subscription. The follower applies it and subscribes again.

// The leader's largest epoch up to the follower's last epoch, and its end offset (KIP-101, KIP-279).
struct LogDivergence {
  LeaderEpoch epoch;
  Offset end;
  void visit_fields(auto& f) { f(epoch)(end); }
};

// The follower's next offset is no longer available, so it must truncate fully and restart at `start`.
struct ResetLog {
  Offset start;
  std::vector<storage::ProducerEntry> producers;
  void visit_fields(auto& f) { f(start)(producers); }
};

struct SubscriptionRejection {
  ErrorCode error = ErrorCode::none;
  void visit_fields(auto& f) { f(error); }
};

using LeaderMessage = std::variant<Update, LogDivergence, ResetLog, SubscriptionRejection>;

struct SubscriptionMessage {
  Token token = 0;
  LeaderMessage leader_message;
  void visit_fields(auto& f) { f(token)(leader_message); }
};

using LeaderMessages = std::vector<SubscriptionMessage>;

[[nodiscard]] codec::Frame encode_frame(const auto& message) {
  codec::Frame frame;
  codec::Writer(frame, {})(message);
  return frame;
}

}  // namespace mq::replication
