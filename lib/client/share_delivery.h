#pragma once
#include <functional>
#include <vector>

#include "protocol/messages/share_fetch.h"
#include "record/records.h"

namespace mq::client {

// The records that one fetch has acquired in one partition.
class ShareDelivery {
 public:
  enum class Decision {
    accept,
    stop,  // This record and all later ones stay locked until their locks expire or the session ends.
  };

  ShareDelivery(TopicPartition source, Uuid topic_id, protocol::ShareFetchResponse::Partition response)
      : source_(std::move(source)), topic_id_(topic_id), response_(std::move(response)) {}

  [[nodiscard]] const TopicPartition& get_source() const { return source_; }
  [[nodiscard]] Uuid get_topic_id() const { return topic_id_; }
  [[nodiscard]] const std::vector<protocol::AcquiredRecords>& get_acquired_records() const {
    return response_.acquired_records;
  }

  // Calls `decide` for each acquired record, and `on_batch` before the records of each batch. Fails at a corrupt batch.
  [[nodiscard]] Result<> visit_records(Buffer& scratch, const std::function<void(record::Batch)>& on_batch,
                                       const std::function<Decision(record::Record&)>& decide);
  // Returns the accepted records, and the acquired offsets that have no record.
  [[nodiscard]] std::vector<protocol::AcknowledgementBatch> take_acknowledgements() {
    return std::move(acknowledgements_);
  }

 private:
  void add_acknowledgement(Offset first_offset, Offset last_offset, protocol::AcknowledgeType type);
  // Acknowledges the acquired offsets below `offset` as gaps. Returns true if `offset` is acquired.
  bool advance_to(Offset offset);

  TopicPartition source_;
  Uuid topic_id_;
  protocol::ShareFetchResponse::Partition response_;
  std::size_t range_index_ = 0;
  Offset next_offset_{0};
  std::vector<protocol::AcknowledgementBatch> acknowledgements_;
};

}  // namespace mq::client
