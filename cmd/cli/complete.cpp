#include "cli/complete.h"

#include <algorithm>
#include <ranges>

#include "cli/parse.h"
#include "tools/profiles.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

Result<int> print_completions(const std::vector<std::string_view>& candidates, std::string_view kind = "words") {
  std::string lines = fmt::format("{}\n", kind);
  for (const std::string_view candidate : candidates) lines.append(candidate).append("\n");
  MQ_TRY(tools::write_stdout(lines));
  return success;
}

// Runs `mq topic list` or `mq group list` against the brokers that `preceding_tokens` specify.
Result<int> print_cluster_completions(const Command& root, const std::string& command_name,
                                      const std::vector<std::string>& preceding_tokens) {
  std::vector<std::string> tokens{command_name, "list"};
  const Command& list_command = *select_command(root, tokens).command;
  for (std::size_t index = 0; index < preceding_tokens.size(); ++index) {
    const Flag* flag = find_flag(list_command, preceding_tokens[index].substr(0, preceding_tokens[index].find('=')));
    if (!flag || (flag->get_name() != "--bootstrap-server" && flag->get_name() != "--profile")) continue;
    tokens.push_back(preceding_tokens[index]);
    if (!preceding_tokens[index].contains('=') && index + 1 < preceding_tokens.size())
      tokens.push_back(preceding_tokens[++index]);
  }
  MQ_TRY(print_completions({}));
  return list_command.run(MQ_TRY(parse_arguments(select_command(root, std::move(tokens)))));
}

Result<int> print_value_completions(const Command& root, CompletionType completion_type,
                                    const std::vector<std::string>& preceding_tokens) {
  switch (completion_type) {
    case CompletionType::file:
      return print_completions({}, "files");
    case CompletionType::directory:
      return print_completions({}, "directories");
    case CompletionType::topic:
      return print_cluster_completions(root, "topic", preceding_tokens);
    case CompletionType::group:
      return print_cluster_completions(root, "group", preceding_tokens);
    case CompletionType::profile: {
      const tools::Profiles profiles = MQ_TRY(tools::Profiles::load_profiles());
      const auto names = std::views::keys(profiles.profiles_by_name);
      return print_completions({names.begin(), names.end()});
    }
    default:
      return print_completions({});
  }
}

// Returns the operand that the next argument would fill, or null.
const Operand* find_next_operand(const CommandSelection& selection) {
  std::size_t operand_count = 0;
  for (std::size_t index = 0; index < selection.tokens.size(); ++index) {
    const Flag* flag = find_flag(*selection.command, selection.tokens[index]);
    if (flag && !flag->value_name.empty()) ++index;
    const auto is_set_by_flag = [&](const Operand& operand) { return flag && operand.flag == flag->get_name(); };
    operand_count += flag ? std::ranges::any_of(selection.command->operands, is_set_by_flag)
                          : !selection.tokens[index].starts_with('-');
  }
  const std::vector<Operand>& operands = selection.command->operands;
  if (operand_count < operands.size()) return &operands[operand_count];
  return !operands.empty() && operands.back().is_repeatable ? &operands.back() : nullptr;
}

}  // namespace

Result<int> complete_command_line(const Command& root, std::vector<std::string> tokens) {
  if (tokens.empty()) tokens.emplace_back();
  const std::string current_token = std::move(tokens.back());
  tokens.pop_back();
  if (std::ranges::count(tokens, "--") > 0) return print_completions({}, "files");
  const CommandSelection selection = select_command(root, tokens);
  const Command& command = *selection.command;

  if (const Flag* flag = tokens.empty() ? nullptr : find_flag(command, tokens.back());
      flag && !flag->value_name.empty()) {
    return flag->get_choices().empty() ? print_value_completions(root, flag->completion_type, tokens)
                                       : print_completions(flag->get_choices());
  }
  std::vector<std::string_view> candidates;
  if (current_token.starts_with('-')) {
    for (const Flag& flag : command.flags) candidates.push_back(flag.get_name());
    if (&command != &root) candidates.emplace_back("--help");
  } else if (const Operand* operand = find_next_operand(selection)) {
    return print_value_completions(root, operand->completion_type, tokens);
  } else {
    for (const Command& subcommand : command.subcommands) candidates.push_back(subcommand.name);
  }
  return print_completions(candidates);
}

}  // namespace mq::cmd
