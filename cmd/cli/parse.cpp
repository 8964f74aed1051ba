#include "cli/parse.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <ranges>
#include <span>

#include "base/json.h"
#include "base/text.h"

namespace mq::cmd {
namespace {

using Tokens = std::span<const std::string>;

constexpr std::string_view kafka_connection_flags = "--bootstrap-server,--command-config,--command-property";
constexpr RejectedFlag zookeeper_flag{"--zookeeper", "there is no ZooKeeper here; name a broker with -b HOST:PORT"};

bool is_flag_like(std::string_view token) { return token.size() > 1 && token.starts_with('-'); }

// Returns the flag name of a token such as "--key=value".
std::string_view get_spelling(std::string_view token) { return token.substr(0, token.find('=')); }

// Searches `get_flags(command)`, and then the subcommands, for the flag `spelling`.
template <class GetFlags>
auto find_by_spelling(const Command& command, std::string_view spelling, GetFlags get_flags)
    -> decltype(get_flags(command).data()) {
  if (!is_flag_like(spelling)) return nullptr;
  for (const auto& flag : get_flags(command)) {
    if (flag.names.contains(spelling) && std::ranges::contains(split_text(flag.names, ','), spelling)) return &flag;
  }
  for (const Command& subcommand : command.subcommands) {
    if (const auto* flag = find_by_spelling(subcommand, spelling, get_flags)) return flag;
  }
  return nullptr;
}

const KafkaFlag* find_kafka_flag(const Command& command, std::string_view spelling) {
  return find_by_spelling(command, spelling, [](const Command& owner) -> auto& { return owner.kafka_syntax.flags; });
}

const RejectedFlag* find_rejected_flag(const Command& command, std::string_view spelling) {
  if (spelling.starts_with(zookeeper_flag.names)) return &zookeeper_flag;
  return find_by_spelling(command, spelling,
                          [](const Command& owner) -> auto& { return owner.kafka_syntax.rejected_flags; });
}

bool is_kafka_spelling(const CommandSelection& selection, std::string_view spelling) {
  const auto is_listed = [&](std::string_view names) {
    return std::ranges::contains(split_text(names, ','), spelling);
  };
  return spelling == selection.action || find_kafka_flag(*selection.command, spelling) ||
         is_listed(kafka_connection_flags) || is_listed(selection.command->kafka_syntax.shared_spellings);
}

// Kafka's tools select an action by a flag such as --describe, never by a subcommand's name.
bool has_only_kafka_flags(const CommandSelection& selection, const Arguments& arguments) {
  const bool has_subcommand_name = selection.action.empty() && std::ranges::count(selection.path, ' ') > 1;
  return !has_subcommand_name && std::ranges::all_of(arguments.get_spellings(), [&](const std::string& spelling) {
    return is_kafka_spelling(selection, spelling);
  });
}

// Returns the value_name of the Flag or KafkaFlag `spelling`, or nullopt if `command` has no such flag.
std::optional<std::string_view> find_value_name(const Command& command, std::string_view spelling) {
  if (const Flag* flag = find_flag(command, spelling)) return flag->value_name;
  if (const KafkaFlag* flag = find_kafka_flag(command, spelling)) return flag->value_name;
  return std::nullopt;
}

// Returns true if the first of `tokens` is a flag whose value has to be the next token.
bool takes_value(const Command& command, Tokens tokens) {
  const std::string_view value_name = find_value_name(command, tokens.front()).value_or("");
  return value_name.starts_with('[') ? tokens.size() > 1 && !is_flag_like(tokens[1]) : !value_name.empty();
}

std::unexpected<Error> make_usage_error(const CommandSelection& selection, const std::string& message,
                                        const std::string& hint = {}) {
  return make_error(ErrorCode::bad_input, "{}{}", message,
                    hint.empty() ? fmt::format("; see '{} --help'", selection.path) : hint);
}

// Maps another tool's flag or command `spelling` to `replacement`, for commands whose path starts with `path_prefix`.
struct Synonym {
  std::string_view path_prefix;
  std::string_view spelling;
  std::string_view replacement;
};

constexpr auto synonyms = std::to_array<Synonym>({
    {"mq topic alter", "--add-config", "--config"},
    {"mq", "--brokers", "--bootstrap-server"},
    {"mq", "--bootstrap", "--bootstrap-server"},
    {"mq", "ls", "list"},
    {"mq", "rm", "delete"},
    {"mq", "remove", "delete"},
});

std::string suggest_spelling(const CommandSelection& selection, std::string_view unknown_flag,
                             std::span<const std::string_view> known_names) {
  for (const auto& [path_prefix, spelling, replacement] : synonyms) {
    if (spelling == unknown_flag && selection.path.starts_with(path_prefix) &&
        std::ranges::contains(known_names, replacement)) {
      return fmt::format("; did you mean '{}'?", replacement);
    }
  }
  return format_suggestion(unknown_flag, known_names);
}

std::unexpected<Error> make_unknown_flag_error(const CommandSelection& selection, std::string_view token) {
  token = get_spelling(token);
  std::vector<std::string_view> known_names;
  const auto add_long_names = [&](std::string_view names) {
    for (const std::string_view spelling : split_text(names, ',')) {
      if (spelling.starts_with("--")) known_names.push_back(spelling);
    }
  };
  for (const Flag& flag : selection.command->flags) add_long_names(flag.names);
  for (const KafkaFlag& flag : selection.command->kafka_syntax.flags) add_long_names(flag.names);
  return make_usage_error(selection, fmt::format("'{}' has no flag {}", selection.path, quote(token)),
                          token.starts_with("--") ? suggest_spelling(selection, token, known_names) : "");
}

std::unexpected<Error> make_missing_subcommand_error(const CommandSelection& selection) {
  std::vector<std::string_view> known_names;
  std::string name_list;
  for (const Command& subcommand : selection.command->subcommands) {
    known_names.push_back(subcommand.name);
    name_list.append(name_list.empty() ? "" : ", ").append(subcommand.name);
  }
  for (auto token = selection.tokens.begin(); token < selection.tokens.end(); ++token) {
    if (takes_value(*selection.command, {token, selection.tokens.end()}) && token + 1 < selection.tokens.end()) {
      ++token;
    } else if (!find_value_name(*selection.command, get_spelling(*token))) {
      return make_usage_error(selection, fmt::format("'{}' has no command {}", selection.path, quote(*token)),
                              suggest_spelling(selection, *token, known_names));
    }
  }
  return make_usage_error(selection, fmt::format("'{}' needs one of {}", selection.path, name_list));
}

// Stores `value` in `arguments`, or appends the target of `flag` and its value to `tokens`.
Result<> translate_kafka_flag(const CommandSelection& selection, const KafkaFlag& flag, std::string_view value,
                              std::vector<std::string>& tokens, Arguments& arguments) {
  if (!flag.target.empty()) {
    tokens.emplace_back(flag.target);
    if (!flag.value_name.empty() || !flag.value_prefix.empty())
      tokens.push_back(fmt::format("{}{}", flag.value_prefix, value));
    return {};
  }
  const std::string_view name = split_text(flag.names, ',').front();
  if (arguments.has_argument(name) && !flag.is_repeatable && !flag.value_name.empty())
    return make_usage_error(selection, fmt::format("{} can be given only once", name));
  arguments.add_value(name, std::string(value));
  return {};
}

// Removes an operand, or a flag and its value, from the front of `input`, and appends what read_flags() needs to
// `tokens`.
Result<> read_token(const CommandSelection& selection, Tokens& input, std::vector<std::string>& tokens,
                    Arguments& arguments) {
  const Command& command = *selection.command;
  const std::string& token = input.front();
  // In "-K=" the value is "=".
  const std::string_view spelling = token.starts_with("--") ? get_spelling(token) : token;
  const std::optional<std::string_view> value_name = find_value_name(command, spelling);
  if (const RejectedFlag* flag = value_name ? nullptr : find_rejected_flag(command, spelling))
    return make_error(ErrorCode::bad_input, "{} is not supported: {}", escape_unprintable(spelling), flag->advice);
  if (is_flag_like(token)) arguments.add_spelling(spelling);

  std::optional<std::string> value;
  if (spelling.size() < token.size()) value = token.substr(spelling.size() + 1);
  if (takes_value(command, input)) {
    if (input.size() == 1) return make_usage_error(selection, fmt::format("{} needs a value", token));
    input = input.subspan(1);
    value = input.front();
  }
  input = input.subspan(1);
  if (value && value_name == "") return make_usage_error(selection, fmt::format("{} takes no value", spelling));
  if (const KafkaFlag* flag = find_kafka_flag(command, spelling))
    return translate_kafka_flag(selection, *flag, value.value_or(""), tokens, arguments);
  // The value is a token of its own, because CLI11 would read "--key=" as having none.
  tokens.emplace_back(spelling);
  if (value && value_name) tokens.push_back(*value);
  return {};
}

// Returns the arguments that are not flags.
Result<std::vector<std::string>> read_flags(const CommandSelection& selection, std::vector<std::string> tokens,
                                            Arguments& arguments) {
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  std::vector<CLI::Option*> options;
  for (const Flag& flag : selection.command->flags) {
    const std::string names(flag.names);
    options.push_back(flag.value_name.empty()
                          ? parser.add_flag(names)->disable_flag_override()
                          : parser.add_option(names)->expected(1)->allow_extra_args(false)->take_all());
  }
  std::ranges::reverse(tokens);
  try {
    parser.parse(tokens);
  } catch (const CLI::ParseError& error) {
    return make_usage_error(selection, error.what());
  }

  for (std::size_t i = 0; i < options.size(); ++i) {
    const Flag& flag = selection.command->flags[i];
    const auto& values = options[i]->results();
    if (values.size() > 1 && !flag.is_repeatable && !flag.value_name.empty()) {
      return make_usage_error(selection, fmt::format("{} can be given only once", flag.get_name()));
    }
    for (const std::string& value : values) {
      if (const auto choices = flag.get_choices(); !choices.empty() && std::ranges::count(choices, value) == 0) {
        return make_error(ErrorCode::bad_input, "{} takes {}, not {}{}", flag.get_name(), flag.value_name, quote(value),
                          format_suggestion(value, choices));
      }
      arguments.add_value(flag.get_name(), value);
    }
  }
  std::vector<std::string> remaining_tokens = parser.remaining();
  if (const auto unknown_option = std::ranges::find_if(remaining_tokens, is_flag_like);
      unknown_option != remaining_tokens.end()) {
    return make_unknown_flag_error(selection, *unknown_option);
  }
  return remaining_tokens;
}

Result<> read_operands(const CommandSelection& selection, const std::vector<std::string>& tokens,
                       Arguments& arguments) {
  auto next_token = tokens.begin();
  for (const Operand& operand : selection.command->operands) {
    for (const std::string& value : arguments.get_all(operand.flag)) arguments.add_value(operand.name, value);
    while (next_token != tokens.end() && (operand.is_repeatable || !arguments.has_argument(operand.name))) {
      arguments.add_value(operand.name, *next_token++);
      arguments.add_spelling(operand.name);
    }
    if (operand.is_required && !arguments.has_argument(operand.name)) {
      return make_usage_error(selection, fmt::format("'{}' needs {}", selection.path, operand.name));
    }
  }
  if (next_token != tokens.end())
    return make_usage_error(selection, fmt::format("'{}' does not expect {}", selection.path, quote(*next_token)));
  return {};
}

}  // namespace

const Flag* find_flag(const Command& command, std::string_view spelling) {
  return find_by_spelling(command, spelling, [](const Command& owner) -> auto& { return owner.flags; });
}

CommandSelection select_command(const Command& root, std::vector<std::string> tokens) {
  CommandSelection selection{&root, std::string(root.name), std::move(tokens)};
  for (std::size_t index = 0; index < selection.tokens.size() && !selection.command->subcommands.empty();) {
    const std::string_view token = selection.tokens[index];
    const auto& candidates = selection.command->subcommands;
    const bool has_flag_syntax = token.starts_with("--") && selection.command != &root;
    const auto subcommand = std::ranges::find_if(candidates, [&](const Command& candidate) {
      return has_flag_syntax ? token.substr(2) == candidate.name || token == candidate.kafka_syntax.action
                             : token == candidate.name;
    });
    if (subcommand != candidates.end()) {
      if (has_flag_syntax) selection.action = token;
      selection.command = &*subcommand;
      selection.path.append(" ").append(subcommand->name);
      selection.tokens.erase(selection.tokens.begin() + index);
      index = 0;
    } else if (is_flag_like(token) && token != "--") {
      index += takes_value(*selection.command, Tokens(selection.tokens).subspan(index)) ? 2 : 1;
    } else {
      break;
    }
  }
  return selection;
}

Result<Arguments> parse_arguments(const CommandSelection& selection) {
  const Command& command = *selection.command;
  Arguments arguments;
  std::vector<std::string> tokens;
  if (!selection.action.empty()) arguments.add_spelling(selection.action);
  Tokens input = selection.tokens;
  while (!input.empty() && input.front() != "--") {
    const bool is_help = input.front() == "-h" || input.front() == "--help";
    if (is_help || (input.front() == "--version" && !find_flag(command, "--version"))) {
      Arguments request;
      request.add_value(is_help ? "--help" : "--version", "");
      return request;
    }
    MQ_TRY(read_token(selection, input, tokens, arguments));
  }
  if (!command.run) return make_missing_subcommand_error(selection);

  std::vector<std::string> operands = MQ_TRY(read_flags(selection, std::move(tokens), arguments));
  if (input.size() == 1 && !command.trailing_placeholder.empty())
    return make_usage_error(selection, fmt::format("-- has to be followed by {}", command.trailing_placeholder));
  for (const std::string& token : input | std::views::drop(1))
    command.trailing_placeholder.empty() ? operands.push_back(token) : arguments.add_value("--", token);
  MQ_TRY(read_operands(selection, operands, arguments));
  arguments.set_only_kafka_flags(has_only_kafka_flags(selection, arguments));
  return arguments;
}

}  // namespace mq::cmd
