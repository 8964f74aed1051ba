#pragma once
#include <google/protobuf/descriptor.pb.h>

#include <functional>
#include <string_view>

#include "base/result.h"
#include "schema/protobuf/library.h"

// A FileDescriptorProto as a syntax tree: its type names are as written, and its options are uninterpreted.
namespace mq::schema::protobuf {

using OptionList = pb::RepeatedPtrField<pb::UninterpretedOption>;

[[nodiscard]] std::unexpected<Error> make_editions_error();
[[nodiscard]] Result<pb::FileDescriptorProto> parse_syntax_tree(std::string_view text);
// Rejects a file on which DescriptorPool would use quadratic time or memory.
[[nodiscard]] Result<> check_file_limits(const pb::FileDescriptorProto& file);
// Calls `visit` for the options of `element`, and of each element in it.
void visit_option_lists(pb::Message& element, const std::function<void(OptionList&)>& visit);

}  // namespace mq::schema::protobuf
