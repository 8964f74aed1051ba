#include "tools/live_view.h"

#include <algorithm>
#include <utility>

#include "tools/screen.h"
#include "tools/session.h"

namespace mq::tools {
namespace {

constexpr Duration sample_request_timeout = 3s;
constexpr Duration terminal_poll_interval = 50ms;

class LiveViewRunner {
 public:
  LiveViewRunner(env::SystemLoop& loop, LiveView& view, const LiveViewOptions& options,
                 client::ClusterOptions cluster_options)
      : loop_(loop), view_(view), options_(options), cluster_(loop, std::move(cluster_options)) {}

  Task<Result<>> run_samples() {
    const async::Scope& scope = cluster_.get_scope();
    std::optional<WaitNotice> wait_notice(std::in_place, loop_, "the first sample");
    for (std::int64_t sample_number = view_.needs_baseline() ? 0 : 1;; ++sample_number) {
      const Instant next_sample_time = scope.now() + options_.interval;
      MQ_AWAIT(sample_result, view_.take_sample(cluster_));
      wait_notice.reset();
      if (!cluster_.get_status()) co_return cluster_.get_status();
      // The alternate screen starts only now, so that an unreachable cluster does not change the terminal's modes.
      if (!screen_ && options_.allows_full_screen && is_stdout_full_screen_capable()) {
        screen_.emplace();
        scope.post([this] { poll_terminal(); });
      }
      if (screen_ || sample_number > 0) {
        if (const Result<> result = screen_ ? draw_view() : view_.print_sample(); !result) co_return result;
      }
      if (sample_number == options_.sample_count) co_return keep_last_frame();
      // A slow sample is followed by a delay too, which bounds the load on the brokers.
      co_await scope.sleep(std::max<Duration>(next_sample_time - scope.now(), options_.interval / 4));
    }
  }

 private:
  Result<> draw_view() { return screen_->draw_lines(view_.render_lines(get_terminal_size())); }

  // Leaving the alternate screen discards it, so the frame is printed again.
  Result<> keep_last_frame() {
    if (!screen_) return {};
    screen_.reset();
    std::vector<std::string> lines = view_.render_lines(get_terminal_size());
    return write_stdout(fmt::format("{}\n", fmt::join(lines, "\n")));
  }

  void poll_terminal() {
    if (!screen_) return;
    bool needs_redraw = screen_->needs_redraw();
    while (const std::optional<char> key = Screen::read_key()) {
      if (key == 'q') return loop_.stop();
      view_.handle_key(*key);
      needs_redraw = true;
    }
    // The next sample reports a write error.
    if (needs_redraw) std::ignore = draw_view();
    cluster_.get_scope().post_after(terminal_poll_interval, [this] { poll_terminal(); });
  }

  env::SystemLoop& loop_;
  LiveView& view_;
  const LiveViewOptions& options_;
  client::Cluster cluster_;
  std::optional<Screen> screen_;
};

}  // namespace

Result<int> run_live_view(LiveView& view, const LiveViewOptions& options, client::ClusterOptions cluster_options) {
  cluster_options.request_timeout = std::min(cluster_options.request_timeout, sample_request_timeout);
  const auto loop = env::SystemLoop::make();
  const InterruptHandler interrupt_handler(*loop, [&loop] { loop->stop(); });
  LiveViewRunner runner(*loop, view, options, std::move(cluster_options));
  const std::optional<Result<>> result = run_until_stopped(*loop, runner.run_samples());
  if (result) MQ_TRY(*result);
  if (result && view.has_errors()) return 1;
  const bool is_incomplete = !result && options.sample_count && interrupt_handler.is_interrupted();
  return is_incomplete ? interrupt_handler.get_exit_status() : 0;
}

}  // namespace mq::tools
