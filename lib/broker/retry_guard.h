#pragma once
#include <string>
#include <utility>

#include "broker/connection.h"
#include "protocol/messages/produce.h"
#include "record/batch.h"
#include "replication/replica.h"

namespace mq::broker {

// After a batch gets a retriable error, the producer's later in-flight batches get a retriable error too. They must not
// be appended before the failed batch, as they would be in a log that has no state for the producer (KIP-360). They
// must not get OUT_OF_ORDER_SEQUENCE_NUMBER either: librdkafka then bumps its epoch and resends all in-flight batches,
// which duplicates some of them.
class RetryGuard {
 public:
  RetryGuard(Connection& connection, const std::string& topic, const protocol::ProduceRequest::Partition& partition)
      : awaited_retries_(connection.awaited_retries), topic_(topic), partition_(partition) {}

  // Fails with a retriable error if `batch` would be appended before an earlier batch that has to be retried.
  [[nodiscard]] Result<> check_order(replication::Replica& replica, record::Batch batch) const;
  // `error` is the error code with which the partition's batch is answered.
  void record_result(ErrorCode error);

 private:
  [[nodiscard]] std::pair<ProducerId, TopicPartition> make_key(record::Batch batch) const;

  decltype(Connection::awaited_retries)& awaited_retries_;
  const std::string& topic_;
  const protocol::ProduceRequest::Partition& partition_;
};

}  // namespace mq::broker
