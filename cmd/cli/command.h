#pragma once
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/offset_spec.h"
#include "base/result.h"

// Each command is declared once. Its parser, --help, man page and completions are derived from that declaration.
namespace mq::cmd {

// The kind of shell completion for a value.
enum class CompletionType { none, file, directory, topic, group, profile };

struct Flag {
  std::string_view names;  // Such as "-n,--count,--max-messages". The first long name is the lookup key.
  // A placeholder such as "N", or the allowed values in lower case, as "a|b|c". Empty for a flag without a value.
  std::string_view value_name;
  std::string_view help;  // Must consist of complete sentences.
  bool is_repeatable = false;
  CompletionType completion_type = CompletionType::none;

  [[nodiscard]] std::string_view get_name() const;
  [[nodiscard]] std::vector<std::string_view> get_choices() const;
};

// A flag of the Kafka tool that a command replaces. It is listed in the man page, but not in --help or completions.
//   {"--to-earliest", "", "--to", "earliest"}          --to-earliest means --to earliest
//   {"--batch-size", "N", "--set", "batch.size="}      --batch-size 5 means --set batch.size=5
//   {"--execute"}                                      the command looks up "--execute" in Arguments
struct KafkaFlag {
  std::string_view names;  // Such as "--include,--whitelist". Without a `target`, the first name is the lookup key.
  // Empty for a flag without a value. In brackets, as "[STATE]", the value is optional and defaults to "".
  std::string_view value_name;
  std::string_view target;        // The name of the Flag that this one sets, if any.
  std::string_view value_prefix;  // `target` gets this text followed by the given value.
  bool is_repeatable = false;     // With a `target`, that Flag decides instead.
};

// A flag of a Kafka tool that is a usage error: "--force is not supported: ADVICE".
struct RejectedFlag {
  std::string_view names;
  std::string_view advice;  // Names mq's equivalent, or says why none is needed.
};

struct KafkaSyntax {
  // Selects this subcommand, such as "--reset-offsets". The subcommand's name after "--" always does.
  std::string_view action;
  std::vector<KafkaFlag> flags;
  std::vector<RejectedFlag> rejected_flags;
  // The spellings of the command's own flags that Kafka's tool has too, such as "--topic,--partition". The connection
  // flags are implied.
  std::string_view shared_spellings;
};

struct Operand {
  std::string_view name;  // Such as "TOPIC". It is also the lookup key in Arguments.
  bool is_required = true;
  bool is_repeatable = false;
  CompletionType completion_type = CompletionType::none;
  std::string_view flag;  // The name of a flag that may be given instead of the operand, such as "--topic".
};

struct Example {
  std::string_view description;
  std::string_view command_line;
};

// Parsed values, keyed by flag name ("--count") or operand name ("TOPIC"). Errors name the flag.
class Arguments {
 public:
  void add_value(std::string_view name, std::string value) { values_[std::string(name)].push_back(std::move(value)); }
  void add_spelling(std::string_view spelling) { spellings_.emplace_back(spelling); }
  void set_only_kafka_flags(bool has_only_kafka_flags) { has_only_kafka_flags_ = has_only_kafka_flags; }

  // Returns the flags as they were typed, without values, including an action such as "--describe". An operand that was
  // not given by a flag appears under its name.
  [[nodiscard]] const std::vector<std::string>& get_spellings() const { return spellings_; }
  // Returns true if the command line has no operand, and only flags that the command's KafkaSyntax names.
  [[nodiscard]] bool has_only_kafka_flags() const { return has_only_kafka_flags_; }
  // Returns true if Kafka's client tool would accept this command line, which then gets that tool's output and
  // defaults.
  [[nodiscard]] bool is_kafka_command_line() const {
    return has_only_kafka_flags_ && has_argument("--bootstrap-server");
  }
  [[nodiscard]] bool has_spelling(std::string_view spelling) const;
  [[nodiscard]] bool has_argument(std::string_view name) const { return !get_all(name).empty(); }
  [[nodiscard]] const std::vector<std::string>& get_all(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> get_string(std::string_view name) const;
  // Returns the arguments after "--", if the command accepts them.
  [[nodiscard]] const std::vector<std::string>& get_trailing() const { return get_all("--"); }

  [[nodiscard]] Result<std::vector<std::int64_t>> get_integers(std::string_view name, std::int64_t min_value,
                                                               std::int64_t max_value) const;
  [[nodiscard]] Result<std::optional<std::int64_t>> get_integer(
      std::string_view name, std::int64_t min_value = 0,
      std::int64_t max_value = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] Result<std::optional<Millis>> get_duration(std::string_view name) const;
  [[nodiscard]] Result<std::optional<OffsetSpec>> get_offset_spec(std::string_view name) const;
  // Returns the value of `name` with its escape sequences decoded. Fails if the value is empty.
  [[nodiscard]] Result<std::optional<std::string>> get_separator(std::string_view name) const;
  // Splits each NAME=VALUE argument of `name` at its first "=".
  [[nodiscard]] Result<std::vector<std::pair<std::string, std::string>>> get_pairs(std::string_view name) const;
  // Fails if more than one of `names` was given.
  [[nodiscard]] Result<> check_mutually_exclusive(std::initializer_list<std::string_view> names) const;
  // Fails if `name` was given together with any of `excluded_flags`.
  [[nodiscard]] Result<> check_excludes(std::string_view name,
                                        std::initializer_list<std::string_view> excluded_flags) const;
  // Fails if `name` was given without any of `alternatives`.
  [[nodiscard]] Result<> check_requires(std::string_view name,
                                        std::initializer_list<std::string_view> alternatives) const;

  // Parses the last value of `name` with `parse_value`, which takes a string and returns a Result.
  template <class Parse, class T = typename std::invoke_result_t<Parse, std::string>::value_type>
  [[nodiscard]] Result<std::optional<T>> get_parsed(std::string_view name, Parse parse_value) const {
    if (!has_argument(name)) return std::nullopt;
    Result<T> value = parse_value(get_all(name).back());
    if (!value) return make_error(ErrorCode::bad_input, "{}: {}", name, value.error().message);
    return std::move(*value);
  }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
  std::vector<std::string> spellings_;
  bool has_only_kafka_flags_ = false;
};

// The exit codes that a command may return. main() maps an Error to an exit code: ErrorCode::bad_input to 2,
// ErrorCode::broken_pipe to 141 without a diagnostic, and any other error to 1.
enum ExitCode : int { success = 0, failure = 1, usage_error = 2, bad_index = 3, corrupt_log = 4 };

struct Command {
  std::string_view name;
  std::string_view summary;  // A short phrase without a final period.
  // Paragraphs separated by blank lines. A paragraph that starts with a space is printed verbatim.
  std::string_view description;
  std::vector<Operand> operands;
  std::vector<Flag> flags;
  // The placeholder for the arguments after "--", such as "COMMAND". Empty if the command accepts none.
  std::string_view trailing_placeholder;
  std::vector<Example> examples;
  std::vector<Command> subcommands;  // A subcommand can be given as `mq topic list` or as `mq topic --list`.
  Result<int> (*run)(const Arguments&) = nullptr;
  KafkaSyntax kafka_syntax;
};

inline constexpr Flag json_flag{"--json", "", "Print one JSON object a line."};

// Returns `flags` followed by `extra_flags`.
[[nodiscard]] std::vector<Flag> operator+(std::vector<Flag> flags, const std::vector<Flag>& extra_flags);

}  // namespace mq::cmd
