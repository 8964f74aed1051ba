// Fuzzes the record filters. An input is a regular expression, a jq expression and a value. Neither the search for
// required literals nor the omission of unobserved fields may change whether a record matches. The jq expression is
// only analyzed, because it need not terminate. The first part is also parsed as the NODE of `mq node`.
#include <memory>
#include <utility>

#include "format/jq_filter.h"
#include "format/regex.h"
#include "fuzz/target.h"
#include "launcher/node_roles.h"

namespace mq::fuzz {
namespace {

std::unique_ptr<format::JqFilter> compile_filter(format::JqProgram program) {
  return require_value(format::JqFilter::compile_program(std::move(program), [](const std::string&) {}));
}

void check_field_selection(std::string_view value) {
  static const auto filter_pairs = [] {
    std::vector<std::pair<std::unique_ptr<format::JqFilter>, std::unique_ptr<format::JqFilter>>> pairs;
    for (const char* expression : {".value.a.b == 1", ".value.a.b != 9007199254740993", ".value.c | length > 1"}) {
      format::JqProgram program = require_value(format::JqProgram::analyze_expression(expression));
      auto selective_filter = compile_filter(program);
      program.fields = {.is_whole = true};
      pairs.emplace_back(std::move(selective_filter), compile_filter(program));
    }
    return pairs;
  }();
  const record::Record record{.value = value};
  for (const auto& [selective_filter, whole_filter] : filter_pairs)
    MQ_CHECK(selective_filter->matches_record({"t", 0}, record) == whole_filter->matches_record({"t", 0}, record));
}

void check_node_selector(std::string_view text) {
  using Role = launcher::NodeSelector::Role;
  const auto selector = launcher::NodeSelector::parse_selector(text);
  if (!selector) return;
  MQ_CHECK(selector->id.is_valid() == (selector->role == Role::id));
  MQ_CHECK(selector->name.empty() == (selector->role == Role::id || selector->role == Role::controller));
  MQ_CHECK(selector->partition >= 0 && text.contains(selector->name));
}

}  // namespace

std::vector<std::string> get_seeds() {
  const std::string value = R"({"a":{"b":1,"n":[null,-9007199254740993,1e999]},"c":"Timeout after 12 ms \u00e9"})";
  return {join_parts(
              {"Timeout after [0-9]+ ms", R"jq(select(.value.a[1:].b == "\(.key | "\(1)")" or 1e+5 > .5))jq", value}),
          join_parts({"(?:null|after)\\b", "9007199254740993 == .value.id # $ENV\n| {env: $x}", value}),
          join_parts({"[Tt]ime.*(ms|s) ", ".a = 1", value}),
          join_parts({"ms", ".", "[\xff ms"}),
          join_parts({"leader:orders:12", ".", value}),
          join_parts({"coordinator:a:b", ".", value}),
          join_parts({"2147483647", ".", value})};
}

void run_target(std::string_view input) {
  const std::vector<std::string> parts = split_parts(input);
  if (parts.size() < 3) return;
  // A group of flags disables the search for literals.
  const auto regex = format::Regex::compile_pattern(parts[0]);
  const auto plain_regex = format::Regex::compile_pattern("(?-i)" + parts[0]);
  if (regex && plain_regex) MQ_CHECK(regex->has_partial_match(parts[2]) == plain_regex->has_partial_match(parts[2]));

  const auto program = format::JqProgram::analyze_expression(parts[1]);
  MQ_CHECK(!program || program->large_integers.has_literals() || program->text == parts[1]);
  check_field_selection(parts[2]);
  check_node_selector(parts[0]);
}

}  // namespace mq::fuzz
