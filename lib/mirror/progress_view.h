#pragma once
#include <optional>

#include "tools/terminal.h"

namespace mq::mirror {

// Reports on stderr. A terminal gets a status line. With --follow, any other stream gets a line when the lag reaches
// zero for the first time, and then every `log_interval` if anything has changed.
class ProgressView {
 public:
  static constexpr Duration log_interval = 10s;

  explicit ProgressView(bool is_following) : is_following_(is_following) {}
  ProgressView(const ProgressView&) = delete;
  ~ProgressView();

  // `offset_count` is the number of offsets of the source that have not been copied.
  void set_lag(std::int64_t offset_count, Instant now);
  void add_progress(std::int64_t offset_count, std::int64_t record_count, std::size_t byte_count, Instant now);

 private:
  void print_lag(Instant now);

  bool is_following_;
  std::optional<tools::ProgressReporter> reporter_;  // Used without --follow.
  std::int64_t lag_ = 0;
  std::int64_t record_count_ = 0;
  std::uint64_t byte_count_ = 0;
  bool has_caught_up_ = false;
  Instant next_print_time_;
  std::string last_line_;
};

}  // namespace mq::mirror
