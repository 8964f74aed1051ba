#pragma once
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"
#include "tools/session.h"

// The flags that the subcommands of `mq group` share.
namespace mq::cmd {

inline constexpr Flag single_group_flag{"-g,--group", "GROUP", "Another way to give GROUP.", false,
                                        CompletionType::group};
inline constexpr Operand single_group_operand{"GROUP", true, false, CompletionType::group, "--group"};
inline constexpr Flag repeatable_group_flag{"-g,--group", "GROUP", "Another way to give GROUP.", true,
                                            CompletionType::group};
inline constexpr Operand optional_groups_operand{"GROUP", false, true, CompletionType::group, "--group"};

// Like parse_cluster_options(), with Kafka's --timeout.
[[nodiscard]] Result<client::ClusterOptions> parse_group_cluster_options(const Arguments& arguments);
// Returns the distinct GROUP operands, or with --all-groups all consumer groups. Fails if neither was given.
[[nodiscard]] Result<std::vector<std::string>> select_groups(tools::Session& session, const Arguments& arguments);
// Returns whether the command line is one of kafka-consumer-groups.sh with `action`, and so expects that tool's output.
[[nodiscard]] bool is_kafka_group_command(const Arguments& arguments, std::string_view action);
// Prints all of `errors` but the last, which it returns. Returns exit status 0 if there are none.
[[nodiscard]] Result<int> report_group_errors(std::span<const Error> errors);

// Fails if a listing omits groups because they have no coordinator.
[[nodiscard]] Result<> check_group_listing(tools::Session& session);

}  // namespace mq::cmd
