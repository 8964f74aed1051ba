#pragma once
#include <string>
#include <vector>

#include "client/admin/group_lag.h"
#include "tools/live_view.h"
#include "tools/report.h"

// The output of `mq group describe`.
namespace mq::tools {

enum class GroupReportKind { partitions, members, summary };

// Prints the groups of `report` on stdout. Its errors are left to the caller.
[[nodiscard]] Result<> print_group_report(const client::LagReport& report, GroupReportKind kind,
                                          OutputFormat output_format);

// Repeats the report. In a pipe, each row gets the time of its sample as its last field.
class GroupWatchView final : public LiveView {
 public:
  GroupWatchView(std::vector<std::string> names, GroupReportKind kind, OutputFormat output_format)
      : names_(std::move(names)), kind_(kind), output_format_(output_format) {}

  Task<Result<>> take_sample(client::Cluster& cluster) override;
  [[nodiscard]] std::vector<std::string> render_lines(TerminalSize size) const override;
  [[nodiscard]] Result<> print_sample() const override;
  [[nodiscard]] bool has_errors() const override { return !report_.errors.empty(); }

 private:
  std::vector<std::string> names_;
  GroupReportKind kind_;
  OutputFormat output_format_;
  client::LagReport report_;
  Timestamp sample_time_ = -1;
};

}  // namespace mq::tools
