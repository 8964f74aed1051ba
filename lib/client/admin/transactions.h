#pragma once
#include "client/admin/partitions.h"
#include "protocol/messages/transactions.h"

namespace mq::client {

Task<Result<std::vector<protocol::ListTransactionsResponse::Transaction>>> list_transactions(Cluster& cluster);

// A transaction that is open in a partition. The oldest open transaction determines the last stable offset.
struct OpenTransaction {
  TopicPartition name;
  ProducerId producer;
  std::optional<std::string> id;  // The transactional id, or null if no coordinator knows the producer.
  Offset first_offset;
  Offset high_watermark;
  Timestamp last_write = -1;
  bool is_first = false;
};
Task<Result<std::vector<OpenTransaction>>> find_open_transactions(Cluster& cluster, PartitionSelection selection);
// The topics of `partitions` must be loaded.
Task<Result<std::vector<OpenTransaction>>> find_partition_transactions(Cluster& cluster,
                                                                       std::vector<TopicPartition> partitions);

Task<Result<protocol::DescribeTransactionsResponse::Transaction>> describe_transaction(Cluster& cluster,
                                                                                       std::string transactional_id);
// Fences the producer of `transactional_id`, and aborts its open transaction.
Task<Result<>> abort_transaction(Cluster& cluster, std::string transactional_id);

}  // namespace mq::client
