#include "common/console_properties.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "base/escapes.h"
#include "base/json.h"
#include "base/text.h"
#include "common/client_flags.h"
#include "env/pipes.h"
#include "tools/properties.h"

namespace mq::cmd {
namespace {

constexpr std::size_t max_properties_file_size = 1 << 20;

// The properties of a file, overridden by --property. Each getter marks its property as known, and the first error is
// reported by check_properties().
class ConsoleProperties {
 public:
  explicit ConsoleProperties(const Arguments& arguments) : arguments_(arguments) {}

  Result<> load_properties(std::string_view file_flag) {
    if (const auto path = arguments_.get_string(file_flag)) {
      const std::string text = MQ_TRY(env::Input::read_all(*path, max_properties_file_size));
      for (const tools::Property& property :
           MQ_TRY(tools::parse_property_entries(text, escape_unprintable(*path), tools::PropertySyntax::java)))
        properties_[property.name] = property;
    }
    const auto pairs = MQ_TRY(arguments_.get_pairs("--property"));
    MQ_TRY(check_single_values(pairs));
    for (const auto& [name, value] : pairs) {
      // Kafka's tools take a backslash on the command line literally. Its reader has no line.separator.
      const bool is_literal =
          arguments_.is_kafka_command_line() && (name != "line.separator" || file_flag != "--reader-config");
      const bool has_escapes = name.ends_with(".separator") && !is_literal;
      properties_[name] = {name, has_escapes ? MQ_TRY(parse_escapes(value)) : value, "--property", true};
    }
    return {};
  }

  // Sets `name` from `flag`, if that was given.
  void add_flag(const std::string& name, std::string_view flag, const std::optional<std::string>& value) {
    if (!value) return;
    const auto entry = properties_.find(name);
    const bool is_redundant = entry != properties_.end() && entry->second.value == *value;
    if (entry != properties_.end() && entry->second.is_from_flag && !is_redundant)
      set_error(name, fmt::format("and {} cannot be used together", flag));
    properties_[name] = {name, *value, std::string(flag), true};
  }

  [[nodiscard]] bool is_empty() const { return properties_.empty(); }

  std::optional<std::string> get_text(std::string_view name) {
    known_names_.push_back(name);
    const auto entry = properties_.find(name);
    return entry == properties_.end() ? std::nullopt : std::optional(entry->second.value);
  }

  std::optional<std::string> get_separator(std::string_view name) {
    auto text = get_text(name);
    if (text == "") set_error(name, "cannot be empty");
    return text;
  }

  bool get_boolean(std::string_view name, bool default_value = false) {
    if (!get_text(name)) return default_value;
    const std::string value(trim_whitespace(properties_.find(name)->second.get_lower_case_value()));
    if (value != "true" && value != "false") set_error(name, "takes true or false, not " + quote(value));
    return value == "true";
  }

  format::Deserializer get_deserializer(std::string_view name) {
    const auto class_name = get_text(name);
    if (!class_name) return format::Deserializer::none;
    const auto deserializer = format::find_deserializer(*class_name);
    if (!deserializer) set_error(name, deserializer.error().message);
    return deserializer.value_or(format::Deserializer::none);
  }

  // A file may serve several scripts, so only a flag has to take effect.
  void check_effect(std::string_view name, bool has_effect, std::string_view required_property) {
    const auto entry = properties_.find(name);
    if (!has_effect && entry != properties_.end() && entry->second.is_from_flag)
      set_error(name, fmt::format("has no effect without --property {}=true", required_property));
  }

  // `name` must have been given.
  void set_error(std::string_view name, std::string_view message) {
    if (status_)
      status_ = make_error(ErrorCode::bad_input, "{} {} {}", properties_.find(name)->second.location, name, message);
  }

  [[nodiscard]] Result<> check_properties() const {
    for (const auto& [name, property] : properties_) {
      if (std::ranges::contains(known_names_, name)) continue;
      const std::string suggestion = format_suggestion(name, known_names_);
      return make_error(ErrorCode::bad_input, "{} {} is not supported{}", property.location,
                        property.is_from_flag || property.has_printable_name() ? quote(name) : "with this name",
                        suggestion.empty()
                            ? fmt::format(": mq has {}; see -f and -X for more", fmt::join(known_names_, ", "))
                            : suggestion);
    }
    return status_;
  }

 private:
  const Arguments& arguments_;
  std::map<std::string, tools::Property, std::less<>> properties_;
  std::vector<std::string_view> known_names_;
  Result<> status_;
};

// Parses mq's own format flags. kcat's -Z stands for --null-marker `kcat_null_marker`.
Result<format::Format> parse_format_flags(const Arguments& arguments, std::string_view kcat_null_marker) {
  MQ_TRY(arguments.check_mutually_exclusive({"-Z", "--null-marker"}));
  const std::string name = arguments.get_string("--format").value_or("lines");
  auto format = MQ_TRY(format::Format::parse_format(name, MQ_TRY(arguments.get_separator("--delimiter")),
                                                    MQ_TRY(arguments.get_separator("--key-separator"))));
  format.key_field = arguments.get_string("--key-field");
  format.null_marker = arguments.get_string("--null-marker");
  if (arguments.has_argument("-Z")) format.null_marker = kcat_null_marker;
  return format;
}

// `key_property` is parse.key or print.key, and `null_property` is null.marker or null.literal.
Result<> add_format_flags(ConsoleProperties& properties, const format::Format& format, const std::string& key_property,
                          const std::string& null_property) {
  if (format.kind != format::Format::Kind::lines)
    return make_error(ErrorCode::bad_input, "--property and Kafka's other format flags require the format lines");
  if (format.key_separator) properties.add_flag(key_property, "--key-separator", "true");
  properties.add_flag("key.separator", "--key-separator", format.key_separator);
  properties.add_flag("line.separator", "--delimiter", format.delimiter);
  properties.add_flag(null_property, "--null-marker", format.null_marker);
  return {};
}

// Kafka's headers.separator is a regular expression. This accepts those that match one fixed string.
std::string parse_header_separator(ConsoleProperties& properties) {
  std::string pattern = properties.get_separator("headers.separator").value_or(",");
  if (pattern == "\\t") return "\t";
  if (pattern.size() == 2 && pattern[0] == '\\' && std::ispunct(static_cast<unsigned char>(pattern[1])))
    return pattern.substr(1);
  if (pattern.find_first_of(R"(\.[]{}()*+?^$|)") != std::string::npos)
    properties.set_error("headers.separator", "is a regular expression in Kafka, and mq takes only a fixed string");
  return pattern;
}

Result<format::HeaderSyntax> parse_header_syntax(ConsoleProperties& properties) {
  format::HeaderSyntax syntax{properties.get_separator("headers.delimiter").value_or("\t"),
                              parse_header_separator(properties),
                              properties.get_separator("headers.key.separator").value_or(":")};
  if (std::set{syntax.delimiter, syntax.separator, syntax.name_separator}.size() == 3) return syntax;
  return make_error(ErrorCode::bad_input, "headers.delimiter, headers.separator and headers.key.separator must differ");
}

// Returns the class name of `flag` without its package, if that is a package of Kafka's console tools.
std::string get_tool_class_name(const Arguments& arguments, std::string_view flag, std::string_view default_name) {
  std::string name = arguments.get_string(flag).value_or(std::string(default_name));
  const bool is_kafka_class = name.starts_with("kafka.") || name.starts_with("org.apache.kafka.tools.");
  return is_kafka_class ? name.substr(name.find_last_of(".$") + 1) : name;
}

std::string_view get_formatter_advice(std::string_view class_name) {
  if (class_name == "OffsetsMessageFormatter" || class_name == "GroupMetadataMessageFormatter")
    return "use 'mq group describe', or 'mq dump-log' on a partition of __consumer_offsets";
  if (class_name == "TransactionLogMessageFormatter")
    return "use 'mq transaction list', or 'mq dump-log' on a partition of __transaction_state";
  return "mq loads no Java classes; use -f with a template or json";
}

void read_formatter_columns(ConsoleProperties& properties, format::ConsoleFormatter& formatter) {
  formatter.prints_timestamp = properties.get_boolean("print.timestamp");
  formatter.prints_partition = properties.get_boolean("print.partition");
  formatter.prints_offset = properties.get_boolean("print.offset");
  formatter.prints_delivery = properties.get_boolean("print.delivery");
  formatter.prints_epoch = properties.get_boolean("print.epoch");
  formatter.prints_headers = properties.get_boolean("print.headers");
  formatter.prints_key = properties.get_boolean("print.key");
  formatter.prints_value = properties.get_boolean("print.value", true);
}

}  // namespace

Result<format::Format> parse_input_format(const Arguments& arguments) {
  if (get_tool_class_name(arguments, "--line-reader", "LineMessageReader") != "LineMessageReader") {
    return make_error(ErrorCode::bad_input, "--line-reader {} is not supported: mq loads no Java classes; see -f",
                      quote(*arguments.get_string("--line-reader")));
  }
  format::Format format = MQ_TRY(parse_format_flags(arguments, ""));
  ConsoleProperties properties(arguments);
  MQ_TRY(properties.load_properties("--reader-config"));
  if (properties.is_empty()) return format;
  MQ_TRY(add_format_flags(properties, format, "parse.key", "null.marker"));

  const bool parses_key = properties.get_boolean("parse.key");
  const bool parses_headers = properties.get_boolean("parse.headers");
  const std::string key_separator = properties.get_separator("key.separator").value_or("\t");
  const format::HeaderSyntax header_syntax = MQ_TRY(parse_header_syntax(properties));
  if (parses_key) format.key_separator = key_separator;
  if (parses_headers) format.header_syntax = header_syntax;
  format.allows_missing_separator = properties.get_boolean("ignore.error");
  format.null_marker = properties.get_text("null.marker");
  format.delimiter = properties.get_separator("line.separator");
  properties.check_effect("key.separator", parses_key, "parse.key");
  for (const std::string_view name : {"headers.delimiter", "headers.separator", "headers.key.separator"})
    properties.check_effect(name, parses_headers, "parse.headers");
  MQ_TRY(properties.check_properties());
  return format;
}

Result<format::Format> parse_output_record_format(const Arguments& arguments) {
  MQ_TRY(arguments.check_excludes(
      "--to", {"--key-separator", "--delimiter", "--property", "--null-marker", "-Z", "--formatter",
               "--formatter-config", "--key-deserializer", "--value-deserializer", "--skip-message-on-error"}));
  format::Format format = MQ_TRY(parse_format_flags(arguments, "NULL"));
  const std::string class_name = get_tool_class_name(arguments, "--formatter", "DefaultMessageFormatter");
  if (class_name == "NoOpMessageFormatter") {
    MQ_TRY(arguments.check_excludes("--formatter",
                                    {"--format", "--key-separator", "--delimiter", "--null-marker", "-Z", "--property",
                                     "--formatter-config", "--key-deserializer", "--value-deserializer"}));
    format.formatter = format::ConsoleFormatter{.prints_value = false};
    return format;
  }
  if (class_name != "DefaultMessageFormatter" && class_name != "LoggingMessageFormatter") {
    return make_error(ErrorCode::bad_input, "--formatter {} is not supported: {}",
                      quote(*arguments.get_string("--formatter")), get_formatter_advice(class_name));
  }

  ConsoleProperties properties(arguments);
  MQ_TRY(properties.load_properties("--formatter-config"));
  properties.add_flag("key.deserializer", "--key-deserializer", arguments.get_string("--key-deserializer"));
  properties.add_flag("value.deserializer", "--value-deserializer", arguments.get_string("--value-deserializer"));
  if (properties.is_empty() && !arguments.has_argument("--formatter") && !arguments.is_kafka_command_line())
    return format;
  MQ_TRY(add_format_flags(properties, format, "print.key", "null.literal"));

  format::ConsoleFormatter formatter;
  read_formatter_columns(properties, formatter);
  formatter.column_separator = properties.get_text("key.separator").value_or(formatter.column_separator);
  formatter.line_separator = properties.get_text("line.separator").value_or(formatter.line_separator);
  formatter.header_separator = properties.get_text("headers.separator").value_or(formatter.header_separator);
  formatter.null_literal = properties.get_text("null.literal").value_or(formatter.null_literal);
  formatter.key_deserializer = properties.get_deserializer("key.deserializer");
  formatter.value_deserializer = properties.get_deserializer("value.deserializer");
  formatter.header_deserializer = properties.get_deserializer("headers.deserializer");
  properties.check_effect("key.separator", formatter.get_column_count() > 1, "print.key");
  properties.check_effect("headers.separator", formatter.prints_headers, "print.headers");
  properties.check_effect("headers.deserializer", formatter.prints_headers, "print.headers");
  MQ_TRY(properties.check_properties());
  return format::Format{.formatter = std::move(formatter)};
}

}  // namespace mq::cmd
