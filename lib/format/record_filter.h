#pragma once
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/types.h"
#include "format/jq_filter.h"
#include "format/regex.h"
#include "record/records.h"

namespace mq::format {

// A record has to satisfy all of these conditions.
struct FilterOptions {
  std::optional<std::string> key;
  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<std::string> value_pattern;
  std::optional<std::string> jq_expression;
};

// Selects records by their content. It tests the cheapest conditions first, and only a jq expression copies bytes.
class RecordFilter {
 public:
  // Fails with ErrorCode::bad_input. With a jq expression, it has the requirements of JqFilter::compile_program().
  [[nodiscard]] static Result<RecordFilter> make(FilterOptions options, NoticeCallback on_notice);

  [[nodiscard]] bool is_active() const { return is_active_; }
  // Returns true if the time for one record has no bound.
  [[nodiscard]] bool may_block() const { return jq_filter_ != nullptr; }
  [[nodiscard]] bool matches_record(const TopicPartition& source, const record::Record& record) {
    if (!is_active_) return true;
    return (!options_.key || record.key == options_.key) && matches_content(source, record);
  }

 private:
  [[nodiscard]] bool matches_content(const TopicPartition& source, const record::Record& record);

  bool is_active_ = false;
  FilterOptions options_;
  std::optional<Regex> value_regex_;
  std::unique_ptr<JqFilter> jq_filter_;
};

}  // namespace mq::format
