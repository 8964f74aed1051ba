#include "tools/share_consume_job.h"

#include <limits>

#include "base/diagnostics.h"
#include "base/text.h"
#include "client/share_consumer.h"
#include "tools/consume_result.h"
#include "tools/record_writer.h"
#include "tools/session.h"
#include "tools/topic_selector.h"

namespace mq::tools {
namespace {

class ConsoleShareConsumer final : client::ShareConsumer::Listener {
 public:
  ConsoleShareConsumer(env::SystemLoop& loop, const ConsumeJob& job, const ClientConfig& client_config,
                       format::Printer printer)
      : job_(job),
        cluster_(loop, client_config.cluster),
        state_changed_(loop),
        writer_(cluster_, job, client_config, format::RecordFilter(), std::move(printer),
                [this] { state_changed_.notify_all(); }),
        topics_(cluster_, job),
        consumer_(cluster_, *job.share_group, job.topics, *this),
        timer_(loop.make_timer()),
        interrupt_handler_(loop, [this] { request_stop(); }) {
    if (!job.deadline) return;
    cluster_.get_scope().post_after(*job.deadline, [this, &loop] {
      if (!has_started_) return loop.stop();
      request_stop();
      cluster_.get_scope().post_after(stop_grace_period, [&loop] { loop.stop(); });
    });
  }

  Task<Result<int>> run_job() {
    const Result<> load_result = co_await topics_.load_initial_topics([this] { return should_stop_; });
    if (interrupt_handler_.is_interrupted()) co_return interrupt_handler_.get_exit_status();
    if (!load_result) co_return make_error(load_result.error());
    MQ_AWAIT(open_result, sink_.open());
    has_started_ = true;
    last_activity_time_ = cluster_.get_scope().now();
    consumer_.start();
    co_await wait_until_stopped();
    if (!is_done() && !interrupt_handler_.is_interrupted())
      set_status(sink_.get_status().and_then([&] { return consumer_.check_readable(); }));
    should_stop_ = true;
    co_await consumer_.close();

    const bool is_cut_short = interrupt_handler_.is_interrupted() && !is_done();
    if (get_error_code(status_) == ErrorCode::interrupted || (status_ && is_cut_short && job_.count))
      co_return interrupt_handler_.get_exit_status();
    if (!is_cut_short) set_status(check_consume_result(job_, make_result()));
    if (!status_) co_return make_error(status_.error());
    co_return job_.decoder&& job_.decoder->has_undecoded_records() ? 1 : 0;
  }

  // Returns the error of a job that its deadline has stopped.
  [[nodiscard]] Error make_deadline_error() const { return tools::make_deadline_error(job_, make_result()); }

 private:
  [[nodiscard]] std::int64_t get_remaining_count() const override {
    return job_.count.value_or(std::numeric_limits<std::int64_t>::max()) - match_count_;
  }
  [[nodiscard]] bool is_done() const { return get_remaining_count() == 0; }

  [[nodiscard]] ConsumeResult make_result() const {
    using enum ConsumeResult::StopReason;
    ConsumeResult result{is_done() ? completion : has_timed_out_ ? timeout : deadline, match_count_};
    if (!has_assignment_)
      result.wait_subject =
          topics_.describe_missing_topics().value_or("an assignment in share group " + quote(*job_.share_group));
    return result;
  }

  void set_status(const Result<>& result) {
    if (status_) status_ = result;
    state_changed_.notify_all();
  }

  void request_stop() {
    should_stop_ = true;
    state_changed_.notify_all();
    cluster_.get_scope().post_after(blocked_output_timeout, [this] { sink_.cancel_output(); });
  }

  Task<> wait_until_stopped() {
    while (!is_done() && !should_stop_ && status_ && sink_.get_status()) {
      if (job_.timeout && !is_writing_) {
        // The first assignment takes several heartbeats.
        const Duration timeout =
            has_assignment_ ? *job_.timeout : std::max<Duration>(*job_.timeout, cluster_.get_options().request_timeout);
        has_timed_out_ = cluster_.get_scope().now() >= last_activity_time_ + timeout;
        if (has_timed_out_) break;
        timer_->set_deadline(last_activity_time_ + timeout, [this] { state_changed_.notify_all(); });
      }
      co_await state_changed_.wait();
    }
  }

  // One broker's records are written at a time, so that the others cannot keep a pipe from becoming empty.
  Task<bool> process_deliveries(std::vector<client::ShareDelivery>& deliveries) override {
    while (is_writing_) co_await state_changed_.wait();
    if (should_stop_ || !status_) co_return false;
    is_writing_ = true;
    writer_.set_running(true);
    for (client::ShareDelivery& delivery : deliveries) {
      if (const Result<> result = status_ ? write_records(delivery) : Result<>(); !result)
        set_status(client::make_action_error("read " + delivery.get_source().to_string(), result.error()));
    }
    writer_.set_running(false);
    Result<> flush_result = co_await sink_.flush_output();
    if (get_error_code(flush_result) == ErrorCode::interrupted && !interrupt_handler_.is_interrupted())
      flush_result =
          make_error(ErrorCode::request_timed_out, "the deadline passed while the output had unread records");
    is_writing_ = false;
    last_activity_time_ = cluster_.get_scope().now();
    set_status(flush_result);
    co_return flush_result.has_value();
  }

  Result<> write_records(client::ShareDelivery& delivery) {
    using Decision = client::ShareDelivery::Decision;
    using enum RecordWriter::WriteResult;
    RecordWriter::WriteResult result = matched;
    const auto on_batch = [&](record::Batch batch) {
      sink_.set_source(delivery.get_source());
      sink_.set_batch(batch);
    };
    MQ_TRY(delivery.visit_records(scratch_, on_batch, [&](record::Record& record) {
      if (is_done()) return Decision::stop;
      result = writer_.write_record(delivery.get_source(), record);
      if (result == failed) return Decision::stop;
      ++match_count_;
      return Decision::accept;
    }));
    if (result == failed) return make_error(writer_.get_error());
    return {};
  }

  void on_acknowledge_failure(const Error& cause) override {
    const std::string message =
        fmt::format("cannot acknowledge written records, so they may be delivered again: {}", cause.message);
    should_stop_ ? set_status(make_error(cause.code, "{}", message)) : print_diagnostic(message);
  }
  void on_assignment() override {
    if (std::exchange(has_assignment_, true)) return;
    last_activity_time_ = cluster_.get_scope().now();
    state_changed_.notify_all();
  }
  void on_failure(const Error& cause) override { set_status(make_error(cause)); }

  const ConsumeJob& job_;
  client::Cluster cluster_;
  async::Event state_changed_;
  RecordWriter writer_;
  Sink& sink_ = writer_.get_sink();
  TopicSelector topics_;
  client::ShareConsumer consumer_;
  std::unique_ptr<env::Timer> timer_;
  InterruptHandler interrupt_handler_;
  Buffer scratch_;
  Result<> status_;
  std::int64_t match_count_ = 0;
  Instant last_activity_time_;
  bool has_started_ = false;
  bool has_assignment_ = false;
  bool has_timed_out_ = false;
  bool is_writing_ = false;
  bool should_stop_ = false;
};

}  // namespace

Result<int> run_share_consume_job(const ConsumeJob& job, format::Printer printer, const ClientConfig& client_config) {
  const auto loop = env::SystemLoop::make();
  ConsoleShareConsumer console_consumer(*loop, job, client_config, std::move(printer));
  if (auto exit_status = run_until_stopped(*loop, console_consumer.run_job())) return *exit_status;
  return make_error(console_consumer.make_deadline_error());
}

}  // namespace mq::tools
