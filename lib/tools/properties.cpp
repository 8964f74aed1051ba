#include "tools/properties.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>

#include "base/text.h"
#include "format/line_decoder.h"

namespace mq::tools {
namespace {

constexpr std::string_view property_whitespace = " \t\f";
constexpr std::string_view name_separators = "=: \t\f";

std::string_view skip_whitespace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(property_whitespace), text.size()));
}

bool ends_with_odd_backslashes(std::string_view text) {
  return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

// Removes \uXXXX from the start of `text`, and returns its UTF-16 code unit.
std::optional<std::uint32_t> take_code_unit(std::string_view& text) {
  constexpr std::size_t escape_size = 6;
  std::uint32_t code_unit = 0;
  if (text.size() < escape_size || !text.starts_with("\\u")) return std::nullopt;
  const std::string_view digits = text.substr(2, 4);
  if (std::from_chars(digits.data(), digits.data() + digits.size(), code_unit, 16).ptr != digits.data() + digits.size())
    return std::nullopt;
  text.remove_prefix(escape_size);
  return code_unit;
}

// Removes the escapes of one character from `text`, and appends it to `output` as UTF-8.
bool decode_unicode_escape(std::string_view& text, std::string& output) {
  std::optional<std::uint32_t> code_point = take_code_unit(text);
  if (!code_point || (*code_point >> 10) == 0x37) return false;
  if ((*code_point >> 10) == 0x36) {
    const auto low_surrogate = take_code_unit(text);
    if (!low_surrogate || (*low_surrogate >> 10) != 0x37) return false;
    code_point = 0x10000 + ((*code_point & 0x3ff) << 10) + (*low_surrogate & 0x3ff);
  }
  constexpr std::uint8_t lead_bytes[] = {0, 0xc0, 0xe0, 0xf0};
  const int trailing_count = (*code_point >= 0x80) + (*code_point >= 0x800) + (*code_point >= 0x10000);
  output += static_cast<char>(lead_bytes[trailing_count] | (*code_point >> (6 * trailing_count)));
  for (int index = trailing_count - 1; index >= 0; --index)
    output += static_cast<char>(0x80 | ((*code_point >> (6 * index)) & 0x3f));
  return true;
}

std::optional<std::string> decode_property_escapes(std::string_view text) {
  std::string output;
  while (!text.empty()) {
    if (text.starts_with("\\u")) {
      if (!decode_unicode_escape(text, output)) return std::nullopt;
    } else if (text.front() == '\\' && text.size() > 1) {
      const std::size_t index = std::string_view("tnrf").find(text[1]);
      output += index == std::string_view::npos ? text[1] : "\t\n\r\f"[index];
      text.remove_prefix(2);
    } else {
      output += text.front();
      text.remove_prefix(1);
    }
  }
  return output;
}

Result<Property> parse_logical_line(std::string_view line, std::string location, PropertySyntax syntax) {
  std::size_t name_size = 0;
  while (name_size < line.size() && !name_separators.contains(line[name_size]))
    name_size += line[name_size] == '\\' && name_size + 1 < line.size() ? 2 : 1;
  const std::string_view name = line.substr(0, name_size);
  std::string_view value = skip_whitespace(line.substr(name_size));
  const bool has_separator = !value.empty();
  if (value.starts_with('=') || value.starts_with(':')) value = skip_whitespace(value.substr(1));
  if (syntax == PropertySyntax::librdkafka)
    return Property{std::string(name), std::string(value), std::move(location), false, has_separator};
  auto decoded_name = decode_property_escapes(name);
  auto decoded_value = decode_property_escapes(value);
  if (!decoded_name || !decoded_value)
    return make_error(ErrorCode::bad_input, R"({}: invalid \uXXXX escape; write a backslash as \\)", location);
  return Property{std::move(*decoded_name), std::move(*decoded_value), std::move(location), false, has_separator};
}

// If a line end is missing, an entry becomes part of the previous value, which errors and logs may contain.
Result<> check_has_no_embedded_secret(const Property& property) {
  if (matches_any_pattern(property.name, "*password *secret *jaas.config *.key *.pem *user.info")) return {};
  std::string value(trim_whitespace(property.value));
  std::ranges::replace_if(value, [](char character) { return name_separators.contains(character); }, '=');
  if (!matches_any_pattern(value, "*.password=* *.secret=* *jaas.config=* *.key=* *.key.pem=* *.user.info=*"))
    return {};
  return property.make_located_error("the value contains another property; is a line end missing or escaped?");
}

}  // namespace

std::unexpected<Error> Property::make_located_error(std::string_view message) const {
  return make_error(ErrorCode::bad_input, "{}: {}", location, message);
}

bool Property::has_printable_name() const {
  const auto is_name_character = [](unsigned char character) {
    return std::isalnum(character) || std::string_view("._-").contains(character);
  };
  // The last line of a PEM block usually has digits, or is long, or ends in two equals signs.
  const bool is_word = name.size() <= 32 && name.find_first_of("0123456789") == std::string::npos && value != "=";
  return has_separator && !name.empty() && std::ranges::all_of(name, is_name_character) &&
         (name.contains('.') || is_word);
}

std::string Property::get_lower_case_value() const { return to_lower_case(value); }

Result<std::vector<Property>> parse_property_entries(std::string_view text, std::string_view source_name,
                                                     PropertySyntax syntax) {
  format::LineDecoder decoder;
  decoder.add_input(text, true);
  std::vector<std::string_view> lines;
  const auto format_location = [&](std::size_t index) { return fmt::format("{}, line {}", source_name, index + 1); };
  while (true) {
    const auto line = decoder.read_line();
    if (!line) return make_error(ErrorCode::bad_input, "{}: {}", format_location(lines.size()), line.error().message);
    if (!*line) break;
    if ((*line)->contains('\0')) {
      return make_error(ErrorCode::bad_input,
                        "{}: a NUL byte: this is a binary file, or UTF-16 without a byte order mark",
                        format_location(lines.size()));
    }
    lines.push_back(**line);
  }

  std::vector<Property> entries;
  std::string logical_line;
  std::size_t first_index = 0;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    std::string_view line = skip_whitespace(lines[index]);
    if (logical_line.empty() && (line.starts_with('#') || line.starts_with('!'))) continue;
    if (logical_line.empty()) first_index = index;
    const bool is_last = index + 1 == lines.size();
    const std::string_view trimmed_line = line.substr(0, line.find_last_not_of(property_whitespace) + 1);
    const bool is_next_indented = !is_last && skip_whitespace(lines[index + 1]).size() < lines[index + 1].size();
    if (is_next_indented && ends_with_odd_backslashes(trimmed_line)) line = trimmed_line;
    const bool is_continued = syntax == PropertySyntax::java && ends_with_odd_backslashes(line);
    logical_line += line.substr(0, line.size() - (is_continued ? 1 : 0));
    if ((is_continued && !is_last) || logical_line.empty()) continue;
    entries.push_back(MQ_TRY(parse_logical_line(logical_line, format_location(first_index), syntax)));
    logical_line.clear();
  }
  return entries;
}

Result<Properties> Properties::parse_text(std::string_view text, std::string_view source_name, PropertySyntax syntax) {
  Properties properties;
  for (Property& property : MQ_TRY(parse_property_entries(text, source_name, syntax))) {
    MQ_TRY(check_has_no_embedded_secret(property));
    properties.set_property(std::move(property));
  }
  return properties;
}

void Properties::set_property(Property property) {
  property.value = std::string(trim_whitespace(property.value));
  const std::string name = property.name;
  entries.insert_or_assign(name, std::move(property));
}

const Property* Properties::find_property(std::string_view name) const {
  const auto entry = entries.find(name);
  return entry == entries.end() || entry->second.value.empty() ? nullptr : &entry->second;
}

std::optional<std::string> Properties::find_value(std::string_view name) const {
  const Property* property = find_property(name);
  return property ? std::optional(property->value) : std::nullopt;
}

bool matches_any_pattern(std::string_view name, std::string_view patterns) {
  const std::string terminated_name(name);
  return std::ranges::any_of(split_text(patterns, ' '), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), terminated_name.c_str(), 0) == 0;
  });
}

Result<> PropertyRule::check_value(const Property& property) const {
  std::string elements = property.get_lower_case_value();
  std::ranges::replace(elements, ';', ',');  // librdkafka separates plugins with semicolons.
  const auto is_accepted = [&](std::string_view element) { return matches_any_pattern(element, accepted_values); };
  if (std::ranges::all_of(split_text(elements, ','), is_accepted)) return {};
  MQ_TRY(check_property_name(property));
  return property.make_located_error(fmt::format("cannot honour {}: {}", property.name, rejection_reason));
}

const PropertyRule* find_property_rule(std::span<const PropertyRule> rules, std::string_view name) {
  const auto rule = std::ranges::find_if(
      rules, [&](const PropertyRule& entry) { return matches_any_pattern(name, entry.name_patterns); });
  return rule == rules.end() ? nullptr : &*rule;
}

Result<> check_property_name(const Property& property) {
  const bool is_jaas_option =
      matches_any_pattern(property.name, "user_* username password") && matches_any_pattern(property.value, R"(["']*)");
  if (property.has_printable_name() && !is_jaas_option) return {};
  return property.make_located_error(
      property.is_from_flag
          ? "expected NAME=VALUE with a property name"
          : "expected NAME=VALUE; a value that continues on this line needs a backslash at the end of "
            "the previous line");
}

Result<> check_security_property(const Property& property, std::span<const std::string_view> supported_names,
                                 std::span<const PropertyRule> rules) {
  if (std::ranges::contains(supported_names, property.name)) return {};
  if (const PropertyRule* rule = find_property_rule(rules, property.name)) return rule->check_value(property);
  MQ_TRY(check_property_name(property));
  return property.make_located_error(fmt::format("unknown security property {}{}", quote(property.name),
                                                 format_suggestion(property.name, supported_names)));
}

}  // namespace mq::tools
