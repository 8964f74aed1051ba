#include "env/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace mq::env {
namespace {

union SocketAddress {
  sockaddr generic_address;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

// Prefers IPv4 if the host of `address` resolves to IPv4 and IPv6, because all clients support IPv4.
Result<SocketAddress> resolve_address(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* candidates = nullptr;
  if (const int status = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &candidates)) {
    // Only EAI_NONAME, which means that the host does not exist, is a config error. Other failures may be transient.
    return make_error(status == EAI_NONAME ? ErrorCode::bad_input : ErrorCode::io_error, "cannot listen on {}: {}",
                      address.to_string(), gai_strerror(status));
  }
  const addrinfo* selected_candidate = candidates;
  while (selected_candidate->ai_family != AF_INET && selected_candidate->ai_next)
    selected_candidate = selected_candidate->ai_next;
  SocketAddress resolved_address{};
  std::memcpy(&resolved_address, selected_candidate->ai_addr, selected_candidate->ai_addrlen);
  freeaddrinfo(candidates);
  return resolved_address;
}

}  // namespace

Result<Listener::BindScope> Listener::get_bind_scope(const Address& address) {
  const SocketAddress resolved_address = MQ_TRY(resolve_address(address));
  const bool is_v4 = resolved_address.generic_address.sa_family == AF_INET;
  const std::uint32_t ipv4_address = ntohl(resolved_address.v4.sin_addr.s_addr);
  if (is_v4 ? ipv4_address >> 24 == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&resolved_address.v6.sin6_addr))
    return BindScope::loopback;
  if (is_v4 ? ipv4_address == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&resolved_address.v6.sin6_addr))
    return BindScope::all_interfaces;
  return BindScope::one_interface;
}

Result<Descriptor> Listener::reserve_port(const Address& address) {
  const SocketAddress resolved_address = MQ_TRY(resolve_address(address));
  Descriptor bound_socket(socket(resolved_address.generic_address.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int option_value = 1;
  if (!bound_socket ||
      setsockopt(bound_socket.get(), SOL_SOCKET, SO_REUSEADDR, &option_value, sizeof option_value) != 0 ||
      bind(bound_socket.get(), &resolved_address.generic_address, sizeof resolved_address) != 0) {
    const int cause = errno;
    return make_system_error(cause, "listen on", address.to_string());
  }
  return bound_socket;
}

Result<Listener> Listener::open(const Address& address) {
  Descriptor listening_socket = MQ_TRY(reserve_port(address));
  SocketAddress bound_address{};
  socklen_t address_size = sizeof bound_address;
  if (listen(listening_socket.get(), SOMAXCONN) != 0 ||
      getsockname(listening_socket.get(), &bound_address.generic_address, &address_size) != 0) {
    const int cause = errno;
    return make_system_error(cause, "listen on", address.to_string());
  }
  const std::uint16_t port = ntohs(bound_address.generic_address.sa_family == AF_INET ? bound_address.v4.sin_port
                                                                                      : bound_address.v6.sin6_port);
  return Listener{std::move(listening_socket), {address.host, port}};
}

std::string get_host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

}  // namespace mq::env
