#include "launcher/supervisor_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"
#include "codec/codec.h"

namespace mq::launcher {
namespace {

constexpr std::size_t max_supervisor_message_size = 1 << 16;
constexpr timeval supervisor_request_timeout{.tv_sec = 5};
constexpr timeval supervisor_response_timeout{.tv_sec = 60};

struct SupervisorResponse {
  ErrorCode error = ErrorCode::none;
  std::string message;
  std::vector<LocalNode> nodes;
  void visit_fields(auto& f) { f(error)(message)(nodes); }
};

env::Descriptor open_directory(const env::Path& directory) {
  return env::Descriptor(::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

// `attach` is bind or connect. Returns an invalid descriptor on failure.
env::Descriptor open_socket(const env::Descriptor& directory, int (*attach)(int, const sockaddr*, socklen_t)) {
  struct stat status{};
  if (!directory || fstat(directory.get(), &status) != 0) return env::Descriptor();
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path + 1, "mq-supervisor-{}-{}", status.st_dev, status.st_ino);
  env::Descriptor descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (!descriptor || attach(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return env::Descriptor();
  return descriptor;
}

// Returns true if the peer is root, this process's user, or the owner of `directory`.
bool is_trusted_peer(const env::Descriptor& connection, const env::Descriptor& directory) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  struct stat status{};
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
      fstat(directory.get(), &status) != 0) {
    return false;
  }
  return credentials.uid == 0 || credentials.uid == geteuid() || credentials.uid == status.st_uid;
}

void send_message(const env::Descriptor& connection, const auto& message) {
  const std::string bytes = codec::encode_message(message);
  send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

template <class Message>
Result<Message> receive_message(const env::Descriptor& connection, const timeval& timeout) {
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  std::string bytes(max_supervisor_message_size, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(recv(connection.get(), bytes.data(), bytes.size(), 0));
  if (size <= 0) return make_error(size < 0 && errno == EAGAIN ? ErrorCode::request_timed_out : ErrorCode::closed);
  return codec::decode_message<Message>({bytes.data(), static_cast<std::size_t>(size)});
}

}  // namespace

Result<SupervisorSocket> SupervisorSocket::open(const env::Path& directory) {
  env::Descriptor directory_descriptor = open_directory(directory);
  env::Descriptor descriptor = open_socket(directory_descriptor, bind);
  if (!descriptor || listen(descriptor.get(), SOMAXCONN) != 0) {
    const int cause = errno;
    return env::make_system_error(cause, "open the socket for `mq node` of", quote(directory));
  }
  return SupervisorSocket(std::move(directory_descriptor), std::move(descriptor));
}

void SupervisorSocket::serve_request(const RequestHandler& handle_request) const {
  const env::Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!connection || !is_trusted_peer(connection, directory_)) return;
  const Result<NodeId> node = receive_message<NodeId>(connection, supervisor_request_timeout);
  if (!node) return;
  const auto nodes = handle_request(*node);
  send_message(connection, nodes ? SupervisorResponse{.nodes = *nodes}
                                 : SupervisorResponse{nodes.error().code, nodes.error().message});
}

Result<std::optional<std::vector<LocalNode>>> call_supervisor(const env::Path& directory, NodeId node) {
  const env::Descriptor directory_descriptor = open_directory(directory);
  const env::Descriptor connection = open_socket(directory_descriptor, connect);
  if (!connection || !is_trusted_peer(connection, directory_descriptor)) return std::nullopt;
  send_message(connection, node);
  auto response = receive_message<SupervisorResponse>(connection, supervisor_response_timeout);
  if (!response) return make_error(response.error().code, "the supervisor of {} does not respond", quote(directory));
  if (response->error != ErrorCode::none) return make_error(Error{response->error, response->message});
  return std::move(response->nodes);
}

}  // namespace mq::launcher
