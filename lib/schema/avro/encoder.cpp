#include "schema/avro/encoder.h"

#include <utility>

#include "base/text.h"
#include "schema/avro/binary_encoding.h"
#include "schema/avro/logical_types.h"
#include "schema/avro/numbers.h"
#include "schema/csv_cells.h"

namespace mq::schema::avro {
namespace {

constexpr std::int64_t base_work_limit = 1 << 22;
constexpr std::int64_t max_work_per_input_byte = 256;
constexpr std::int64_t work_per_branch_attempt = 64;

JsonKind infer_csv_kind(std::string_view text) {
  if (text.empty()) return JsonKind::null;
  text = normalize_csv_boolean(text);
  if (text == "true" || text == "false") return JsonKind::boolean;
  if (!split_number(text)) return JsonKind::string;
  return text.find_first_of(".eE") == std::string_view::npos ? JsonKind::integer : JsonKind::fractional;
}

[[gnu::cold]] std::string describe_unknown_field(const Node& record, std::string_view name) {
  std::vector<std::string_view> names;
  names.reserve(record.fields.size());
  for (const Field& field : record.fields) names.push_back(field.name);
  return fmt::format("{} has no field {}{}", describe_type(record), quote(name), format_suggestion(name, names));
}

}  // namespace

Result<> Encoder::encode_value(const Node& type, std::string_view json, InputStyle style, Buffer& output) {
  const JsonToken* root = MQ_TRY(tokenizer_.tokenize_json(json));
  style_ = style;
  output_ = &output;
  remaining_work_ = base_work_limit + max_work_per_input_byte * std::ssize(json);
  is_error_final_ = false;
  field_values_.clear();
  const std::size_t start_size = output.size();
  if (encode_token(type, *root, 0)) return {};
  output.resize(start_size);
  return error_.to_error();
}

bool Encoder::check_work_limit() {
  if (remaining_work_ >= 0) return true;
  is_error_final_ = true;
  return error_.set_message(
      "the value exceeds the limit for expanding defaults and selecting union branches: write each field, and write "
      "union values as {\"BRANCH\": VALUE}");
}

bool Encoder::encode_token(const Node& type, const JsonToken& token, int depth) {
  remaining_work_ -= 1 + std::ssize(token.key) + std::ssize(token.text);
  if (type.type == Type::union_type) return encode_union(type, token, depth);
  if (type.type != Type::record && !type.item_type) {
    if (scalar_encoder_.encode_scalar(type, token, style_, *output_)) [[likely]]
      return true;
  } else if (token.kind == (type.type == Type::array ? JsonKind::array : JsonKind::object)) {
    if (depth == max_value_nesting) return error_.set_nesting_exceeded();
    return type.item_type ? encode_collection(type, token, depth + 1) : encode_record(type, token, depth + 1);
  }
  return error_.set_message(describe_mismatch(type, token));
}

bool Encoder::encode_collection(const Node& type, const JsonToken& token, int depth) {
  if (token.child_count > 0) append_long(*output_, token.child_count);
  const JsonToken* item = token.get_first_child();
  for (std::size_t index = 0; index < token.child_count; ++index, item = item->get_next_sibling()) {
    if (type.type == Type::map) append_sized_bytes(*output_, item->key);
    if (!encode_token(*type.item_type, *item, depth))
      return type.type == Type::map ? error_.prepend_key(item->key) : error_.prepend_index(index);
  }
  append_long(*output_, 0);
  return true;
}

bool Encoder::encode_record(const Node& type, const JsonToken& token, int depth) {
  const JsonToken* member = token.get_first_child();
  const JsonToken* const end = token.get_next_sibling();
  std::size_t index = 0;
  for (const Field& field : type.fields) {
    if (member == end || member->key != field.name) return encode_unordered_fields(type, index, member, end, depth);
    if (!encode_token(*field.type, *member, depth)) return error_.prepend_field(field.name);
    member = member->get_next_sibling();
    ++index;
  }
  return member == end || encode_unordered_fields(type, index, member, end, depth);
}

// Encodes the fields from `first_index` on. Their values are the siblings from `member` to `end`.
bool Encoder::encode_unordered_fields(const Node& type, std::size_t first_index, const JsonToken* member,
                                      const JsonToken* end, int depth) {
  const std::size_t stack_size = field_values_.size();
  field_values_.resize(stack_size + type.fields.size());
  remaining_work_ -= std::ssize(type.fields);
  for (; member != end; member = member->get_next_sibling()) {
    remaining_work_ -= std::ssize(member->key);
    const auto index = type.find_member(member->key);
    if (!index && is_error_discarded_) return error_.set_message({});
    if (!index) {
      remaining_work_ -= work_per_branch_attempt * std::ssize(type.fields);
      return error_.set_message(describe_unknown_field(type, member->key));
    }
    if (*index < first_index || std::exchange(field_values_[stack_size + *index], member) != nullptr)
      return error_.set_message(fmt::format("duplicate field {} in {}", quote(member->key), describe_type(type)));
  }
  for (std::size_t index = first_index; index < type.fields.size(); ++index) {
    const Field& field = type.fields[index];
    const JsonToken* value = field_values_[stack_size + index];
    if (!(value ? encode_token(*field.type, *value, depth) : encode_missing_field(field)))
      return error_.prepend_field(field.name);
  }
  field_values_.resize(stack_size);
  return true;
}

bool Encoder::encode_missing_field(const Field& field) {
  const auto reject_field = [&](std::string_view cause) {
    return error_.set_message(
        fmt::format("expected {}, but the field is missing and {}", describe_type(*field.type), cause));
  };
  if (!field.default_value) return reject_field("has no default");
  const std::optional<std::string>& bytes = default_values_.get_encoded_default(field);
  if (!bytes) return reject_field("its default is invalid or too large");
  output_->append(*bytes);
  remaining_work_ -= std::ssize(*bytes);
  return check_work_limit();
}

bool Encoder::encode_union(const Node& type, const JsonToken& token, int depth) {
  if (token.kind != JsonKind::object || token.child_count != 1) return encode_plain_union(type, token, depth);
  const auto index = type.find_member(token.get_first_child()->key);
  if (!index) return encode_plain_union(type, token, depth);
  if (encode_branch(type, *index, *token.get_first_child(), depth)) return true;
  if (is_error_final_) return false;
  // The key may instead belong to a map or a record.
  ValueError branch_error = std::move(error_);
  remaining_work_ -= work_per_branch_attempt;
  if (check_work_limit() && encode_plain_union(type, token, depth)) return true;
  if (!is_error_final_) error_ = std::move(branch_error);
  return false;
}

// Restores the output if it fails.
bool Encoder::encode_branch(const Node& type, std::uint32_t index, const JsonToken& token, int depth) {
  const std::size_t start_size = output_->size();
  const std::size_t stack_size = field_values_.size();
  append_long(*output_, index);
  if (encode_token(*type.branches[index], token, depth)) return true;
  output_->resize(start_size);
  field_values_.resize(stack_size);
  return false;
}

bool Encoder::encode_plain_union(const Node& type, const JsonToken& token, int depth) {
  std::size_t candidate_count = 0;
  const auto encode_as_kind = [&](JsonKind kind) {
    const BranchCandidates& candidates = type.candidates[std::to_underlying(kind)];
    candidate_count += candidates.preferred.size() + candidates.fallback.size();
    return !is_error_final_ && (encode_unique_branch(type, candidates.preferred, token, depth) ||
                                (!is_error_final_ && encode_unique_branch(type, candidates.fallback, token, depth)));
  };
  if (style_ == InputStyle::csv && token.kind == JsonKind::string) {
    const JsonKind kind = infer_csv_kind(token.text);
    if (kind != JsonKind::string && encode_as_kind(kind)) return true;
  }
  if (encode_as_kind(token.kind)) return true;
  // The error of the only candidate is the more specific one.
  if (is_error_final_ || candidate_count == 1) return false;
  std::string message = describe_mismatch(type, token);
  if (candidate_count > 1 && token.kind == JsonKind::object)
    message += " that fits no branch; write {\"BRANCH\": VALUE} to see the error of one branch";
  return error_.set_message(std::move(message));
}

// Encodes `token` if it fits exactly one of the branches `candidates`.
bool Encoder::encode_unique_branch(const Node& type, std::span<const std::uint32_t> candidates, const JsonToken& token,
                                   int depth) {
  if (candidates.size() == 1) [[likely]]
    return encode_branch(type, candidates.front(), token, depth);
  const Node* selected_branch = nullptr;
  for (const std::uint32_t index : candidates) {
    remaining_work_ -= work_per_branch_attempt;
    if (!check_work_limit()) return false;
    const bool was_error_discarded = std::exchange(is_error_discarded_, true);
    const bool fits_branch = encode_branch(type, index, token, depth);
    is_error_discarded_ = was_error_discarded;
    if (!fits_branch) {
      if (is_error_final_) return false;
    } else if (selected_branch) {
      is_error_final_ = true;
      return error_.set_message(fmt::format(R"({} is ambiguous in {}: write {{"{}": VALUE}} or {{"{}": VALUE}})",
                                            describe_token(token), describe_type(type), selected_branch->full_name,
                                            type.branches[index]->full_name));
    } else {
      selected_branch = type.branches[index];
    }
  }
  return selected_branch != nullptr;
}

}  // namespace mq::schema::avro
