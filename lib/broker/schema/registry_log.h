#pragma once
#include <memory>

#include "coordinator/schema/registry_api.h"
#include "replication/replica.h"

namespace mq::broker {

// Keeps a SchemaStore equal to the leader's log of _schemas, and executes requests on it. The store changes only by
// appended records, so a failed append leaves nothing to roll back. Blocks on the disk, and is not thread-safe.
class RegistryLog {
 public:
  struct Leadership {
    replication::ReplicaPtr replica;  // Null if the topic does not exist, in which case the store is empty.
    LeaderEpoch epoch;
  };

  // Executes `request` on the whole log. The response may be sent once get_end_offset() is committed.
  [[nodiscard]] Result<coordinator::RegistryResult> execute_request(
      const Leadership& leadership, const coordinator::RegistryRequest& request,
      const coordinator::RegistryAuthorizer& is_authorized);
  // Appends the records of the last execute_request() as one batch, and returns its end offset.
  [[nodiscard]] Result<Offset> append_records(const Leadership& leadership,
                                              const std::vector<coordinator::RegistryRecord>& records, Timestamp now);
  [[nodiscard]] Offset get_end_offset() const { return end_offset_; }

 private:
  [[nodiscard]] Result<> apply_batch(record::Batch batch);

  std::weak_ptr<replication::Replica> replica_;
  LeaderEpoch epoch_;
  Offset end_offset_{0};
  coordinator::SchemaStore store_;
  std::size_t malformed_record_count_ = 0;
};

}  // namespace mq::broker
