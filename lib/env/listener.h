#pragma once
#include "env/address.h"
#include "env/descriptor.h"

namespace mq::env {

// A listening socket. The kernel queues connections as soon as open() returns, also across a fork.
struct Listener {
  enum class BindScope { loopback, one_interface, all_interfaces };

  Descriptor descriptor;
  Address address;  // Has the bound port if port 0 was requested.

  [[nodiscard]] static Result<BindScope> get_bind_scope(const Address& address);
  [[nodiscard]] static Result<Listener> open(const Address& address);
  // Binds a socket that does not listen. Connections to the port are refused and the kernel assigns it to no other
  // socket, but open() still succeeds for it.
  [[nodiscard]] static Result<Descriptor> reserve_port(const Address& address);
};

[[nodiscard]] std::string get_host_name();

}  // namespace mq::env
