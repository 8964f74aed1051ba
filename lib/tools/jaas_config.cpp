#include "tools/jaas_config.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace mq::tools {
namespace {

// Splits text as the java.io.StreamTokenizer of Kafka's JaasConfig does.
class JaasTokenizer {
 public:
  explicit JaasTokenizer(std::string_view text) : text_(text) {}

  [[nodiscard]] bool is_at_end() {
    skip_separators();
    return text_.empty();
  }

  [[nodiscard]] bool take_symbol(char symbol) {
    if (is_at_end() || text_.front() != symbol) return false;
    text_.remove_prefix(1);
    return true;
  }

  // Returns a word or the contents of a quoted string.
  [[nodiscard]] std::optional<std::string> take_text() {
    for (const char delimiter : {'"', '\''}) {
      if (take_symbol(delimiter)) return take_until_delimiter(delimiter);
    }
    const std::string_view word = text_.substr(0, text_.find_first_of(" \t\r\n=;\"'"));
    text_.remove_prefix(word.size());
    return word.empty() ? std::nullopt : std::optional<std::string>(word);
  }

 private:
  void skip_separators() {
    while (true) {
      text_ = trim_whitespace(text_);
      if (!text_.starts_with("//") && !text_.starts_with("/*")) return;
      const std::string_view terminator = text_[1] == '/' ? "\n" : "*/";
      const std::size_t index = text_.find(terminator, 2);
      text_.remove_prefix(index == std::string_view::npos ? text_.size() : index + terminator.size());
    }
  }

  char take_character() {
    const char character = text_.front();
    text_.remove_prefix(1);
    return character;
  }

  char take_escaped_character() {
    const auto has_octal_digit = [this] { return !text_.empty() && text_.front() >= '0' && text_.front() <= '7'; };
    if (!has_octal_digit()) {
      const char character = take_character();
      const std::size_t index = std::string_view("abfnrtv").find(character);
      return index == std::string_view::npos ? character : "\a\b\f\n\r\t\v"[index];
    }
    int code = 0;
    for (int digit_count = text_.front() <= '3' ? 3 : 2; digit_count > 0 && has_octal_digit(); --digit_count)
      code = 8 * code + (take_character() - '0');
    return static_cast<char>(code);
  }

  std::optional<std::string> take_until_delimiter(char delimiter) {
    std::string contents;
    while (!text_.empty()) {
      const char character = take_character();
      if (character == delimiter) return contents;
      contents += character == '\\' && !text_.empty() ? take_escaped_character() : character;
    }
    return std::nullopt;
  }

  std::string_view text_;
};

}  // namespace

Result<JaasConfig> JaasConfig::parse_property(const Property& property) {
  const auto make_syntax_error = [&](std::string_view cause) {
    return property.make_located_error(
        fmt::format(R"({} {}; write MODULE required username="NAME" password="PASSWORD";)", property.name, cause));
  };
  JaasTokenizer tokenizer(property.value);
  const std::string module_name = tokenizer.take_text().value_or("");
  if (!module_name.ends_with("LoginModule")) return make_syntax_error("does not start with a login module");
  if (!matches_any_pattern(module_name,
                           "*kafka.common.security.plain.Plain* *kafka.common.security.scram.Scram* "
                           "*kafka.common.security.oauthbearer.OAuthBearer*")) {
    return property.make_located_error(
        fmt::format("cannot honour {}: mq has only PlainLoginModule, ScramLoginModule and OAuthBearerLoginModule, not "
                    "Kerberos or a plugin",
                    property.name));
  }
  JaasConfig config{module_name.ends_with("PlainLoginModule")    ? LoginModule::plain
                    : module_name.ends_with("BearerLoginModule") ? LoginModule::oauth
                                                                 : LoginModule::scram};
  const std::string control_flag = to_lower_case(tokenizer.take_text().value_or(""));
  if (!matches_any_pattern(control_flag, "required requisite sufficient optional"))
    return make_syntax_error("has no control flag after the login module");
  while (!tokenizer.take_symbol(';') && !tokenizer.is_at_end()) {
    const auto name = tokenizer.take_text();
    const auto value = name && tokenizer.take_symbol('=') ? tokenizer.take_text() : std::nullopt;
    if (!value) return make_syntax_error("has an option without a value or with an unbalanced quote");
    config.options[*name] = *value;
  }
  if (!tokenizer.is_at_end()) return make_syntax_error("continues after its semicolon");
  const auto token_option = config.options.find("tokenauth");
  if (token_option != config.options.end() && token_option->second != "false")
    return property.make_located_error(fmt::format("cannot honour {}: mq has no delegation tokens", property.name));
  return config;
}

}  // namespace mq::tools
