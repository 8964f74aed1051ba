#pragma once
#include <functional>
#include <optional>
#include <vector>

#include "env/address.h"
#include "env/descriptor.h"
#include "env/disk.h"

// The socket on which `mq node` reaches the supervisor of a data directory. Its abstract address is derived from the
// directory's inode, so it leaves no stale file. Each side accepts only a peer of the same user, or root.
namespace mq::launcher {

struct LocalNode {
  NodeId id;
  env::Path directory;
  env::Address address;
  void visit_fields(auto& f) { f(id)(directory)(address.host)(address.port); }
};

class SupervisorSocket {
 public:
  // Starts `node` if it is valid, and returns all nodes.
  using RequestHandler = std::function<Result<std::vector<LocalNode>>(NodeId node)>;

  [[nodiscard]] static Result<SupervisorSocket> open(const env::Path& directory);

  [[nodiscard]] int get_descriptor() const { return socket_.get(); }
  // Serves one connection. Must be called when get_descriptor() is readable.
  void serve_request(const RequestHandler& handle_request) const;

 private:
  SupervisorSocket(env::Descriptor directory, env::Descriptor socket)
      : directory_(std::move(directory)), socket_(std::move(socket)) {}

  env::Descriptor directory_;  // Prevents the reuse of the inode.
  env::Descriptor socket_;
};

// Returns the result of the supervisor's RequestHandler, or nullopt if `directory` has no supervisor.
[[nodiscard]] Result<std::optional<std::vector<LocalNode>>> call_supervisor(const env::Path& directory, NodeId node);

}  // namespace mq::launcher
