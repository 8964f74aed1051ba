#pragma once
#include <string>
#include <vector>

#include "tools/cluster_sampler.h"
#include "tools/live_view.h"

namespace mq::tools {

// Each value is the key that selects it.
enum class TopSortOrder : char { lag = 'l', rate = 'r', size = 's', name = 'n' };

// The brokers, topics and groups of a cluster, as a full screen or as a JSON object.
class TopView final : public LiveView {
 public:
  TopView(TopSortOrder sort_order, bool includes_internal_topics)
      : sort_order_(sort_order), sampler_(includes_internal_topics) {}

  Task<Result<>> take_sample(client::Cluster& cluster) override { return sampler_.take_sample(cluster); }
  [[nodiscard]] bool needs_baseline() const override { return true; }
  [[nodiscard]] std::vector<std::string> render_lines(TerminalSize size) const override;
  [[nodiscard]] Result<> print_sample() const override;
  void handle_key(char key) override;

 private:
  TopSortOrder sort_order_;
  ClusterSampler sampler_;
};

}  // namespace mq::tools
