#include "sim/cluster/client.h"

#include "protocol/messages/cluster.h"

namespace mq::sim {

class Client::Channel final : public network::Stream::Listener, public std::enable_shared_from_this<Channel> {
 public:
  explicit Channel(Loop& loop) : loop_(loop), timer_(loop.make_timer()) {}

  void connect_to_broker(NodeId broker) {
    loop_.connect(get_node_address(broker), [self = shared_from_this()](auto socket) {
      if (self->is_broken) return;
      if (!socket) return self->on_closed(socket.error());
      self->stream_ = network::Stream::open(self->loop_, std::move(*socket), 1 << 30);
      self->stream_->set_listener(self);
      for (codec::Frame& frame : std::exchange(self->unsent_frames_, {})) self->stream_->send_frame(std::move(frame));
    });
  }

  void send_frame(codec::Frame request, Callback<Result<SharedBytes>> on_response) {
    stream_ ? stream_->send_frame(std::move(request)) : unsent_frames_.push_back(std::move(request));
    pending_callbacks_.push_back(std::move(on_response));
    if (pending_callbacks_.size() == 1) reset_timeout();
  }

  void on_closed(const Error& cause) override {
    is_broken = true;
    stream_.reset();
    timer_->cancel();
    for (auto& on_response : std::exchange(pending_callbacks_, {}))
      loop_.bind_callback(std::move(on_response))(make_error(cause));
  }

  bool is_broken = false;

 private:
  void on_frame(SharedBytes frame) override {
    MQ_CHECK(!pending_callbacks_.empty());
    auto on_response = std::move(pending_callbacks_.front());
    pending_callbacks_.pop_front();
    reset_timeout();
    on_response(std::move(frame));
  }

  void reset_timeout() {
    if (pending_callbacks_.empty()) return timer_->cancel();
    timer_->set_deadline(loop_.now() + 1500ms, [this] { on_closed({ErrorCode::request_timed_out, "no response"}); });
  }

  Loop& loop_;
  std::unique_ptr<env::Timer> timer_;
  std::shared_ptr<network::Stream> stream_;
  std::vector<codec::Frame> unsent_frames_;
  std::deque<Callback<Result<SharedBytes>>> pending_callbacks_;
};

Client::Client(SimulationScheduler& owner_scheduler, Network& network, std::string host, int broker_count)
    : scheduler(owner_scheduler),
      loop(std::make_shared<Process>(owner_scheduler, std::move(host)), network),
      broker_count_(broker_count) {}

void Client::stop_client() {
  loop.process->kill_process();
  for (const auto& [broker, channel] : std::exchange(channels_, {})) channel->on_closed({});
}

Task<Result<SharedBytes>> Client::send_frame(NodeId broker, codec::Frame request) {
  std::shared_ptr<Channel>& channel = channels_[broker];
  if (!channel || channel->is_broken) {
    channel = std::make_shared<Channel>(loop);
    channel->connect_to_broker(broker);
  }
  co_return co_await await_callback<Result<SharedBytes>>([&](Callback<Result<SharedBytes>> on_response) {
    channel->send_frame(std::move(request), std::move(on_response));
  });
}

Task<Client::Leader> Client::find_leader(const TopicPartition& partition) {
  protocol::MetadataRequest request{.allow_auto_create = false};
  request.topics.emplace().push_back({partition.topic});
  while (true) {
    const auto response = co_await exchange_request(choose_broker(), request);
    if (response && std::ssize(response->topics.at(0).partitions) > partition.partition) {
      const auto& partition_metadata = response->topics[0].partitions[partition.partition];
      if (partition_metadata.leader.is_valid()) co_return Leader{partition_metadata.leader, partition_metadata.epoch};
    }
    co_await sleep_random_duration(60ms);
  }
}

}  // namespace mq::sim
