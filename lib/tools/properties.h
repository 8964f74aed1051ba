#pragma once
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// Java properties files. Any text in one may be a secret, so errors contain line numbers, not lines.
namespace mq::tools {

struct Property {
  std::string name;
  std::string value;
  std::string location;  // Such as "client.properties, line 3".
  bool is_from_flag = false;
  bool has_separator = true;  // False for a line that has only a name.

  [[nodiscard]] std::unexpected<Error> make_located_error(std::string_view message) const;
  // Returns false for what may be a fragment of a secret, whose previous line lacks its backslash.
  [[nodiscard]] bool has_printable_name() const;
  [[nodiscard]] std::string get_lower_case_value() const;
};

// librdkafka's files have neither escapes nor continuation lines.
enum class PropertySyntax { java, librdkafka };

// Returns the entries of `text` in order, as java.util.Properties reads them from UTF-8. Unlike Java, it accepts a byte
// order mark, and whitespace between a continuation's backslash and the line end if the next line is indented.
[[nodiscard]] Result<std::vector<Property>> parse_property_entries(std::string_view text, std::string_view source_name,
                                                                   PropertySyntax syntax);

struct Properties {
  std::map<std::string, Property, std::less<>> entries;

  // As in Kafka, values are trimmed, and the last entry of a name applies.
  [[nodiscard]] static Result<Properties> parse_text(std::string_view text, std::string_view source_name,
                                                     PropertySyntax syntax = PropertySyntax::java);

  void set_property(Property property);
  // Returns null if `name` is missing or has an empty value.
  [[nodiscard]] const Property* find_property(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> find_value(std::string_view name) const;
};

// Returns whether `name` matches any of the space-separated glob `patterns`.
[[nodiscard]] bool matches_any_pattern(std::string_view name, std::string_view patterns);

// Describes properties for which mq has no config.
struct PropertyRule {
  std::string_view name_patterns;
  // Patterns of the lower-case values that mq's behaviour satisfies. Each element of a list must match, so an empty
  // value is always accepted.
  std::string_view accepted_values = "*";
  std::string_view rejection_reason;

  [[nodiscard]] Result<> check_value(const Property& property) const;
};

// Returns the first of `rules` that matches `name`, or null.
[[nodiscard]] const PropertyRule* find_property_rule(std::span<const PropertyRule> rules, std::string_view name);

// The lower-case names that must not be ignored even if they are unknown.
inline constexpr std::string_view security_name_patterns =
    "ssl[._-]* *[._-]ssl[._-]* *tls* *sasl* *secur* *auth* *jaas* *kerberos* *password* *keystore* *truststore* "
    "*encrypt*";

// Fails if `property` may be a fragment of another entry.
[[nodiscard]] Result<> check_property_name(const Property& property);
// Fails unless `property` has one of `supported_names`, or a value that one of `rules` accepts.
[[nodiscard]] Result<> check_security_property(const Property& property,
                                               std::span<const std::string_view> supported_names,
                                               std::span<const PropertyRule> rules);

}  // namespace mq::tools
