#include "format/record_filter.h"

namespace mq::format {
namespace {

bool has_header(const record::Record& record, const record::Header& expected_header) {
  auto header = record.headers.begin();
  while (header != record.headers.end() && *header != expected_header) ++header;
  return header != record.headers.end();
}

}  // namespace

Result<RecordFilter> RecordFilter::make(FilterOptions options, NoticeCallback on_notice) {
  RecordFilter filter;
  filter.is_active_ = options.key || !options.headers.empty() || options.value_pattern || options.jq_expression;
  if (options.value_pattern) {
    auto regex = Regex::compile_pattern(*options.value_pattern);
    if (!regex) return make_error(ErrorCode::bad_input, "--grep: {}", regex.error().message);
    filter.value_regex_ = std::move(*regex);
  }
  if (options.jq_expression) {
    auto jq_filter = JqProgram::analyze_expression(*options.jq_expression).and_then([&](JqProgram program) {
      return JqFilter::compile_program(std::move(program), std::move(on_notice));
    });
    if (!jq_filter) return make_error(ErrorCode::bad_input, "--filter: {}", jq_filter.error().message);
    filter.jq_filter_ = std::move(*jq_filter);
  }
  filter.options_ = std::move(options);
  return filter;
}

bool RecordFilter::matches_content(const TopicPartition& source, const record::Record& record) {
  for (const auto& [name, value] : options_.headers) {
    if (!has_header(record, {name, value})) return false;
  }
  if (value_regex_ && !(record.value && value_regex_->has_partial_match(*record.value))) return false;
  return !jq_filter_ || jq_filter_->matches_record(source, record);
}

}  // namespace mq::format
