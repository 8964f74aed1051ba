// Measures the throughput limit of the machine without a broker: minimal loops that move the same bytes over loopback,
// in aligned chunks and into preallocated files.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "bench/arguments.h"
#include "env/listener.h"
#include "record/batch.h"

namespace mq::bench {
namespace {

using env::Descriptor;

constexpr std::int64_t chunk_size = 1 << 20;

struct LoopbackConnection {
  LoopbackConnection() {
    const auto listener = env::Listener::open({"127.0.0.1", 0});
    for (const int descriptor_number : {client_socket.get(), listener->descriptor.get()})
      setsockopt(descriptor_number, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    const sockaddr_in address{AF_INET, htons(listener->address.port), {htonl(INADDR_LOOPBACK)}};
    MQ_CHECK(connect(client_socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    server_socket = Descriptor(accept(listener->descriptor.get(), nullptr, nullptr));
  }
  Descriptor client_socket{socket(AF_INET, SOCK_STREAM, 0)};
  Descriptor server_socket;
};

Descriptor create_temporary_file(const Arguments& arguments, std::int64_t bytes) {
  Descriptor file(open(arguments.get_text("directory").c_str(), O_TMPFILE | O_RDWR, 0600));
  MQ_CHECK(file && fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, bytes) == 0);
  return file;
}

void write_chunks(int descriptor, std::int64_t bytes) {
  const std::string data(chunk_size, 'x');
  for (std::int64_t position = 0; position < bytes; position += chunk_size)
    MQ_CHECK(write(descriptor, data.data(), chunk_size) == chunk_size);
}

void send_range(const Descriptor& file, const LoopbackConnection& connection, off_t start_position,
                off_t end_position) {
  while (start_position < end_position)
    MQ_CHECK(sendfile(connection.client_socket.get(), file.get(), &start_position, end_position - start_position) > 0);
}

// Calls `on_chunk` with the data and position of each chunk.
void receive_chunks(const LoopbackConnection& connection, std::int64_t bytes, auto on_chunk) {
  std::string data(chunk_size, '\0');
  for (std::int64_t position = 0; position < bytes; position += chunk_size) {
    MQ_CHECK(recv(connection.server_socket.get(), data.data(), chunk_size, MSG_WAITALL) == chunk_size);
    MQ_CHECK(record::crc32c(data) != 0);
    on_chunk(data, position);
  }
}

// Each replica receives, checksums and writes every chunk; replica 0 also forwards each chunk to the other replicas. To
// keep the disk busy, write-back starts after each chunk and is awaited only at the end.
Duration measure_write(const Arguments& arguments, std::int64_t bytes) {
  const bool should_sync = arguments.get_number("synced") != 0;
  const std::vector<LoopbackConnection> connections(arguments.get_number("replicas"));
  std::vector<Descriptor> files(connections.size());
  for (Descriptor& file : files) file = create_temporary_file(arguments, bytes);

  const Instant start = Instant::clock::now();
  std::vector<std::jthread> replicas(connections.size());
  for (std::size_t i = 0; i < connections.size(); ++i) {
    replicas[i] = std::jthread([&, i] {
      receive_chunks(connections[i], bytes, [&](const std::string& data, std::int64_t position) {
        MQ_CHECK(write(files[i].get(), data.data(), chunk_size) == chunk_size);
        for (std::size_t follower_index = 1; i == 0 && follower_index < connections.size(); ++follower_index)
          send_range(files[0], connections[follower_index], position, position + chunk_size);
        if (should_sync) sync_file_range(files[i].get(), position, chunk_size, SYNC_FILE_RANGE_WRITE);
      });
      MQ_CHECK(!should_sync || fdatasync(files[i].get()) == 0);
    });
  }
  write_chunks(connections[0].client_socket.get(), bytes);
  replicas.clear();
  return Instant::clock::now() - start;
}

Duration measure_read(const Arguments& arguments, std::int64_t bytes) {
  const Descriptor file = create_temporary_file(arguments, bytes);
  write_chunks(file.get(), bytes);
  const LoopbackConnection connection;
  const std::int64_t pass_count = arguments.get_number("consumers");
  const Instant start = Instant::clock::now();
  const std::jthread sender([&] {
    for (std::int64_t pass = 0; pass < pass_count; ++pass) send_range(file, connection, 0, bytes);
  });
  receive_chunks(connection, pass_count * bytes, [](const std::string&, std::int64_t) {});
  return Instant::clock::now() - start;
}

}  // namespace
}  // namespace mq::bench

int main(int argc, char** argv) {
  using namespace mq::bench;
  const Arguments arguments(argc, argv);
  const std::int64_t bytes = arguments.get_number("bytes") / chunk_size * chunk_size;
  const mq::Duration elapsed =
      arguments.mode == "read" ? measure_read(arguments, bytes) : measure_write(arguments, bytes);
  fmt::print("{{\"seconds\":{}}}\n", std::chrono::duration<double>(elapsed).count());
}
