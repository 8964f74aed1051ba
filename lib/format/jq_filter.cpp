#include "format/jq_filter.h"

#include <unistd.h>

#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "format/jq_input_builder.h"
#include "format/jq_value.h"

namespace mq::format {
namespace {

// Returns the cause in a compiler message of libjq, without its prefix and the excerpt of the program.
std::string extract_compile_error(std::string_view message) {
  constexpr std::string_view prefix = "jq: error: ";
  if (message.starts_with(prefix)) message.remove_prefix(prefix.size());
  for (const std::string_view suffix : {"\n", " at <top-level>", " (Unix shell quoting issues?)"})
    message = message.substr(0, message.find(suffix));
  return escape_unprintable(message);
}

}  // namespace

JqFilter::JqFilter(JqProgram program, NoticeCallback on_notice)
    : program_(std::move(program)),
      on_notice_(std::move(on_notice)),
      input_builder_(std::make_unique<JqInputBuilder>(program_)),
      state_(MQ_JQ(jq_init)()),
      null_value_state_(MQ_JQ(jq_init)()) {
  MQ_CHECK(state_ != nullptr && null_value_state_ != nullptr);
}

JqFilter::~JqFilter() {
  MQ_JQ(jq_teardown)(&state_);
  MQ_JQ(jq_teardown)(&null_value_state_);
}

bool JqFilter::compile_text(jq_state* state, const std::string& text) {
  const auto keep_first_error = [](void* context, jv message) {
    const JqValue owned_message(message);
    std::string& error = *static_cast<std::string*>(context);
    if (error.empty()) error = extract_compile_error(owned_message.get_text());
  };
  MQ_JQ(jq_set_error_cb)(state, keep_first_error, &compile_error_);
  // The compiler copies the environment into $ENV, and reads definitions from $HOME/.jq.
  char* empty_environment[] = {nullptr};
  char** const environment = std::exchange(environ, empty_environment);
  const bool is_compiled = MQ_JQ(jq_compile)(state, text.c_str()) != 0;
  environ = environment;
  return is_compiled;
}

Result<std::unique_ptr<JqFilter>> JqFilter::compile_program(JqProgram program, NoticeCallback on_notice) {
  std::unique_ptr<JqFilter> filter(new JqFilter(std::move(program), std::move(on_notice)));
  const JqProgram& source = filter->program_;
  if (filter->compile_text(filter->state_, source.text) &&
      (!source.fields.find_member("value") ||
       filter->compile_text(filter->null_value_state_, source.make_null_value_text())))
    return filter;
  return make_error(ErrorCode::bad_input, "{} is not a jq expression: {}", quote(filter->program_.text),
                    filter->compile_error_);
}

bool JqFilter::matches_record(const TopicPartition& source, const record::Record& record) {
  JqValue input = input_builder_->build_input(source, record);
  jq_state* const state = input_builder_->has_null_value() ? null_value_state_ : state_;
  MQ_JQ(jq_start)(state, input.release(), 0);
  if (input_builder_->has_rounded_integer() && !std::exchange(has_reported_rounding_, true)) {
    on_notice_(fmt::format(
        "{}, offset {}: the value has an integer of 2^53 or more, which --filter rounds except in a comparison with an "
        "integer literal",
        source.to_string(), record.offset));
  }
  while (true) {
    JqValue output(MQ_JQ(jq_next)(state));
    const jv_kind kind = output.get_kind();
    if (kind == JV_KIND_FALSE || kind == JV_KIND_NULL) continue;
    if (kind != JV_KIND_INVALID) return true;
    // An expression on the fields of the value is expected to fail for a value that has none.
    if (has_reported_error_ || input_builder_->has_scalar_value()) return false;
    const JqValue message(MQ_JQ(jv_invalid_get_msg)(output.release()));
    has_reported_error_ = message.get_kind() != JV_KIND_NULL;
    if (has_reported_error_) {
      on_notice_(fmt::format("{}, offset {}: --filter failed with {}; a record for which it fails does not match",
                             source.to_string(), record.offset, quote(message.get_text())));
    }
    return false;
  }
}

}  // namespace mq::format
