#pragma once
#include <memory>

#include "async/task.h"
#include "broker/faults/fault_table.h"

namespace mq::broker {

struct RequestContext;

// The effect of the injected faults on one request. It is instantiated for each served API in injected_faults.cpp.
template <class Request>
class InjectedFaults {
 public:
  using Response = typename Request::Response;
  using Authorize = bool (*)(RequestContext&, Request&, Response&);

  // Applies the matching faults, and removes the rejected items from `request`. Returns false if nothing remains to be
  // executed. `authorize` is the API's authorization function, which builds its error responses.
  Task<bool> apply_faults(RequestContext& context, Request& request, Authorize authorize, FaultTable& table);
  // Adds the rejected items to `response`, and closes the connection if the response must be lost.
  void complete_response(RequestContext& context, Response& response);

 private:
  class Target;

  std::unique_ptr<Response> rejected_items_;
  bool is_executed_ = true;
  bool loses_response_ = false;
};

}  // namespace mq::broker
