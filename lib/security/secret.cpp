#include "security/secret.h"

#include <cstdlib>

#include "base/text.h"
#include "env/pipes.h"

namespace mq::security {

Result<std::string> read_text_file(const std::string& path, std::size_t max_size) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string text = MQ_TRY(env::Input::read_all(path, max_size));
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  if (text.contains('\0')) return make_error(ErrorCode::bad_input, "{} is not UTF-8 text; is it UTF-16?", quote(path));
  return text;
}

Result<std::string> read_secret(const std::string& path) {
  std::string text = MQ_TRY(read_text_file(path, 64 << 10));
  text.erase(std::min(text.find_first_of("\r\n"), text.size()));
  if (text.empty())
    return make_error(ErrorCode::bad_input, "the first line of {} is empty: put the secret there", quote(path));
  return text;
}

Result<std::optional<std::string>> find_secret(const char* variable, std::string_view path) {
  if (!path.empty()) return MQ_TRY(read_secret(std::string(path)));
  const char* value = std::getenv(variable);
  return value && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace mq::security
