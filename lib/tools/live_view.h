#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cluster.h"
#include "tools/terminal.h"

namespace mq::tools {

// A report that is sampled repeatedly.
class LiveView {
 public:
  virtual ~LiveView() = default;

  // An error ends the command.
  virtual Task<Result<>> take_sample(client::Cluster& cluster) = 0;
  // Returns true if the first sample only serves to compute the rates of the second.
  [[nodiscard]] virtual bool needs_baseline() const { return false; }
  // Formats the last sample for a full screen.
  [[nodiscard]] virtual std::vector<std::string> render_lines(TerminalSize size) const = 0;
  // Prints the last sample when there is no full screen.
  [[nodiscard]] virtual Result<> print_sample() const = 0;
  // Returns true if the last sample lacks something that the user named.
  [[nodiscard]] virtual bool has_errors() const { return false; }
  virtual void handle_key(char /*key*/) {}
};

struct LiveViewOptions {
  Millis interval = 2s;
  std::optional<std::int64_t> sample_count;
  bool allows_full_screen = true;
};

// Samples `view` until `sample_count`, the key q or a signal, and returns the exit status. Requests time out after a
// few seconds, so that a failed broker does not block the view. The status is 1 if the last of `sample_count` samples
// has errors.
[[nodiscard]] Result<int> run_live_view(LiveView& view, const LiveViewOptions& options,
                                        client::ClusterOptions cluster_options);

}  // namespace mq::tools
