#include "tools/produce_job.h"

#include <limits>

#include "base/diagnostics.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "client/admin/topics.h"
#include "env/pipes.h"
#include "format/parser.h"
#include "tools/line_encoder.h"
#include "tools/record_limits.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace mq::tools {
namespace {

// A block of this size is still in the CPU cache when it is encoded.
constexpr std::size_t input_block_size = 256 << 10;
// A window of this size is still in the L1 cache when its lines are appended to a batch.
constexpr std::size_t plain_line_window_size = 8 << 10;
// Pending batches are sent when the input has been idle for this long.
constexpr Millis input_idle_timeout = 1ms;

// Prints the partition and offset of each record, in input order.
class DeliveryReporter {
 public:
  DeliveryReporter(const std::string& topic, ProduceJob::Report report)
      : topic_(ReportValue(topic).json), is_json_(report == ProduceJob::Report::json) {}

  void add_pending_record(std::int32_t partition) { pending_partitions_.push_back(partition); }

  Result<> report_delivery(const client::Delivery& delivery) {
    delivered_ranges_[delivery.topic_partition.partition].emplace_back(delivery.base_offset, delivery.record_count);
    std::string lines;
    for (; !pending_partitions_.empty() && !delivered_ranges_[pending_partitions_.front()].empty();
         pending_partitions_.pop_front()) {
      auto& ranges = delivered_ranges_[pending_partitions_.front()];
      auto& [offset, count] = ranges.front();
      lines += is_json_ ? fmt::format("{{\"topic\":{},\"partition\":{},\"offset\":{}}}\n", topic_,
                                      pending_partitions_.front(), offset)
                        : fmt::format("{}\t{}\n", pending_partitions_.front(), offset);
      if (offset.is_valid()) offset = offset + 1;
      if (--count == 0) ranges.pop_front();
    }
    return write_stdout(lines);
  }

 private:
  std::string topic_;
  bool is_json_;
  std::deque<std::int32_t> pending_partitions_;
  std::map<std::int32_t, std::deque<std::pair<Offset, std::int32_t>>> delivered_ranges_;
};

class ConsoleProducer {
 public:
  ConsoleProducer(env::SystemLoop& loop, const ProduceJob& job, const ClientConfig& client_config,
                  RecordEncoder encoder, LineEncoder line_encoder, std::uint64_t total_size)
      : job_(job),
        client_config_(client_config),
        encoder_(std::move(encoder)),
        line_encoder_(std::move(line_encoder)),
        producer_(loop, client_config.cluster, client_config.producer),
        state_changed_(loop),
        interrupt_handler_(loop, [this] { state_changed_.notify_all(); }),
        blocking_worker_(loop),
        progress_("Sent", ProgressReporter::Unit::bytes, total_size) {
    for (const auto& [name, value] : job.headers) job_headers_.push_back({name, value});
    producer_.on_failure([this] { state_changed_.notify_all(); });
    if (job.report == ProduceJob::Report::none) return;
    delivery_reporter_.emplace(job.topic, job.report);
    producer_.on_delivery([this](const client::Delivery& delivery) {
      if (report_status_) report_status_ = delivery_reporter_->report_delivery(delivery);
      if (!report_status_) state_changed_.notify_all();
    });
  }

  Task<Result<int>> run_job() {
    MQ_AWAIT(open_result, open_topic());
    spawn(report_stalls());
    Result<> send_result;
    for (const std::string& file : job_.files) {
      if (send_result && can_continue() && remaining_count_ > 0) send_result = co_await send_file(file);
    }
    const Result<> flush_result = co_await producer_.flush_records();
    if (!flush_result) send_result = locate_rejected_record(flush_result.error());
    if (send_result && !report_status_) send_result = report_status_;
    // Ctrl-C also terminates the process that writes the input. The sleep lets the signal arrive, so that the resulting
    // end of input is not treated as success.
    if (client_config_.producer.transactional_id) co_await producer_.get_cluster().get_scope().sleep(1ms);
    if (send_result && interrupt_handler_.is_interrupted())
      send_result = make_error(ErrorCode::interrupted, "interrupted");

    if (client_config_.producer.transactional_id) {
      MQ_AWAIT(end_result, end_transaction(send_result.has_value()));
    }
    if (producer_.get_status() && min_timestamp_) co_await check_retention();
    if (send_result) {
      // Every file was parsed to its end, flush_records() saw every record acknowledged, and any transaction has
      // committed.
      print_confirmation(fmt::format("wrote {} to topic {}", format_count(producer_.get_acknowledged_count(), "record"),
                                     quote(job_.topic)));
      co_return 0;
    }
    if (send_result.error().code == ErrorCode::broken_pipe) co_return make_error(send_result.error());
    const std::string message = fmt::format("{}; {}", send_result.error().message, format_progress_summary());
    if (send_result.error().code != ErrorCode::interrupted)
      co_return make_error(send_result.error().code, "{}", message);
    print_diagnostic(message);
    co_return interrupt_handler_.get_exit_status();
  }

 private:
  // Lines are numbered through all input files: line N of a file has the input index `base_index` + N.
  struct Source {
    std::string name;
    std::string_view unit;
    std::int64_t base_index = 0;
  };

  Task<Result<>> open_topic() {
    client::Cluster& cluster = producer_.get_cluster();
    const WaitNotice wait_notice(cluster.get_scope().get_loop(),
                                 fmt::format("the metadata of topic {} and a producer id", quote(job_.topic)));
    MQ_AWAIT(open_result, producer_.open(job_.topic));
    if (job_.partition) {
      const auto selection_result = client::list_selected_partitions(cluster, {job_.topic}, {*job_.partition});
      if (!selection_result) co_return make_error(selection_result.error());
    }
    // A single partition preserves the input order, and a transaction is aborted as a whole, so these cases need no
    // `limits_`. With acks=0 the limits are always needed, because the broker does not identify a rejected record, and
    // a rejected batch cannot be split.
    const bool has_responses = client_config_.producer.acks != 0;
    if (!has_responses || (!has_single_partition() && !client_config_.producer.transactional_id))
      limits_ = co_await fetch_record_limits(cluster, job_.topic);
    if (!has_responses) producer_.limit_batch_size(job_.topic, limits_->max_batch_size);
    co_return Result<>();
  }

  [[nodiscard]] bool has_single_partition() {
    return job_.partition || producer_.get_cluster().get_topics().at(job_.topic).partitions.size() == 1;
  }

  [[nodiscard]] bool can_continue() const {
    return producer_.get_status() && report_status_ && !interrupt_handler_.is_interrupted();
  }

  [[nodiscard]] std::string format_progress_summary() const {
    if (client_config_.producer.transactional_id) return "nothing was committed";
    const std::string written_summary =
        fmt::format("{} written", format_count(producer_.get_acknowledged_count(), "record"));
    if (producer_.get_unacknowledged_count() > 0 && !stopped_at_rejected_record_) {
      return fmt::format("{} not acknowledged, {}", format_count(producer_.get_unacknowledged_count(), "record"),
                         written_summary);
    }
    const bool has_gap = producer_.get_unconfirmed_count() > 0 && !stopped_at_rejected_record_;
    return resume_location_.empty() || has_gap ? written_summary
                                               : fmt::format("{}, resume {}", written_summary, resume_location_);
  }

  // If the broker has rejected a record for its content, converts `error` to ErrorCode::bad_input with the record's
  // input location.
  [[nodiscard]] std::unexpected<Error> locate_rejected_record(const Error& error) {
    std::optional<std::int64_t> input_index;
    if (is_isolated_record_unconfirmed_) {
      input_index = isolated_input_index_;
    } else if (const auto rejected_input = producer_.get_rejected_input()) {
      input_index = rejected_input->index;
    }
    if (!input_index) return make_error(error);
    const auto source = std::ranges::lower_bound(sources_, *input_index, {}, &Source::base_index) - 1;
    const std::string location = fmt::format("{} {}", source->unit, *input_index - source->base_index);
    stopped_at_rejected_record_ = has_single_partition() || input_index == isolated_input_index_;
    resume_location_ = "from " + location;
    return make_error(ErrorCode::bad_input, "{}, {}: {}", source->name, location, error.message);
  }

  Task<Result<>> end_transaction(bool should_commit) {
    const WaitNotice wait_notice(
        producer_.get_cluster().get_scope().get_loop(),
        fmt::format("the coordinator to {} the transaction", should_commit ? "commit" : "abort"));
    if (should_commit) {
      MQ_AWAIT(commit_result, producer_.commit_transaction());
      co_return co_await producer_.wait_for_markers();
    }
    // If the abort fails, the transaction times out, or the next run with the same transactional id aborts it.
    if (!producer_.get_status() && client::is_transient(producer_.get_status().error().code)) co_return Result<>();
    Result<> abort_result = co_await producer_.abort_transaction();
    if (abort_result) abort_result = co_await producer_.wait_for_markers();
    co_return Result<>();
  }

  Task<Result<>> send_file(const std::string& file) {
    const auto open_result = env::Input::open(file);
    if (!open_result) co_return make_error(open_result.error());
    env::Input& input = **open_result;
    format::Parser parser(job_.format, client_config_.producer.max_record_size,
                          [&](const std::string& notice) { print_diagnostic(input.get_name() + ": " + notice); });
    sources_.push_back({std::string(input.get_name()), parser.is_line_based() ? "line" : "record", last_input_index_});
    Buffer block(input_block_size);
    for (bool is_at_end = false; !is_at_end && remaining_count_ > 0;) {
      if (!input.wait_until_readable(input_idle_timeout)) co_await wait_for_input(*open_result);
      if (!can_continue()) {
        resume_location_ = fmt::format("from {} of {}", parser.get_next_location(), input.get_name());
        break;
      }
      const auto count = input.read({block.prepare_write(input_block_size), input_block_size});
      if (!count) co_return make_error(count.error());
      block.commit_write(*count);
      is_at_end = *count == 0;
      parser.set_input(block.view(), is_at_end);
      if (const Result<> send_result = co_await send_parsed_records(parser); !send_result) {
        resume_location_ = "from " + parser.get_record_location();
        co_return make_error(send_result.error().code, "{}, {}: {}", input.get_name(), parser.get_record_location(),
                             send_result.error().message);
      }
      last_input_index_ = get_input_index(parser);
      const std::string_view unparsed_bytes = parser.get_remaining();
      if (unparsed_bytes.data() != block.data())
        std::memmove(block.data(), unparsed_bytes.data(), unparsed_bytes.size());
      block.resize(unparsed_bytes.size());
      progress_.add_progress(*count);

      co_await producer_.get_cluster().get_scope().yield();
      if (!producer_.has_capacity()) std::ignore = co_await producer_.wait_for_capacity();
    }
    co_return Result<>();
  }

  Task<> wait_for_input(std::shared_ptr<env::Input> input) {
    producer_.send_request_now();
    is_input_readable_ = false;
    blocking_worker_.run_blocking_job([this, input]() -> Job {
      while (!input->wait_until_readable(-1ms)) {
      }
      return [this] {
        is_input_readable_ = true;
        state_changed_.notify_all();
      };
    });
    while (!is_input_readable_ && can_continue()) co_await state_changed_.wait();
  }

  [[nodiscard]] std::int64_t get_input_index(const format::Parser& parser) const {
    return sources_.back().base_index + parser.get_consumed_count();
  }

  // A record that the broker may reject is sent alone, after all earlier records are acknowledged. Otherwise, when the
  // producer fails, other partitions could have accepted later records or lost earlier records. run_job() reports that
  // failure.
  Task<Result<>> send_parsed_records(format::Parser& parser) {
    client::Record record{job_.topic, job_.partition, job_.timestamp, job_.key, {}, job_headers_};
    if (job_.key == job_.format.null_marker) record.key.reset();
    while (true) {
      const Result<bool> has_unsent_record = send_until_limit(parser, record);
      if (!has_unsent_record) co_return make_error(has_unsent_record.error());
      if (!*has_unsent_record) co_return parser.get_status();
      if (const Result<> flush_result = co_await producer_.flush_records(); !flush_result) co_return flush_result;
      isolated_input_index_ = record.input.index;
      if (Result<> send_result = send_record(record); !send_result) co_return send_result;
      const Result<> flush_result = co_await producer_.flush_records();
      is_isolated_record_unconfirmed_ = producer_.get_unconfirmed_count() > 0;
      if (!flush_result) co_return flush_result;
    }
  }

  // Returns true if it stopped at `record` without sending it, because `record` may exceed `limits_` or the job is
  // synchronous.
  Result<bool> send_until_limit(format::Parser& parser, client::Record& record) {
    const bool has_fields = job_.format.kind == format::Format::Kind::json || job_.format.header_syntax;
    const bool has_keys = !job_.key && (has_fields || job_.format.key_separator || job_.format.key_field);
    const bool has_schema = encoder_.is_active();
    const bool has_only_values = !job_.key && job_headers_.empty() && !delivery_reporter_ && !job_.count;
    const Timestamp now = env::get_system_clock().get_wall_time();
    for (format::ParsedRecord parsed_record; remaining_count_ > 0 && parser.read_next_record(parsed_record);) {
      if (has_schema) MQ_TRY(encode_record(parsed_record, record));
      --remaining_count_;
      // Copying the whole optional directly after it was written field by field would stall the CPU.
      parsed_record.value ? void(record.value.emplace(parsed_record.value->data(), parsed_record.value->size()))
                          : record.value.reset();
      if (has_keys) record.key = parsed_record.key;
      if (has_fields) copy_parsed_fields(parsed_record, record);
      record.input.index = get_input_index(parser);
      if (job_.is_synchronous || (limits_ && limits_->may_reject(record, now))) [[unlikely]]
        return true;
      MQ_TRY(send_record(record));
      if (has_only_values) send_lines(parser, record);
    }
    return false;
  }

  // The key of the job replaces that of `parsed_record`, and is stored in `record`.
  Result<> encode_record(format::ParsedRecord& parsed_record, client::Record& record) {
    if (!job_.key) return encoder_.encode_record(parsed_record);
    parsed_record.key = job_.key == job_.format.null_marker ? record::NullableBytes() : *job_.key;
    parsed_record.key_syntax = format::TextSyntax::unknown;
    parsed_record.key_message_name = {};
    MQ_TRY(encoder_.encode_record(parsed_record));
    record.key = parsed_record.key;
    return {};
  }

  [[gnu::always_inline]] Result<> send_record(const client::Record& record) {
    const auto partition = producer_.send_record(record);
    if (!partition) [[unlikely]]
      return make_send_error(partition.error());
    if (delivery_reporter_) delivery_reporter_->add_pending_record(*partition);
    return {};
  }

  [[nodiscard]] std::unexpected<Error> make_send_error(const Error& cause) const {
    // A failed producer returns its status, whose code does not refer to this record.
    if (!producer_.get_status() || cause.code != ErrorCode::unknown_topic_or_partition) return make_error(cause);
    return make_error(ErrorCode::bad_input, "{}{}", cause.message,
                      job_.partition ? "" : " (--partition auto drops the field)");
  }

  // The lines have the key and timestamp of `record_template`, which is within `limits_`, so only the size of a line
  // can exceed the limits. The caller finds out why a line was not sent.
  void send_lines(format::Parser& parser, client::Record& record_template) {
    const auto may_be_too_large = [this](std::string_view line) {
      return limits_ && limits_->may_exceed_size(record::BatchBuilder::estimate_max_size({}, line));
    };
    const bool has_schema = line_encoder_.is_active();
    const std::size_t window_size = has_schema ? input_block_size : plain_line_window_size;
    for (auto lines = parser.peek_lines(window_size); !lines.empty(); lines = parser.peek_lines(window_size)) {
      record_template.input.index = get_input_index(parser) + 1;
      const auto values = has_schema ? line_encoder_.encode_lines(lines) : lines;
      auto end = values.end();
      if (has_schema || may_be_too_large({lines.front().begin(), lines.back().end()}))
        end = std::ranges::find_if(values, may_be_too_large);
      const std::size_t sent_count = producer_.send_values(record_template, {values.begin(), end});
      parser.take_lines(sent_count);
      if (sent_count < lines.size()) return;
    }
  }

  // Prints one notice for each period of wait_notice_delay or longer without any acknowledgement.
  Task<> report_stalls() {
    constexpr Millis check_interval = 500ms;
    Millis stall_time{};
    for (std::int64_t acknowledged_count = 0;;) {
      co_await producer_.get_cluster().get_scope().sleep(check_interval);
      const bool has_progress =
          std::exchange(acknowledged_count, producer_.get_acknowledged_count()) < producer_.get_acknowledged_count();
      const bool is_stalled = !has_progress && producer_.get_unacknowledged_count() > 0 && producer_.get_status();
      stall_time = is_stalled ? stall_time + check_interval : 0ms;
      if (stall_time != wait_notice_delay) continue;
      print_diagnostic(fmt::format("waiting for the leaders of topic {} to acknowledge {}", quote(job_.topic),
                                   format_count(producer_.get_unacknowledged_count(), "record")));
    }
  }

  void copy_parsed_fields(const format::ParsedRecord& parsed_record, client::Record& record) {
    if (!job_.partition && !job_.ignore_partitions) record.partition = parsed_record.partition;
    if (!job_.timestamp && !job_.ignore_timestamps) record.timestamp = parsed_record.timestamp;
    if (record.timestamp >= 0) min_timestamp_ = std::min(*record.timestamp, min_timestamp_.value_or(*record.timestamp));
    headers_.clear();
    for (const record::Header& header : parsed_record.headers) {
      if (std::ranges::count(job_headers_, header.name, &record::Header::name) == 0) headers_.push_back(header);
    }
    headers_.insert(headers_.end(), job_headers_.begin(), job_headers_.end());
    record.headers = headers_;
  }

  Task<> check_retention() {
    const Millis age(env::get_system_clock().get_wall_time() - *min_timestamp_);
    if (age < 1s || producer_.get_acknowledged_count() == 0) co_return;
    const std::optional<Millis> retention =
        co_await client::fetch_timestamp_retention(producer_.get_cluster(), job_.topic);
    if (!retention || age <= *retention) co_return;
    print_diagnostic(fmt::format(
        "records with timestamps as early as {} are older than the {} retention of topic {}, so the broker may soon "
        "delete them; use --timestamp now, or raise retention.ms",
        format_time(*min_timestamp_), format_duration(*retention), quote(job_.topic)));
  }

  const ProduceJob& job_;
  const ClientConfig& client_config_;
  RecordEncoder encoder_;
  LineEncoder line_encoder_;
  client::Producer producer_;
  async::Event state_changed_;
  InterruptHandler interrupt_handler_;
  env::BlockingWorker blocking_worker_;
  ProgressReporter progress_;
  std::vector<record::Header> job_headers_;
  std::vector<record::Header> headers_;
  std::optional<Timestamp> min_timestamp_ = job_.timestamp;
  std::optional<DeliveryReporter> delivery_reporter_;
  Result<> report_status_;
  std::string resume_location_;
  std::vector<Source> sources_;
  std::int64_t last_input_index_ = 0;
  std::int64_t remaining_count_ = job_.count.value_or(std::numeric_limits<std::int64_t>::max());
  std::optional<RecordLimits> limits_;
  std::optional<std::int64_t> isolated_input_index_;  // The input index of the last record that was sent alone.
  bool stopped_at_rejected_record_ = false;  // True if exactly the records before the rejected record were written.
  // True if, with acks=0, the broker disconnected after the isolated record.
  bool is_isolated_record_unconfirmed_ = false;
  bool is_input_readable_ = false;
};

}  // namespace

Result<int> run_produce_job(const ProduceJob& job, const ClientConfig& client_config) {
  MQ_TRY(job.format.check_input());
  std::uint64_t total_size = 0;
  for (const std::string& file : job.files) total_size += MQ_TRY(env::Input::get_readable_size(file));
  const auto loop = env::SystemLoop::make();
  ConsoleProducer console_producer(*loop, job, client_config, MQ_TRY(RecordEncoder::make(job.schemas, job.format)),
                                   MQ_TRY(LineEncoder::make(job.schemas, job.format)), total_size);
  return run_until_complete(*loop, console_producer.run_job());
}

}  // namespace mq::tools
