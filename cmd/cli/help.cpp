#include "cli/help.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "config/layered_config.h"

namespace mq::cmd {
namespace {

constexpr std::size_t help_width = 100;

constexpr std::string_view config_file_description = R"(
`mq broker --config FILE` reads a YAML map. Its keys are data-dir, listen, advertise, node-id, peers, cluster,
insecure, manifest and fault-injection, which mean what the flags of those names do; topics, a list of NAME[:PARTITIONS]
or of entries as in a `mq topic apply` manifest; and the configs below, at the top or under `settings`.

  data-dir: /var/lib/mq
  node-id: 2
  peers: {1: "a:9092", 2: "b:9092", 3: "c:9092"}
  topics: ["orders:6"]
  settings:
    log.retention.hours: 24

The client commands read profiles from ~/.config/mq/config.yaml, and --profile chooses another than the default.

  default: local
  profiles:
    local: {brokers: "127.0.0.1:9092"}
    staging:
      brokers: ["a:9092", "b:9092"]
      ssl.ca.location: ca.pem
      sasl.username: ann
      sasl.password.file: ann.password

A profile also takes security.protocol, sasl.mechanism, ssl.certificate.location, ssl.key.location,
ssl.key.password.file and ssl.endpoint.identification.algorithm. Without a file, the password is $MQ_SASL_PASSWORD.

For OAuth, a profile has either sasl.oauthbearer.token.command, which prints a token and runs without a shell, or
sasl.oauthbearer.token.endpoint.url with sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret.file. Without a
file, the secret is $MQ_OAUTH_CLIENT_SECRET. It also takes sasl.oauthbearer.scope, sasl.oauthbearer.extensions and
https.ca.location.

Java properties files work too: `mq broker --config` reads Kafka's server.properties, and --command-config gives a
client command the properties of a Java or librdkafka client.

A config with a topic-level name can also be set per topic, and can be changed while the broker runs. Times are
milliseconds or durations such as 7d, and sizes are bytes or such as 64MiB.
)";

std::vector<std::string_view> split_paragraphs(std::string_view text) {
  std::vector<std::string_view> paragraphs;
  for (std::size_t index = text.find_first_not_of('\n'); index < text.size();
       index = text.find_first_not_of('\n', index)) {
    const std::size_t end = std::min(text.find("\n\n", index), text.find_last_not_of('\n') + 1);
    paragraphs.push_back(text.substr(index, end - index));
    index = end;
  }
  return paragraphs;
}

std::string wrap_text(std::string_view text, std::string_view indent) {
  std::string lines;
  std::string line;
  for (const std::string_view source_line : split_text(text, '\n')) {
    for (const std::string_view word : split_text(source_line, ' ')) {
      // In a man page, a line that starts with a dot or an apostrophe is a command.
      const bool may_start_line = !line.empty() && !word.starts_with('.') && !word.starts_with('\'');
      if (may_start_line && line.size() + 1 + word.size() > help_width) lines += std::exchange(line, {}) + '\n';
      line.append(line.empty() ? indent : " ").append(word);
    }
  }
  return lines + line + '\n';
}

std::string format_usage(const Command& command) {
  std::string usage = command.subcommands.empty() ? "" : command.run ? " [COMMAND]" : " COMMAND";
  for (const Operand& operand : command.operands) {
    const std::string name = fmt::format("{}{}", operand.name, operand.is_repeatable ? "..." : "");
    usage += operand.is_required ? " " + name : " [" + name + "]";
  }
  usage += " [FLAG...]";
  return command.trailing_placeholder.empty() ? usage
                                              : fmt::format("{} [-- {}...]", usage, command.trailing_placeholder);
}

std::string format_flag_names(const Flag& flag) {
  std::string text;
  for (const std::string_view name : split_text(flag.names, ',')) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

std::string format_flag_value(const Flag& flag) {
  return flag.value_name.empty() ? "" : fmt::format(" {}", flag.value_name);
}
std::string format_flag_help(const Flag& flag) {
  return fmt::format("{}{}", flag.help, flag.is_repeatable ? " May be repeated." : "");
}

// Escapes the characters of `text` that scdoc would interpret as markup.
std::string escape_scdoc(std::string_view text) {
  std::string escaped_text;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const bool starts_line = index == 0 || text[index - 1] == '\n' || text[index - 1] == '\t';
    const std::string_view markup = starts_line ? "\\*_-.#[|:;`" : "\\*_";
    if (markup.contains(text[index])) escaped_text += '\\';
    escaped_text += text[index];
  }
  return escaped_text;
}

std::string format_literal_block(std::string_view text) {
  std::string block = "```\n";
  for (const char character : text) block.append(character == '\\' ? 2 : 1, character);
  return block + "\n```\n\n";
}

std::string format_man_description(const Command& command) {
  std::string page;
  for (const std::string_view paragraph : split_paragraphs(command.description)) {
    page +=
        paragraph.starts_with(' ') ? format_literal_block(paragraph) : escape_scdoc(wrap_text(paragraph, "")) + '\n';
  }
  return page;
}

std::string format_man_flags(const std::vector<Flag>& flags) {
  std::string page;
  for (const Flag& flag : flags) {
    page += fmt::format("*{}*{}\n{}\n", format_flag_names(flag), escape_scdoc(format_flag_value(flag)),
                        escape_scdoc(wrap_text(format_flag_help(flag), "\t")));
  }
  return page;
}

std::string format_man_kafka_syntax(const KafkaSyntax& syntax) {
  std::string accepted_names(syntax.action);
  for (const KafkaFlag& flag : syntax.flags) accepted_names.append(",").append(flag.names);
  std::string page;
  if (!accepted_names.empty()) {
    const std::string name_list = fmt::format("{}", fmt::join(split_text(accepted_names, ','), ", "));
    page = escape_scdoc(wrap_text("These flags of Kafka's tool work too: " + name_list + ".", "")) + '\n';
  }
  for (const auto& [names, advice] : syntax.rejected_flags) {
    const std::string help = fmt::format("Not supported: {}.", advice);
    page += format_man_flags({{names, "", help}});
  }
  return page;
}

std::string format_man_examples(const Command& command) {
  std::string page;
  for (const auto& [description, command_line] : command.examples)
    page += escape_scdoc(description) + ":\n\n" + format_literal_block(command_line);
  for (const Command& subcommand : command.subcommands) page += format_man_examples(subcommand);
  return page;
}

// Flags that all of the subcommands take are listed once.
std::string format_man_subcommands(const Command& command, std::string_view path) {
  const auto is_common_flag = [&](const Flag& flag) {
    return std::ranges::all_of(command.subcommands, [&](const Command& subcommand) {
      return std::ranges::count(subcommand.flags, flag.help, &Flag::help) > 0;
    });
  };
  std::string page = "# COMMANDS\n\n";
  for (const Command& subcommand : command.subcommands) {
    std::vector<Flag> specific_flags = subcommand.flags;
    std::erase_if(specific_flags, is_common_flag);
    page += fmt::format("## {} {}{}\n\n{}.\n\n{}{}", path, subcommand.name, format_usage(subcommand),
                        escape_scdoc(subcommand.summary), format_man_description(subcommand),
                        format_man_flags(specific_flags) + format_man_kafka_syntax(subcommand.kafka_syntax));
  }
  std::vector<Flag> common_flags = command.subcommands.front().flags;
  std::erase_if(common_flags, std::not_fn(is_common_flag));
  return common_flags.empty() ? page : page + "# FLAGS OF EVERY COMMAND\n\n" + format_man_flags(common_flags);
}

}  // namespace

std::string format_config_man_page() {
  std::string page =
      "mq-config(5) \"mq\"\n\n; Generated from cmd/cli/help.cpp and the table of configs by `./dev man`.\n\n";
  page += "# NAME\n\nmq-config - the config files and configs of mq\n\n# DESCRIPTION\n\n";
  page += format_man_description({.description = config_file_description}) + "# CONFIGS\n\n";
  for (const ConfigKey& config_key : get_config_keys()) {
    std::string help(config_key.help);
    if (!config_key.default_value.empty()) help += fmt::format(" The default is {}.", config_key.default_value);
    std::string scope_suffix;
    if (!config_key.topic_name.empty()) scope_suffix = fmt::format(" (topic: *{}*)", config_key.topic_name);
    if (config_key.is_group_config) scope_suffix = fmt::format(" (group: *{}*)", config_key.get_group_name());
    const std::string heading = is_broker_config(config_key.name)
                                    ? fmt::format("*{}*{}", config_key.name, scope_suffix)
                                    : fmt::format("*{}* (topic only)", config_key.topic_name);
    page += fmt::format("{}\n{}\n", heading, escape_scdoc(wrap_text(help, "\t")));
  }
  return page + "# SEE ALSO\n\n*mq*(1), *mq-broker*(1), *mq-config*(1)\n";
}

std::string format_config_reference() {
  const auto format_code = [](std::string_view text) { return text.empty() ? "" : fmt::format("`{}`", text); };
  std::string page = "# Config reference\n\n<!-- Generated from the table of configs by `./dev man`. -->\n\n";
  page +=
      "[Configuration](configuration.md) says where to set them, and [administration](administration.md) which "
      "of\nthem change without a restart.\n\n";
  page += "| broker config | topic or group config | default | description |\n|---|---|---|---|\n";
  for (const ConfigKey& config_key : get_config_keys()) {
    page += fmt::format("| {} | {} | {} | {} |\n", format_code(get_name_in_scope(ConfigScope::broker, config_key)),
                        format_code(config_key.is_group_config ? config_key.get_group_name() : config_key.topic_name),
                        format_code(config_key.default_value), config_key.help);
  }
  return page;
}

std::string format_help(const Command& command, std::string_view path) {
  std::string text = fmt::format("{}.\n\nUsage: {}{}\n", command.summary, path, format_usage(command));
  for (const std::string_view paragraph : split_paragraphs(command.description)) {
    text += '\n' + (paragraph.starts_with(' ') ? std::string(paragraph) + '\n' : wrap_text(paragraph, ""));
  }
  if (!command.subcommands.empty()) text += "\nCommands:\n";
  std::size_t name_width = 12;
  for (const Command& subcommand : command.subcommands) name_width = std::max(name_width, subcommand.name.size());
  for (const Command& subcommand : command.subcommands)
    text += fmt::format("  {:<{}}  {}\n", subcommand.name, name_width, subcommand.summary);
  if (!command.flags.empty()) text += "\nFlags:\n";
  for (const Flag& flag : command.flags) {
    text += fmt::format("  {}{}\n{}", format_flag_names(flag), format_flag_value(flag),
                        wrap_text(format_flag_help(flag), "      "));
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const auto& [description, command_line] : command.examples)
    text += fmt::format("  # {}\n  {}\n", description, command_line);
  if (!command.subcommands.empty()) text += fmt::format("\nRun '{} COMMAND --help' for details.\n", path);
  return text;
}

std::string format_man_page(const Command& command, std::string_view path) {
  std::string name(path);
  std::ranges::replace(name, ' ', '-');
  std::string summary(command.summary);
  summary.front() = std::tolower(summary.front());
  std::string page = fmt::format("{}(1) \"mq\"\n\n; Generated from the descriptions in cmd/ by `./dev man`.\n\n", name);
  page += fmt::format("# NAME\n\n{} - {}\n\n# SYNOPSIS\n\n*{}*{}\n\n", name, escape_scdoc(summary), path,
                      format_usage(command));
  if (!command.description.empty()) page += "# DESCRIPTION\n\n" + format_man_description(command);

  const bool is_root = name == path;
  if (is_root) {
    page += "# COMMANDS\n\n";
    for (const Command& subcommand : command.subcommands) {
      page += fmt::format("*mq-{}*(1)\n\t{}.\n\n", subcommand.name, escape_scdoc(subcommand.summary));
    }
  } else if (!command.subcommands.empty()) {
    page += format_man_subcommands(command, path);
  }
  if (!command.flags.empty()) page += "# FLAGS\n\n" + format_man_flags(command.flags);
  page += format_man_kafka_syntax(command.kafka_syntax);
  const std::string examples = format_man_examples(is_root ? Command{.examples = command.examples} : command);
  if (!examples.empty()) page += "# EXAMPLES\n\n" + examples;
  return page + (is_root ? "# SEE ALSO\n\n*mq-config*(5)\n" : "# SEE ALSO\n\n*mq*(1), *mq-config*(5)\n");
}

}  // namespace mq::cmd
