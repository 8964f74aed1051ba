// Measures the limit of the machine under a Kafka producer. This broker checks the CRC of each batch, appends it to its
// partition's file in the page cache, and acknowledges it once the request is synced in one preallocated file. For
// several replicas it repeats the writes, without any network between them.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <condition_variable>
#include <thread>

#include "bench/arguments.h"
#include "env/listener.h"
#include "protocol/messages/cluster.h"
#include "protocol/messages/produce.h"
#include "protocol/messages/transactions.h"
#include "record/batch.h"

namespace mq::bench {
namespace {

using namespace protocol;

constexpr std::size_t page_size = 4096;
constexpr std::size_t file_size = 256 << 20;
constexpr std::size_t max_group_size = 64 << 20;  // franz-go buffers less than this.
constexpr NodeId broker_id{1};

// The requests of one sync, in memory that is aligned for O_DIRECT, and their responses.
struct CommitGroup {
  Buffer storage{max_group_size + 2 * page_size};
  char* bytes = storage.data() + -reinterpret_cast<std::uintptr_t>(storage.data()) % page_size;
  std::size_t size = 0;
  Buffer responses;
};

template <class Request>
ApiVersionsResponse::Range get_version_range(Version max_version) {
  return {Request::api.key, 0, max_version};
}

class MinimalBroker {
 public:
  explicit MinimalBroker(const Arguments& arguments)
      : partition_count_(static_cast<std::int32_t>(arguments.get_number("partitions"))),
        replica_count_(arguments.get_number("replicas", 1)),
        is_pipelined_(arguments.mode == "pipelined"),
        file_(open(arguments.get_text("directory").c_str(), O_TMPFILE | O_RDWR | O_DIRECT | O_DSYNC, 0600)) {
    for (std::int64_t index = 0; index < partition_count_ * replica_count_; ++index)
      partition_files_.emplace_back(open(arguments.get_text("directory").c_str(), O_TMPFILE | O_RDWR, 0600));
    const CommitGroup zeros;
    std::fill_n(zeros.bytes, max_group_size, 0);
    for (std::size_t position = 0; position < file_size; position += max_group_size)
      MQ_CHECK(write(file_.get(), zeros.bytes, max_group_size) == max_group_size);
  }

  [[noreturn]] void serve_clients() {
    fmt::print("{}\n", listener_.address.to_string());
    MQ_CHECK(std::fflush(stdout) == 0);
    for (pollfd event{listener_.descriptor.get(), POLLIN};;) {
      MQ_CHECK(poll(&event, 1, -1) == 1);
      const int socket = accept(event.fd, nullptr, nullptr);
      const int is_enabled = 1;
      setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &is_enabled, sizeof is_enabled);
      setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
      std::thread([this, socket] { serve_connection(env::Descriptor(socket)); }).detach();
    }
  }

 private:
  // If pipelined, a second thread syncs one group while this thread receives the next.
  void serve_connection(const env::Descriptor& socket) {
    CommitGroup receiving_group;
    CommitGroup syncing_group;
    std::mutex mutex;
    std::condition_variable_any has_requests;
    const std::jthread sync_thread([&](const std::stop_token& stop_token) {
      for (std::unique_lock lock(mutex);
           has_requests.wait(lock, stop_token, [&] { return !receiving_group.responses.empty(); }); lock.lock()) {
        std::swap(receiving_group, syncing_group);
        lock.unlock();
        commit_group(syncing_group, socket);
      }
    });
    const auto input = std::make_shared<Buffer>(max_group_size);
    for (ssize_t count = 0;
         (count = read(socket.get(), input->prepare_write(0), max_group_size - input->size())) > 0;) {
      input->commit_write(count);
      std::span<char> frames = input->span();
      const std::lock_guard lock(mutex);
      while (frames.size() >= 4 && frames.size() - 4 >= load_big_endian<std::uint32_t>(frames.data())) {
        const std::span<char> frame = frames.subspan(4, load_big_endian<std::uint32_t>(frames.data()));
        const codec::Frame response = handle_request({input, frame}, receiving_group);
        receiving_group.responses.append_big_endian<std::uint32_t>(response.size());
        receiving_group.responses.append(response.bytes.view());
        frames = frames.subspan(4 + frame.size());
      }
      if (frames.size() == input->size()) continue;
      std::memmove(input->data(), frames.data(), frames.size());
      input->resize(frames.size());
      is_pipelined_ ? has_requests.notify_one() : commit_group(receiving_group, socket);
    }
  }

  void commit_group(CommitGroup& group, const env::Descriptor& socket) {
    const std::size_t size = (std::exchange(group.size, 0) + page_size - 1) / page_size * page_size;
    for (std::int64_t replica = 0; replica < replica_count_; ++replica) {
      const std::size_t position = written_bytes_.fetch_add(size) % (file_size - max_group_size);
      MQ_CHECK(std::cmp_equal(pwrite(file_.get(), group.bytes, size, position), size));
    }
    send(socket.get(), group.responses.data(), group.responses.size(), MSG_NOSIGNAL);
    group.responses.clear();
  }

  codec::Frame handle_request(const SharedBytes& frame, CommitGroup& group) {
    codec::Reader reader(frame, header_wire_format);
    const RequestHeader header = reader.read<RequestHeader>().value();
    const auto encode = [&]<class Request>(const Request::Response& response) {
      return encode_response<Request>(response, header.version, header.correlation_id);
    };
    switch (header.key) {
      case ApiVersionsRequest::api.key:
        if (header.version > 4)
          return encode_response<ApiVersionsRequest>(
              {.error = ErrorCode::unsupported_version, .apis = {get_version_range<ApiVersionsRequest>(4)}}, 0,
              header.correlation_id);
        return encode.operator()<ApiVersionsRequest>(
            {.apis = {get_version_range<ApiVersionsRequest>(4), get_version_range<MetadataRequest>(12),
                      get_version_range<InitProducerIdRequest>(5), get_version_range<ProduceRequest>(12)}});
      case MetadataRequest::api.key:
        return encode.operator()<MetadataRequest>(
            describe_topics(decode_request<MetadataRequest>(reader, header.version).value()));
      case InitProducerIdRequest::api.key:
        return encode.operator()<InitProducerIdRequest>({.producer = ProducerId(1), .epoch = 0});
      default:
        MQ_CHECK(header.key == ProduceRequest::api.key && group.size + frame.size() <= max_group_size);
        group.size += frame.view().copy(group.bytes + group.size, frame.size());
        return encode.operator()<ProduceRequest>(
            append_batches(decode_request<ProduceRequest>(reader, header.version).value()));
    }
  }

  [[nodiscard]] MetadataResponse describe_topics(const MetadataRequest& request) const {
    MetadataResponse response{.brokers = {{broker_id, listener_.address.host, listener_.address.port}}};
    for (const MetadataRequest::Topic& requested_topic : request.topics.value_or({})) {
      auto& partitions = response.topics.emplace_back(requested_topic.name, Uuid{1, 1}).partitions;
      for (std::int32_t index = 0; index < partition_count_; ++index)
        partitions.push_back({index, ErrorCode::none, broker_id, LeaderEpoch(0), {broker_id}, {broker_id}});
    }
    return response;
  }

  [[nodiscard]] ProduceResponse append_batches(const ProduceRequest& request) const {
    ProduceResponse response;
    for (const ProduceRequest::Topic& topic : request.topics) {
      auto& results = response.topics.emplace_back(topic.name).partitions;
      for (const ProduceRequest::Partition& partition : topic.partitions) {
        const record::Batch batch = record::Batch::parse(partition.records.get_memory().view()).value();
        MQ_CHECK(batch.is_crc_valid());
        for (std::int64_t replica = 0; replica < replica_count_; ++replica) {
          const int file = partition_files_[partition.index * replica_count_ + replica].get();
          MQ_CHECK(std::cmp_equal(write(file, batch.get_bytes().data(), batch.size()), batch.size()));
        }
        results.push_back({.index = partition.index, .base_offset = Offset(batch.get_base_sequence())});
      }
    }
    return response;
  }

  const std::int32_t partition_count_;
  const std::int64_t replica_count_;
  const bool is_pipelined_;
  const env::Listener listener_ = env::Listener::open({"127.0.0.1", 0}).value();
  const env::Descriptor file_;
  std::vector<env::Descriptor> partition_files_;
  std::atomic<std::size_t> written_bytes_ = 0;
};

}  // namespace
}  // namespace mq::bench

int main(int argc, char** argv) { mq::bench::MinimalBroker(mq::bench::Arguments(argc, argv)).serve_clients(); }
