#include "base/pattern.h"

#include <re2/re2.h>

#include "base/text.h"

namespace mq {

Result<Pattern> Pattern::compile_pattern(const std::string& text, std::int64_t max_memory_bytes) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(max_memory_bytes);
  Pattern pattern;
  pattern.compiled_regex_ = std::make_shared<const RE2>(text, options);
  if (pattern.compiled_regex_->ok()) return pattern;
  return make_error(ErrorCode::invalid_regular_expression, "{} is not a regular expression of RE2: {}", quote(text),
                    quote(pattern.compiled_regex_->error()));
}

bool Pattern::is_full_match(std::string_view text) const { return RE2::FullMatch(text, *compiled_regex_); }

}  // namespace mq
