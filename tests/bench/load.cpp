// Generates the same load for both brokers with mq's client library. Each record starts with its sequence number, and
// after every run the topic must contain each number once. Prints the measurements as one line of JSON.
#include <random>

#include "async/await.h"
#include "bench/arguments.h"
#include "client/consumer.h"
#include "client/group_member.h"
#include "client/producer.h"
#include "env/system_loop.h"
#include "support/require_value.h"

namespace mq::bench {
namespace {

using client::Producer;

// Reads a topic from its start.
class TopicReader final : client::Consumer::Listener {
 public:
  using BatchVisitor = std::function<void(record::Batch)>;

  TopicReader(env::Loop& loop, const client::ClusterOptions& cluster, BatchVisitor visit,
              std::int32_t fetch_size = 4 << 20)
      : consumer_(loop, cluster, {.max_bytes = fetch_size}, *this), batch_visitor_(std::move(visit)), progress_(loop) {}

  Task<> start_reading(std::string topic) {
    const client::Cluster::Names names{std::move(topic)};
    require_value(co_await consumer_.get_cluster().load_metadata(names));
    for (const TopicPartition& partition :
         require_value(client::list_selected_partitions(consumer_.get_cluster(), names))) {
      consumer_.assign_partition(partition, Offset(0));
    }
  }
  Task<> wait_for_records(std::int64_t records) {
    for (expected_count_ = records; received_count_ < expected_count_;) co_await progress_.wait();
  }

 private:
  void on_batch(const TopicPartition& /*source*/, record::Batch batch, Offset /*from*/) override {
    batch_visitor_(batch);
    received_count_ += batch.get_record_count();
    if (received_count_ >= expected_count_) progress_.notify_all();
  }
  void on_failure(const Error& cause) override { require_value(Result<>(make_error(cause))); }

  client::Consumer consumer_;
  BatchVisitor batch_visitor_;
  async::Event progress_;
  std::int64_t received_count_ = 0;
  std::int64_t expected_count_ = 0;
};

class LoadGenerator {
 public:
  LoadGenerator(env::Loop& loop, const Arguments& arguments)
      : loop_(loop),
        arguments_(arguments),
        topic_(arguments.get_text("topic")),
        record_count_(arguments.get_number("records", 1)),
        value_(arguments.get_number("size", 100), '\0') {
    cluster_.request_timeout = cluster_.bootstrap_timeout = 10min;
    for (const auto address : split_text(arguments.get_text("brokers"), ',')) {
      cluster_.bootstrap.push_back(require_value(env::Address::parse(address)));
    }
    if (arguments.has_option("authority")) {
      cluster_.security_config.tls = require_value(security::Tls::create_for_client(
          {.authorities = arguments.get_text("authority")}, security::HostNameVerification::checked));
    }
    std::ranges::generate(value_, std::mt19937(std::random_device{}()));
  }

  Task<> run_benchmark() {
    const std::map<std::string, Task<std::string> (LoadGenerator::*)()> measurements_by_mode{
        {"write", &LoadGenerator::measure_write},
        {"small", &LoadGenerator::measure_small_writes},
        {"read", &LoadGenerator::measure_read},
        {"latency", &LoadGenerator::measure_latency},
        {"steady", &LoadGenerator::measure_delivery_gap},
        {"transactions", &LoadGenerator::measure_transactions},
        {"seek", &LoadGenerator::measure_seeks},
        {"commit", &LoadGenerator::measure_commits},
        {"producers", &LoadGenerator::measure_producer_creation}};
    const std::string measurements = co_await (this->*measurements_by_mode.at(arguments_.mode))();
    const Instant measurement_end_time = loop_.now();
    if (sent_count_ > 0 && arguments_.get_number("check", 1) != 0) co_await verify_records();
    fmt::print("{{{},\"records\":{},\"ended\":{}}}\n", measurements, sent_count_,
               measurement_end_time.time_since_epoch() / 1.0s);
    std::fflush(stdout);
    std::_Exit(0);
  }

 private:
  Task<Producer*> open_producer(client::ProducerOptions options) {
    options.delivery_timeout = 10min;
    Producer& producer = producers_.emplace_back(loop_, cluster_, std::move(options));
    producer.on_failure([&producer] { require_value(producer.get_status()); });
    require_value(co_await producer.open(topic_));
    co_return &producer;
  }

  [[nodiscard]] std::string_view generate_value() {
    store_big_endian(value_.data(), sent_count_++);
    return value_;
  }

  void send_record(Producer& producer) {
    const auto timestamp =
        first_record_timestamp_ ? std::optional(*first_record_timestamp_ + sent_count_) : std::nullopt;
    require_value(producer.send_record({.topic = topic_, .timestamp = timestamp, .value = generate_value()}));
  }

  void for_each_sequence_number(record::Batch batch, auto visit) {
    require_value(record::for_each_record(batch, scratch_, [&](const record::Record& record) {
      MQ_CHECK(record.value->size() == value_.size());
      visit(load_big_endian<std::int64_t>(record.value->data()));
    }));
  }

  Task<> verify_records() {
    std::vector<bool> is_received(sent_count_);
    const auto mark_received = [&](std::int64_t sequence_number) {
      MQ_CHECK(!is_received.at(sequence_number));
      is_received[sequence_number] = true;
    };
    TopicReader& reader = readers_.emplace_back(
        loop_, cluster_, [&](record::Batch batch) { for_each_sequence_number(batch, mark_received); });
    co_await reader.start_reading(topic_);
    co_await reader.wait_for_records(sent_count_);
  }

  [[nodiscard]] std::string format_elapsed_seconds(Instant start) {
    return fmt::format("\"seconds\":{}", (loop_.now() - start) / 1.0s);
  }

  Task<std::string> measure_write() {
    client::ProducerOptions options;
    options.batch_size = arguments_.get_number("batch", options.batch_size);
    options.buffer_memory = arguments_.get_number("memory", options.buffer_memory);
    options.max_request_size = arguments_.get_number("request", options.max_request_size);
    options.linger = 1s;
    if (arguments_.get_number("sticky") != 0) options.partitioner = client::Partitioner::sticky;
    Producer& producer = *co_await open_producer(options);
    const Instant start = loop_.now();
    while (sent_count_ < record_count_) {
      send_record(producer);
      if (!producer.has_capacity()) require_value(co_await producer.wait_for_capacity());
    }
    require_value(co_await producer.flush_records());
    co_return format_elapsed_seconds(start);
  }

  Task<std::string> measure_small_writes() {
    client::ProducerOptions options{.partitioner = client::Partitioner::sticky, .batch_size = 0, .max_request_size = 1};
    for (std::int64_t i = arguments_.get_number("connections"); i > 0; --i) co_await open_producer(options);
    const Instant start = loop_.now();
    for (Producer& producer : producers_) {
      producer.on_delivery([this, &producer](const client::Delivery&) {
        if (sent_count_ < record_count_) send_record(producer);
      });
      for (std::size_t i = 0; i < options.max_in_flight; ++i) send_record(producer);
    }
    for (Producer& producer : producers_) require_value(co_await producer.flush_records());
    co_return format_elapsed_seconds(start);
  }

  // The client checks every batch's CRC.
  Task<std::string> measure_read() {
    const Instant start = loop_.now();
    for (std::int64_t i = arguments_.get_number("consumers"); i > 0; --i) {
      co_await readers_.emplace_back(
                           loop_, cluster_, [](record::Batch) {}, arguments_.get_number("fetch", 4 << 20))
          .start_reading(topic_);
    }
    for (TopicReader& reader : readers_) co_await reader.wait_for_records(record_count_);
    co_return format_elapsed_seconds(start);
  }

  // Latency is measured from the scheduled send time, so a stall counts against every record that it delays.
  Task<std::string> measure_latency() {
    const Duration interval = 1'000'000'000ns / arguments_.get_number("rate");
    const std::int64_t warmup_count = arguments_.get_number("warmup");
    const client::ProducerOptions options;
    Producer& producer = *co_await open_producer(options);
    TopicReader& reader = readers_.emplace_back(loop_, cluster_, [&](record::Batch batch) {
      const Instant now = loop_.now();
      for_each_sequence_number(batch, [&](std::int64_t sequence_number) {
        if (sequence_number >= warmup_count) latencies_.push_back(now - (start_time_ + sequence_number * interval));
      });
    });
    co_await reader.start_reading(topic_);
    latencies_.reserve(record_count_);
    for (start_time_ = loop_.now(); sent_count_ < record_count_;) {
      co_await async::sleep(loop_, start_time_ + sent_count_ * interval - loop_.now());
      while (sent_count_ < record_count_ && start_time_ + sent_count_ * interval <= loop_.now()) send_record(producer);
    }
    co_await reader.wait_for_records(record_count_);
    std::ranges::sort(latencies_);
    co_return fmt::format("\"p50_ms\":{},\"p99_ms\":{}", latencies_[latencies_.size() / 2] / 1.0ms,
                          latencies_[latencies_.size() * 99 / 100] / 1.0ms);
  }

  // Sends one record per millisecond. Prints "flowing" after the first delivery, so that the script can inject a fault.
  Task<std::string> measure_delivery_gap() {
    const client::ProducerOptions options;
    Producer& producer = *co_await open_producer(options);
    send_record(producer);
    require_value(co_await producer.flush_records());
    fmt::print("flowing\n");
    std::fflush(stdout);
    Duration max_delivery_gap{};
    Instant last_delivery_time = loop_.now();
    producer.on_delivery([&](const client::Delivery&) {
      max_delivery_gap = std::max(max_delivery_gap, loop_.now() - last_delivery_time);
      last_delivery_time = loop_.now();
    });
    while (sent_count_ < record_count_) {
      send_record(producer);
      co_await async::sleep(loop_, 1ms);
    }
    require_value(co_await producer.flush_records());
    co_return fmt::format("\"pause_ms\":{}", max_delivery_gap / 1.0ms);
  }

  // Round-robin gives each of the topic's three partitions one record of a transaction.
  Task<std::string> measure_transactions() {
    const client::ProducerOptions options{.transactional_id = topic_};
    Producer& producer = *co_await open_producer(options);
    const Instant start = loop_.now();
    while (sent_count_ < record_count_) {
      for (int i = 0; i < 3; ++i) send_record(producer);
      require_value(co_await producer.commit_transaction());
    }
    co_return format_elapsed_seconds(start);
  }

  // The timestamps are a millisecond apart, so each lookup result can be checked.
  Task<std::string> measure_seeks() {
    first_record_timestamp_ = loop_.get_clock().get_wall_time() - record_count_;
    co_await measure_write();
    const std::vector<TopicPartition> partitions{{topic_, 0}};
    const Instant start = loop_.now();
    for (std::int64_t remaining_count = arguments_.get_number("seeks"); remaining_count > 0; --remaining_count) {
      const Offset expected_offset(static_cast<std::int64_t>(loop_.get_clock().generate_random() % record_count_));
      const auto listed_offsets = require_value(co_await client::list_offsets(
          producers_[0].get_cluster(), partitions, *first_record_timestamp_ + expected_offset.value));
      MQ_CHECK(listed_offsets.begin()->second == expected_offset);
    }
    co_return format_elapsed_seconds(start);
  }

  // Uses one group per connection, each with one commit in flight.
  Task<std::string> measure_commits() {
    const client::ProducerOptions options;
    client::Cluster& cluster = (co_await open_producer(options))->get_cluster();
    const std::int64_t group_count = arguments_.get_number("connections");
    std::vector<Task<Offset>> committers;
    committers.reserve(group_count);
    for (std::int64_t i = 0; i < group_count; ++i) {
      committers.push_back(commit_up_to(Offset(record_count_ / group_count), cluster, fmt::format("{}-{}", topic_, i)));
    }
    const Instant start = loop_.now();
    const std::vector<Offset> committed_offsets = co_await async::gather_results(loop_, std::move(committers));
    MQ_CHECK(std::ranges::count(committed_offsets, Offset(record_count_ / group_count)) == group_count);
    co_return format_elapsed_seconds(start);
  }

  Task<Offset> commit_up_to(Offset final_offset, client::Cluster& cluster, std::string group) {
    client::Coordinator coordinator(cluster, protocol::CoordinatorKind::group, group);
    const client::ConsumerGroupMetadata standalone_metadata{group};
    client::Offsets offsets{{{topic_, 0}, Offset(0)}};
    while (offsets.begin()->second < final_offset) {
      ++offsets.begin()->second.value;
      require_value(co_await client::commit_offsets(cluster, coordinator, standalone_metadata, offsets));
    }
    co_return require_value(
        co_await client::fetch_committed_offsets(cluster, coordinator, client::PendingOffsetPolicy::ignore))
        .at(offsets.begin()->first);
  }

  // Creates a new producer id for each record.
  Task<std::string> measure_producer_creation() {
    const client::ProducerOptions options;
    client::Cluster& cluster = (co_await open_producer(options))->get_cluster();
    const Instant start = loop_.now();
    while (sent_count_ < record_count_) {
      client::TransactionManager transaction_manager(cluster, std::nullopt, options.transaction_timeout);
      require_value(co_await transaction_manager.init_producer_id());
      record::BatchBuilder builder;
      builder.append_record(std::nullopt, generate_value(), loop_.get_clock().get_wall_time());
      const auto batch = SharedBytes::from_buffer(builder.finish_batch(
          record::Compression::none, {transaction_manager.get_id(), transaction_manager.get_epoch(), 0}));
      protocol::ProduceRequest request{.acks = -1, .timeout_ms = 30'000};
      get_or_add_partitions(request.topics, topic_).push_back({0, {batch}});
      const auto response = require_value(co_await cluster.call_any_broker(std::move(request)));
      MQ_CHECK(client::find_first_error(response.topics) == ErrorCode::none);
    }
    co_return format_elapsed_seconds(start);
  }

  env::Loop& loop_;
  const Arguments& arguments_;
  client::ClusterOptions cluster_;
  std::string topic_;
  std::int64_t record_count_;
  std::string value_;
  std::int64_t sent_count_ = 0;
  std::optional<Timestamp> first_record_timestamp_;
  Instant start_time_;
  std::vector<Duration> latencies_;
  Buffer scratch_;
  std::deque<Producer> producers_;
  std::deque<TopicReader> readers_;
};

}  // namespace
}  // namespace mq::bench

int main(int argc, char** argv) {
  const mq::bench::Arguments arguments(argc, argv);
  const auto loop = mq::env::SystemLoop::make();
  mq::bench::LoadGenerator load_generator(*loop, arguments);
  spawn(load_generator.run_benchmark());
  loop->run();
}
