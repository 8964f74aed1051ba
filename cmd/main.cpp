#include <csignal>

#include "base/diagnostics.h"
#include "base/text.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/parse.h"
#include "commands/commands.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

constexpr std::string_view version_line = "mq " MQ_VERSION "\n";

constexpr std::string_view overview = R"(
mq is a message broker that speaks Apache Kafka's protocol and writes its files, and a set of tools that work with
either. Data goes to standard output, and everything else to standard error.

Brokers are taken from -b, else from $MQ_BROKERS, else from the profile in ~/.config/mq/config.yaml, and else are
127.0.0.1:9092.

A time is RFC 3339, a date, '15m ago', or @ and milliseconds since 1970; without a zone it is UTC. A bare integer is
an offset. A duration is like 500ms, 10s, 168h or 7d, and a size like 64MiB. A separator may have any length, and takes
\n, \r, \t, \0 and \xNN.

A flag that would have no effect is a usage error. A wait of more than 5 s is explained on standard error. On a terminal,
changes are confirmed, durations and sizes have units, and states are coloured unless $NO_COLOR is set.

The exit status is:

  0    success
  1    failure
  2    usage error or invalid input
  3    an index is wrong or missing
  4    a log is corrupt
  141  the reader of standard output closed the pipe
)";

Command make_root_command() {
  Command root{
      .name = "mq",
      .summary = "A Kafka-compatible broker and toolkit",
      .description = overview,
      .flags = {{"-h,--help", "", "Describe a command."}, {"-V,--version", "", "Print the version."}},
      .examples = {{"Write a record and read it back, on a temporary broker",
                    "mq broker -- sh -c 'echo hi | mq produce t && mq consume t -e'"}},
  };
#define MQ_ADD(name) root.subcommands.push_back(make_##name##_command());
  MQ_COMMANDS(MQ_ADD)
#undef MQ_ADD
  return root;
}

Result<int> print_text(std::string_view text) {
  MQ_TRY(tools::write_stdout(text));
  return success;
}

Result<int> dispatch_command(std::vector<std::string> tokens) {
  const Command root = make_root_command();
  const std::string first_token = tokens.empty() ? "" : tokens.front();
  if (first_token == "--version" || first_token == "-V" || first_token == "version") return print_text(version_line);
  if (first_token == "__complete") return complete_command_line(root, {tokens.begin() + 1, tokens.end()});
  if (first_token == "__config-man") return print_text(format_config_man_page());
  if (first_token == "__settings") return print_text(format_config_reference());
  if (first_token == "help" || first_token == "__man") tokens.erase(tokens.begin());

  const CommandSelection selection = select_command(root, std::move(tokens));
  if (first_token == "__man") return print_text(format_man_page(*selection.command, selection.path));
  if (first_token == "help" && selection.tokens.empty())
    return print_text(format_help(*selection.command, selection.path));
  const Arguments arguments = MQ_TRY(parse_arguments(selection));
  if (arguments.has_argument("--help")) return print_text(format_help(*selection.command, selection.path));
  if (arguments.has_argument("--version") && !find_flag(*selection.command, "--version"))
    return print_text(version_line);
  return selection.command->run(arguments);
}

int report_error(const Error& error) {
  if (error.code == ErrorCode::broken_pipe) return 128 + SIGPIPE;
  print_diagnostic(error.message.empty() ? get_error_name(error.code) : error.message);
  return error.code == ErrorCode::bad_input ? usage_error : failure;
}

}  // namespace
}  // namespace mq::cmd

int main(int argc, char** argv) {
  // A closed pipe then causes a write error instead of a signal, which allows a clean shutdown.
  std::signal(SIGPIPE, SIG_IGN);
  const mq::Result<int> status = mq::cmd::dispatch_command({argv + 1, argv + argc});
  return status ? *status : mq::cmd::report_error(status.error());
}
