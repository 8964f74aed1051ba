#pragma once
#include "broker/coordination/coordinator_dependencies.h"
#include "broker/coordination/typed_coordinator_runtime.h"
#include "coordinator/share/share_coordinator.h"

namespace mq::broker {

class ShareRuntime final : public TypedCoordinatorRuntime<coordinator::ShareCoordinator> {
 public:
  static constexpr std::string_view topic = metadata::share_state_topic;
  ShareRuntime(const CoordinatorDependencies& /*dependencies*/, const CoordinatorContext& context,
               const metadata::ImagePtr& image)
      : TypedCoordinatorRuntime(context, context.loop.get_clock(), image) {}

 private:
  void on_image(const metadata::ImagePtr& image) override { coordinator_.set_image(image); }
};

}  // namespace mq::broker
