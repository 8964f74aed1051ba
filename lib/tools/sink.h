#pragma once
#include "client/group_member.h"
#include "format/printer.h"
#include "tools/client_config.h"

namespace mq::tools {

// The time to wait for blocked standard output after a signal.
inline constexpr Duration blocked_output_timeout = 1s;

// The destination of `mq consume`. It calls `on_state_change` when it has capacity again or has failed.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual Task<Result<>> open() = 0;
  virtual void set_source(const TopicPartition& source) = 0;
  virtual void set_batch(record::Batch /*batch*/) {}
  virtual void set_json_parts(format::JsonParts /*json_parts*/) {}
  virtual void write(const record::Record& record) = 0;
  // Called after each batch. Returns false if write() should not be called until `on_state_change` has been called.
  [[nodiscard]] virtual bool has_capacity() = 0;
  [[nodiscard]] virtual Result<> get_status() = 0;

  // Waits until all written records have been flushed. With a `group`, it also waits until the reader of a pipe has
  // read the records, and only then commits `offsets`.
  virtual Task<Result<>> commit_output(client::GroupMember* group, client::EpochOffsets offsets) = 0;
  // Waits until all written records have been flushed, and the reader of a pipe has read them.
  virtual Task<Result<>> flush_output() = 0;
  // Called after the last commit. Waits until that commit is visible to consumers.
  virtual Task<Result<>> close() = 0;
  // Stops waiting for a blocked reader.
  virtual void cancel_output() {}
};

[[nodiscard]] std::unique_ptr<Sink> make_stdout_sink(client::Cluster& cluster, format::Printer printer,
                                                     Job on_state_change);
// With a transactional id, records and offsets are committed together. With `preserves_partitions`, a record keeps its
// partition if its source topic has as many partitions as `topic`.
[[nodiscard]] std::unique_ptr<Sink> make_topic_sink(client::Cluster& cluster, std::string topic,
                                                    const ClientConfig& client_config, bool preserves_partitions,
                                                    Job on_state_change);

}  // namespace mq::tools
