#include "cli/command.h"

#include <algorithm>
#include <cctype>

#include "base/escapes.h"
#include "base/text.h"
#include "base/units.h"
#include "env/clock.h"

namespace mq::cmd {

std::string_view Flag::get_name() const {
  const auto spellings = split_text(names, ',');
  const auto long_name =
      std::ranges::find_if(spellings, [](std::string_view spelling) { return spelling.starts_with("--"); });
  return long_name == spellings.end() ? spellings.front() : *long_name;
}

std::vector<std::string_view> Flag::get_choices() const {
  if (std::ranges::any_of(value_name, [](unsigned char character) { return std::isupper(character); })) return {};
  return split_text(value_name, '|');
}

std::vector<Flag> operator+(std::vector<Flag> flags, const std::vector<Flag>& extra_flags) {
  flags.insert(flags.end(), extra_flags.begin(), extra_flags.end());
  return flags;
}

bool Arguments::has_spelling(std::string_view spelling) const { return std::ranges::contains(spellings_, spelling); }

const std::vector<std::string>& Arguments::get_all(std::string_view name) const {
  static const std::vector<std::string> no_values;
  const auto entry = values_.find(name);
  return entry == values_.end() ? no_values : entry->second;
}

std::optional<std::string> Arguments::get_string(std::string_view name) const {
  return has_argument(name) ? std::optional(get_all(name).back()) : std::nullopt;
}

Result<std::vector<std::int64_t>> Arguments::get_integers(std::string_view name, std::int64_t min_value,
                                                          std::int64_t max_value) const {
  std::vector<std::int64_t> numbers;
  for (const std::string& argument : get_all(name)) {
    const auto number = parse_integer<std::int64_t>(argument);
    if (!number || *number < min_value || *number > max_value) {
      const std::string limit =
          number && *number > max_value ? fmt::format("at most {}", max_value) : fmt::format("at least {}", min_value);
      return make_error(ErrorCode::bad_input, "{} takes a whole number of {}, not {}", name, limit, quote(argument));
    }
    numbers.push_back(*number);
  }
  return numbers;
}

Result<std::optional<std::int64_t>> Arguments::get_integer(std::string_view name, std::int64_t min_value,
                                                           std::int64_t max_value) const {
  const auto numbers = MQ_TRY(get_integers(name, min_value, max_value));
  return numbers.empty() ? std::nullopt : std::optional(numbers.back());
}

Result<std::optional<Millis>> Arguments::get_duration(std::string_view name) const {
  return get_parsed(name, parse_duration);
}

Result<std::optional<OffsetSpec>> Arguments::get_offset_spec(std::string_view name) const {
  return get_parsed(
      name, [](std::string_view text) { return parse_offset_spec(text, env::get_system_clock().get_wall_time()); });
}

Result<std::optional<std::string>> Arguments::get_separator(std::string_view name) const {
  if (get_string(name) == "") return make_error(ErrorCode::bad_input, "{} cannot be empty", name);
  return get_parsed(name, parse_escapes);
}

Result<std::vector<std::pair<std::string, std::string>>> Arguments::get_pairs(std::string_view name) const {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& argument : get_all(name)) {
    const std::size_t separator_index = argument.find('=');
    if (separator_index == 0 || separator_index == std::string::npos) {
      return make_error(ErrorCode::bad_input, "{} takes NAME=VALUE, not {}", name, quote(argument));
    }
    pairs.emplace_back(argument.substr(0, separator_index), argument.substr(separator_index + 1));
  }
  return pairs;
}

Result<> Arguments::check_mutually_exclusive(std::initializer_list<std::string_view> names) const {
  std::string_view previous_name;
  for (const std::string_view name : names) {
    if (!has_argument(name)) continue;
    if (!previous_name.empty())
      return make_error(ErrorCode::bad_input, "{} and {} cannot be used together", previous_name, name);
    previous_name = name;
  }
  return {};
}

Result<> Arguments::check_excludes(std::string_view name,
                                   std::initializer_list<std::string_view> excluded_flags) const {
  for (const std::string_view excluded_flag : excluded_flags) MQ_TRY(check_mutually_exclusive({name, excluded_flag}));
  return {};
}

Result<> Arguments::check_requires(std::string_view name, std::initializer_list<std::string_view> alternatives) const {
  if (!has_argument(name) ||
      std::ranges::any_of(alternatives, [this](std::string_view alternative) { return has_argument(alternative); }))
    return {};
  return make_error(ErrorCode::bad_input, "{} has no effect without {}", name, fmt::join(alternatives, " or "));
}

}  // namespace mq::cmd
