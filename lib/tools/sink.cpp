#include "tools/sink.h"

#include "base/diagnostics.h"
#include "env/pipes.h"
#include "tools/record_limits.h"
#include "tools/terminal.h"

namespace mq::tools {
namespace {

constexpr std::size_t output_block_size = 256 << 10;
constexpr std::size_t max_unwritten_bytes = 4 << 20;
constexpr Duration reader_check_interval = 100ms;

Task<Result<>> commit_if_group_member(client::GroupMember* group, client::EpochOffsets offsets) {
  if (!group || offsets.empty()) co_return Result<>();
  co_return co_await group->commit_offsets(std::move(offsets));
}

// Writes on a separate thread, so that formatting continues meanwhile, and a slow reader does not stop heartbeats.
class StdoutSink final : public Sink {
 public:
  StdoutSink(client::Cluster& cluster, format::Printer printer, Job on_state_change)
      : cluster_(cluster),
        printer_(std::move(printer)),
        on_state_change_(std::move(on_state_change)),
        write_completed_(cluster.get_scope().get_loop()),
        blocking_worker_(cluster.get_scope().get_loop()) {}

  Task<Result<>> open() override {
    schedule_reader_check();
    co_return Result<>();
  }
  void set_source(const TopicPartition& source) override {
    printer_.set_source(source);
    if (std::exchange(is_submit_scheduled_, true)) return;
    cluster_.get_scope().post([this] {
      is_submit_scheduled_ = false;
      submit_block();
    });
  }
  void set_batch(record::Batch batch) override { printer_.set_batch(batch); }
  void set_json_parts(format::JsonParts json_parts) override { printer_.set_json_parts(json_parts); }
  void write(const record::Record& record) override {
    printer_.print_record(record, block_);
    if (block_.size() >= output_block_size) [[unlikely]]
      submit_block();
  }
  bool has_capacity() override { return unwritten_bytes_ < max_unwritten_bytes; }
  Result<> get_status() override {
    if (status_ && is_reader_closed_) return make_error(ErrorCode::broken_pipe);
    return status_;
  }

  // `offsets` cover only records that were passed to write(), and the consumer is paused. Once every block is written
  // and the pipe is empty, the reader has therefore received all of these records.
  Task<Result<>> commit_output(client::GroupMember* group, client::EpochOffsets offsets) override {
    co_await wait_until_written();
    if (group && !offsets.empty()) co_await wait_until_read();
    if (!status_) co_return status_;
    co_return co_await commit_if_group_member(group, offsets);
  }
  Task<Result<>> flush_output() override {
    co_await wait_until_written();
    co_await wait_until_read();
    co_return status_;
  }
  Task<Result<>> close() override { co_return Result<>(); }
  void cancel_output() override {
    is_cancelled_ = true;
    if (unwritten_bytes_ > 0)
      finish_write(0, make_error(ErrorCode::interrupted, "interrupted while standard output was blocked"));
  }

 private:
  Task<> wait_until_written() {
    submit_block();
    while (unwritten_bytes_ > 0 && status_) co_await write_completed_.wait();
  }

  // No event signals that a pipe has become empty, so this function polls.
  Task<> wait_until_read() {
    Instant notice_time = cluster_.get_scope().now() + wait_notice_delay;
    for (async::Backoff backoff; status_;) {
      // `is_closed` is read first, because a reader may empty the pipe and exit between the two checks.
      const bool is_closed = env::is_stdout_closed();
      if (!env::has_unread_stdout()) break;
      if (is_closed) {
        status_ = make_error(ErrorCode::broken_pipe);
      } else if (is_cancelled_) {
        status_ = make_error(ErrorCode::interrupted, "interrupted while standard output had unread records");
      } else {
        if (cluster_.get_scope().now() >= notice_time) {
          notice_time = Instant::max();
          print_diagnostic(
              "waiting for the reader of standard output to read the records before committing their offsets");
        }
        co_await cluster_.get_scope().sleep(backoff.get_next_delay());
      }
    }
  }

  void submit_block() {
    if (block_.empty()) return;
    unwritten_bytes_ += block_.size();
    Buffer next_block;
    if (!free_buffers_.empty()) {
      next_block = std::move(free_buffers_.back());
      free_buffers_.pop_back();
    }
    blocking_worker_.run_blocking_job(
        [this, write_status = write_status_, block = std::exchange(block_, std::move(next_block))]() mutable -> Job {
          // After a failed write, no later block may be written.
          if (*write_status) *write_status = write_stdout(block.view());
          return [this, result = *write_status, block = std::move(block)]() mutable {
            finish_write(block.size(), result);
            block.clear();
            free_buffers_.push_back(std::move(block));
          };
        });
  }

  void finish_write(std::size_t size, const Result<>& result) {
    const bool was_full = !has_capacity();
    unwritten_bytes_ -= size;
    if (status_) status_ = result;
    write_completed_.notify_all();
    if (was_full || !status_) on_state_change_();
  }

  // Polls for a closed pipe, which is otherwise detected only by a write.
  void schedule_reader_check() {
    cluster_.get_scope().post_after(reader_check_interval, [this] {
      is_reader_closed_ = env::is_stdout_closed();
      is_reader_closed_ ? on_state_change_() : schedule_reader_check();
    });
  }

  client::Cluster& cluster_;
  format::Printer printer_;
  Job on_state_change_;
  Buffer block_;
  std::vector<Buffer> free_buffers_;
  std::size_t unwritten_bytes_ = 0;
  bool is_submit_scheduled_ = false;
  bool is_reader_closed_ = false;
  bool is_cancelled_ = false;
  Result<> status_;
  std::shared_ptr<Result<>> write_status_ = std::make_shared<Result<>>();  // Accessed only by the writer thread.
  async::Event write_completed_;
  env::BlockingWorker blocking_worker_;
};

class TopicSink final : public Sink {
 public:
  TopicSink(client::Cluster& cluster, std::string topic, const ClientConfig& client_config, bool preserves_partitions,
            Job on_state_change)
      : source_cluster_(cluster),
        topic_(std::move(topic)),
        is_transactional_(client_config.producer.transactional_id.has_value()),
        has_responses_(client_config.producer.acks != 0),
        preserves_partitions_(preserves_partitions),
        on_state_change_(std::move(on_state_change)),
        producer_(cluster.get_scope().get_loop(), client_config.cluster, client_config.producer) {
    producer_.on_delivery([this](const client::Delivery&) { on_state_change_(); });
    producer_.on_failure([this] { on_state_change_(); });
  }

  Task<Result<>> open() override {
    MQ_AWAIT(open_result, producer_.open(topic_));
    if (has_responses_) co_return Result<>();
    const RecordLimits limits = co_await fetch_record_limits(producer_.get_cluster(), topic_);
    producer_.limit_batch_size(topic_, limits.max_batch_size);
    co_return Result<>();
  }
  // The source topic's partitioner is unknown, so a key stays in its original partition only if the partition number is
  // kept. If the partition counts differ, keys are partitioned again, and the keyless records of a source partition go
  // to one partition, which preserves their order.
  void set_source(const TopicPartition& source) override {
    const std::size_t partition_count = producer_.get_cluster().get_topics().at(topic_).partitions.size();
    const auto [entry, is_new] = source_indexes_.try_emplace(source, static_cast<std::int32_t>(sources_.size()));
    if (is_new) sources_.push_back(source);
    source_index_ = entry->second;
    partition_ = source.partition % partition_count;
    repartitions_keys_ =
        !preserves_partitions_ || partition_count != source_cluster_.get_topics().at(source.topic).partitions.size();
  }
  void write(const record::Record& source) override {
    headers_.clear();
    for (const record::Header& header : source.headers) headers_.push_back(header);
    client::Record copied_record{.topic = topic_, .key = source.key, .value = source.value, .headers = headers_};
    if (!source.key || !repartitions_keys_) copied_record.partition = partition_;
    if (source.timestamp >= 0) copied_record.timestamp = source.timestamp;
    if (!send_status_) return;
    copied_record.input = {source_index_, source.offset.value};
    if (const auto send_result = producer_.send_record(copied_record); !send_result)
      send_status_ = locate_error(send_result.error(), copied_record.input);
  }
  bool has_capacity() override { return producer_.has_capacity() && send_status_; }
  Result<> get_status() override {
    if (!send_status_ || producer_.get_status()) return send_status_;
    return locate_error(producer_.get_status().error(), producer_.get_rejected_input());
  }

  Task<Result<>> commit_output(client::GroupMember* group, client::EpochOffsets offsets) override {
    const Result<> result = co_await try_commit_offsets(group, offsets);
    // The copied records may be lost, so no later offset may be committed, unless reading restarts from the last
    // commit.
    if (!result && !client::is_loss_of_membership(result.error().code)) send_status_ = result;
    co_return result;
  }
  Task<Result<>> flush_output() override { return commit_output(nullptr, {}); }
  Task<Result<>> close() override {
    if (!is_transactional_) co_return Result<>();
    co_return co_await producer_.wait_for_markers();
  }

 private:
  // If `input` is set, prefixes `error` with the source partition and offset of that record.
  [[nodiscard]] std::unexpected<Error> locate_error(const Error& error,
                                                    std::optional<client::InputPosition> input) const {
    if (!input) return make_error(error);
    return make_error(error.code, "{}, offset {}: {}", sources_.at(input->source).to_string(), input->index,
                      error.message);
  }

  // A successful flush means that every copied record was acknowledged. A successful `send_status_` means that no
  // record was dropped before the flush.
  Task<Result<>> try_commit_offsets(client::GroupMember* group, client::EpochOffsets positions) {
    Result<> result = co_await producer_.flush_records();
    result = result ? send_status_ : locate_error(result.error(), producer_.get_rejected_input());
    if (!is_transactional_) {
      if (!result) co_return result;
      co_return co_await commit_if_group_member(group, positions);
    }
    if (result && !positions.empty()) result = co_await add_offsets(*group, positions);
    // The pending offsets belong to the topics that were read if their ids are still the same.
    if (result && !positions.empty()) result = co_await group->check_topic_ids();
    if (result) co_return co_await producer_.commit_transaction();
    if (client::is_transient(result.error().code) && result.error().code != ErrorCode::unknown_topic_id)
      co_return result;
    const Result<> abort_result = co_await producer_.abort_transaction();
    co_return abort_result || !client::is_loss_of_membership(result.error().code) ? result : abort_result;
  }

  Task<Result<>> add_offsets(client::GroupMember& group, client::EpochOffsets positions) {
    while (true) {
      const client::ConsumerGroupMetadata group_metadata = group.get_group_metadata();
      const Result<> add_result = co_await producer_.add_offsets(group_metadata, positions);
      if (!co_await group.should_retry_commit(get_error_code(add_result), group_metadata.generation))
        co_return add_result;
    }
  }

  client::Cluster& source_cluster_;
  std::string topic_;
  bool is_transactional_;
  bool has_responses_;
  bool preserves_partitions_;
  Job on_state_change_;
  client::Producer producer_;
  std::vector<TopicPartition> sources_;
  std::map<TopicPartition, std::int32_t> source_indexes_;
  std::int32_t source_index_ = 0;
  std::int32_t partition_ = 0;
  bool repartitions_keys_ = false;
  std::vector<record::Header> headers_;
  Result<> send_status_;
};

}  // namespace

std::unique_ptr<Sink> make_stdout_sink(client::Cluster& cluster, format::Printer printer, Job on_state_change) {
  return std::make_unique<StdoutSink>(cluster, std::move(printer), std::move(on_state_change));
}

std::unique_ptr<Sink> make_topic_sink(client::Cluster& cluster, std::string topic, const ClientConfig& client_config,
                                      bool preserves_partitions, Job on_state_change) {
  return std::make_unique<TopicSink>(cluster, std::move(topic), client_config, preserves_partitions,
                                     std::move(on_state_change));
}

}  // namespace mq::tools
