#pragma once
#include <memory>
#include <string>
#include <string_view>

#include "base/types.h"
#include "format/format.h"
#include "format/jq_program.h"
#include "record/records.h"

struct jq_state;

namespace mq::format {

class JqInputBuilder;

// Evaluates a jq expression on records with libjq.
class JqFilter {
 public:
  // Fails with ErrorCode::bad_input. It hides the process's environment while it runs, so no other thread may read
  // that. `on_notice` is called at most once for an evaluation error, and once for a rounded integer.
  [[nodiscard]] static Result<std::unique_ptr<JqFilter>> compile_program(JqProgram program, NoticeCallback on_notice);
  JqFilter(const JqFilter&) = delete;
  JqFilter& operator=(const JqFilter&) = delete;
  ~JqFilter();

  // Returns true if the expression has an output other than false and null before any error.
  [[nodiscard]] bool matches_record(const TopicPartition& source, const record::Record& record);

 private:
  JqFilter(JqProgram program, NoticeCallback on_notice);
  [[nodiscard]] bool compile_text(jq_state* state, const std::string& text);

  JqProgram program_;
  NoticeCallback on_notice_;
  std::unique_ptr<JqInputBuilder> input_builder_;
  jq_state* state_;
  jq_state* null_value_state_;  // Runs JqProgram::make_null_value_text().
  std::string compile_error_;
  bool has_reported_error_ = false;
  bool has_reported_rounding_ = false;
};

}  // namespace mq::format
