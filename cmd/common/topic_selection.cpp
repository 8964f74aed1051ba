#include "common/topic_selection.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "base/text.h"
#include "client/errors.h"
#include "format/regex.h"

namespace mq::cmd {
namespace {

bool includes_internal_topics(const Arguments& arguments) {
  const bool is_kafka_listing =
      arguments.is_kafka_command_line() && (arguments.has_spelling("--list") || arguments.has_spelling("--describe"));
  return arguments.has_argument("--all") || (is_kafka_listing && !arguments.has_argument("--exclude-internal"));
}

// Returns true for "test-*", whose '*' repeats the '-' in a regular expression, which therefore matches "test".
bool is_shell_glob(std::string_view pattern) {
  return pattern.ends_with('*') && !pattern.ends_with(".*") &&
         client::check_topic_name(pattern.substr(0, pattern.size() - 1));
}

// As in Kafka's tool, a comma separates alternatives, and the spaces and quotes around each are dropped. Unlike there,
// an alternative that is a valid name matches only that name.
Result<format::Regex> compile_topic_pattern(std::string text, bool is_deletion) {
  std::ranges::replace(text, ',', '|');
  std::string pattern;
  for (const auto part : std::views::split(text, '|')) {
    std::string_view alternative(part);
    alternative.remove_prefix(std::min(alternative.find_first_not_of(" \"'"), alternative.size()));
    alternative = alternative.substr(0, alternative.find_last_not_of(" \"'") + 1);
    if (is_deletion && is_shell_glob(alternative)) {
      return make_error(ErrorCode::bad_input, "{} is a regular expression, not a glob: write '.*' for any suffix",
                        quote(alternative));
    }
    const bool is_name = client::check_topic_name(alternative).has_value();
    for (const char character : alternative) pattern.append(is_name && character == '.' ? "\\" : "") += character;
    pattern += '|';
  }
  pattern.pop_back();
  return format::Regex::compile_pattern(pattern);
}

}  // namespace

bool has_topic_pattern(const Arguments& arguments) {
  const auto is_given = [&](std::string_view action) { return arguments.has_spelling(action); };
  const std::string topic = arguments.get_string("--topic").value_or("");
  return std::ranges::any_of(std::array{"--list", "--describe", "--alter", "--delete"}, is_given) &&
         arguments.get_all("TOPIC").size() == 1 && !topic.empty() && !client::check_topic_name(topic);
}

Result<client::Cluster::Names> find_existing_topics(tools::Session& session, const Arguments& arguments) {
  const client::Cluster::Names& given_names = arguments.get_all("TOPIC");
  std::optional<format::Regex> pattern;
  if (has_topic_pattern(arguments)) {
    pattern = MQ_TRY(arguments.get_parsed("--topic", [&](std::string_view text) {
      return compile_topic_pattern(std::string(text), arguments.has_spelling("--delete"));
    }));
  } else {
    for (const std::string& name : given_names) MQ_TRY(client::check_topic_name(name));
  }
  const std::optional<std::string> topic_id = arguments.get_string("--topic-id");
  const bool is_exact = topic_id || (!pattern && !given_names.empty());
  const bool includes_internal =
      includes_internal_topics(arguments) || (is_exact && !arguments.has_argument("--exclude-internal"));
  MQ_TRY(session.run_task(&client::Cluster::load_all_topics));
  client::Cluster::Names names;
  for (const auto& [name, topic] : session.get_cluster().get_topics()) {
    const bool is_match = topic_id  ? topic.id.to_string() == *topic_id
                          : pattern ? pattern->is_full_match(name)
                                    : given_names.empty() || std::ranges::contains(given_names, name);
    if (is_match && (includes_internal || !topic.internal)) names.push_back(name);
  }
  return names;
}

Result<client::Cluster::Names> select_named_topics(tools::Session& session, const Arguments& arguments) {
  const bool allows_no_match = arguments.has_argument("--if-exists");
  const bool has_names = arguments.has_argument("TOPIC") && !has_topic_pattern(arguments);
  if (has_names && !allows_no_match && !arguments.has_argument("--exclude-internal")) return arguments.get_all("TOPIC");
  client::Cluster::Names names = MQ_TRY(find_existing_topics(session, arguments));
  if (allows_no_match) return names;
  for (const std::string& selector : arguments.get_all(arguments.has_argument("TOPIC") ? "TOPIC" : "--topic-id")) {
    if (has_names ? !std::ranges::contains(names, selector) : names.empty())
      return make_error(ErrorCode::unknown_topic_or_partition, "no topic matches {}", quote(selector));
  }
  return names;
}

}  // namespace mq::cmd
