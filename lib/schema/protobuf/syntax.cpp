#include "schema/protobuf/syntax.h"

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/reflection.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "base/json.h"
#include "schema/schema.h"

namespace mq::schema::protobuf {
namespace {

constexpr std::size_t max_full_name_size = 1024;
constexpr std::size_t max_range_count = 1000;

// Stops at the first error, because the parser's error recovery can nest deeper than the braces do.
class ThrowingErrorCollector : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    throw std::invalid_argument(fmt::format("line {}, column {}: {}", line + 1, column + 1, message));
  }
};

// The library recurses for each brace, each angle bracket in an option, and each part of a dotted name.
Result<> check_tokens(pb::io::Tokenizer& tokenizer) {
  int brace_depth = 0;
  int angle_depth = 0;
  int dot_count = 0;
  for (bool is_first = true; tokenizer.Next(); is_first = false) {
    const std::string& token = tokenizer.current().text;
    if (is_first && token == "edition") return make_editions_error();
    brace_depth = std::max(0, brace_depth + (token == "{") - (token == "}"));
    angle_depth = std::max(0, angle_depth + (token == "<") - (token == ">"));
    const bool is_in_name =
        tokenizer.current().type == pb::io::Tokenizer::TYPE_IDENTIFIER || token == "." || token == "(" || token == ")";
    dot_count = is_in_name ? dot_count + (token == ".") : 0;
    if (std::max(brace_depth + angle_depth, dot_count) > max_schema_nesting)
      return make_error(ErrorCode::bad_input, "the schema is nested deeper than the limit of {} levels",
                        max_schema_nesting);
  }
  return {};
}

class LimitChecker {
 public:
  template <class Elements>
  Result<> check_elements(const Elements& elements, std::size_t scope_size) {
    for (const auto& element : elements) {
      const std::size_t name_size = scope_size + element.name().size();
      MQ_TRY(check_name_size(name_size));
      std::size_t range_count = 0;
      if constexpr (requires { element.reserved_range(); }) range_count += element.reserved_range_size();
      if constexpr (requires { element.nested_type(); }) {
        range_count += element.extension_range_size();
        MQ_TRY(check_elements(element.nested_type(), name_size + 1));
        MQ_TRY(check_elements(element.enum_type(), name_size + 1));
      }
      range_pair_count_ += range_count * range_count;
      if (range_pair_count_ > max_range_count * max_range_count)
        return make_error(ErrorCode::bad_input, "the schema has over {} reserved or extension ranges", max_range_count);
    }
    return {};
  }

  static Result<> check_name_size(std::size_t size) {
    if (size <= max_full_name_size) return {};
    return make_error(ErrorCode::bad_input, "a full name is longer than the limit of {} bytes", max_full_name_size);
  }

 private:
  std::size_t range_pair_count_ = 0;
};

}  // namespace

std::unexpected<Error> make_editions_error() {
  return make_error(ErrorCode::bad_input, "Protobuf editions are not supported: use the syntax proto2 or proto3");
}

Result<pb::FileDescriptorProto> parse_syntax_tree(std::string_view text) try {
  ThrowingErrorCollector error_collector;
  pb::io::ArrayInputStream checked_stream(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer checked_tokenizer(&checked_stream, &error_collector);
  MQ_TRY(check_tokens(checked_tokenizer));

  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokenizer(&stream, &error_collector);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&error_collector);
  pb::FileDescriptorProto file;
  if (!parser.Parse(&tokenizer, &file)) return make_error(ErrorCode::bad_input, "invalid Protobuf schema");
  file.clear_source_code_info();
  return file;
} catch (const std::invalid_argument& error) {
  return make_error(ErrorCode::bad_input, "invalid Protobuf schema at {}", escape_unprintable(error.what()));
}

Result<> check_file_limits(const pb::FileDescriptorProto& file) {
  LimitChecker checker;
  MQ_TRY(LimitChecker::check_name_size(file.package().size()));
  MQ_TRY(checker.check_elements(file.message_type(), file.package().size()));
  MQ_TRY(checker.check_elements(file.enum_type(), file.package().size()));
  return checker.check_elements(file.service(), file.package().size());
}

void visit_option_lists(pb::Message& element, const std::function<void(OptionList&)>& visit) {
  const pb::Reflection& reflection = *element.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(element, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (!field->message_type()) continue;
    if (!field->is_repeated()) {
      visit_option_lists(*reflection.MutableMessage(&element, field), visit);
    } else if (field->message_type() == pb::UninterpretedOption::descriptor()) {
      OptionList options;
      const auto elements = reflection.GetMutableRepeatedFieldRef<pb::UninterpretedOption>(&element, field);
      for (const auto& option : reflection.GetRepeatedFieldRef<pb::UninterpretedOption>(element, field))
        *options.Add() = option;
      visit(options);
      elements.CopyFrom(options);
    } else {
      for (int index = 0; index < reflection.FieldSize(element, field); ++index)
        visit_option_lists(*reflection.MutableRepeatedMessage(&element, field, index), visit);
    }
  }
}

}  // namespace mq::schema::protobuf
