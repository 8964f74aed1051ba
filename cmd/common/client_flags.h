#pragma once
#include "cli/command.h"
#include "client/admin/partitions.h"
#include "common/output_format.h"
#include "format/format.h"
#include "tools/client_config.h"

// Flags and output helpers for the commands that connect to a broker.
namespace mq::cmd {

inline constexpr Flag command_config_flag{
    "--command-config", "FILE", "Read client properties, as a Java client or kcat has them. Flags override them.",
    false, CompletionType::file};
inline constexpr Flag command_property_flag{"--command-property", "NAME=VALUE",
                                            "A client property, which overrides that of --command-config.", true};

[[nodiscard]] std::vector<Flag> make_broker_flags();
// Returns the config that the brokers' flags, the profile and the client properties specify.
[[nodiscard]] Result<tools::ClientConfig> load_client_config(const Arguments& arguments,
                                                             tools::ClientConfig::ClientRole role);
[[nodiscard]] Result<client::ClusterOptions> parse_cluster_options(const Arguments& arguments);

// Fails if `configs` assigns two different values to the same name, because only one value could take effect.
[[nodiscard]] Result<> check_single_values(const std::vector<std::pair<std::string, std::string>>& configs);

// Parses --command-config, --command-property, -X and the flags that are aliases of client configs. The caller applies
// group.id, auto.offset.reset and enable.auto.commit from the result's `properties`.
[[nodiscard]] Result<tools::ClientConfig> parse_client_config(const Arguments& arguments,
                                                              tools::ClientConfig::ClientRole role);

// The greatest wait that a flag can set. A much longer one would overflow the clock's nanoseconds.
inline constexpr Millis max_wait_time = std::chrono::years(100);
// Parses --deadline, which must be positive.
[[nodiscard]] Result<std::optional<Millis>> parse_deadline(const Arguments& arguments);

inline constexpr Flag topic_flag{"-t,--topic", "TOPIC", "Another way to give TOPIC.", false, CompletionType::topic};
inline constexpr Operand topic_operand{"TOPIC", true, false, CompletionType::topic, "--topic"};
inline constexpr Flag partitions_flag{"-p,--partition", "N", "Only this partition.", true};
inline constexpr Flag dry_run_flag{"--dry-run", "", "Show what would change, and change nothing."};

[[nodiscard]] Result<client::PartitionSelection> parse_partition_selection(const Arguments& arguments,
                                                                           std::string_view topics_argument = "TOPIC");
[[nodiscard]] client::ExecutionMode parse_execution_mode(const Arguments& arguments);

[[nodiscard]] ReportRow make_partition_row(const TopicPartition& topic_partition);
// Returns null if `number` is invalid.
template <class Tag, class Integer>
[[nodiscard]] ReportValue make_value_if_valid(StrongInteger<Tag, Integer> number) {
  return number.is_valid() ? ReportValue(number) : ReportValue();
}
// Returns exit status 0 once all of `rows` are written. Callers pass only complete results, and fail otherwise.
[[nodiscard]] Result<int> print_report(const std::vector<ReportRow>& rows, const Arguments& arguments);
// Prints `rows`, and on a terminal also `confirmation` unless this is a dry run.
[[nodiscard]] Result<int> print_change(const std::vector<ReportRow>& rows, const Arguments& arguments,
                                       std::string_view confirmation);
[[nodiscard]] Result<int> print_offset_changes(const std::vector<client::OffsetChange>& changes,
                                               const Arguments& arguments, std::string_view confirmation);

}  // namespace mq::cmd
