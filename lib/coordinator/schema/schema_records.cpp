#include "coordinator/schema/schema_records.h"

#include <boost/uuid/detail/md5.hpp>
#include <initializer_list>
#include <map>
#include <utility>

#include "base/text.h"
#include "schema/json_tree.h"

namespace mq::coordinator {
namespace {

constexpr std::string_view presence_marker = "\x01";

Result<std::vector<SchemaReference>> parse_reference_list(const boost::json::value& list) {
  std::vector<SchemaReference> references;
  if (list.is_null()) return references;
  if (!list.is_array()) return make_error(ErrorCode::bad_input, "the field references must be an array");
  for (const boost::json::value& entry : list.get_array()) {
    const auto name = find_string_field(entry, "name");
    const auto subject = find_string_field(entry, "subject");
    const auto version = find_integer_field(entry, "version");
    if (!name || !subject || !version)
      return make_error(ErrorCode::bad_input, "each reference needs a name, a subject and an integer version");
    references.push_back({std::string(*name), {std::string(*subject), *version}});
  }
  return references;
}

Result<boost::json::value> parse_optional_object(const boost::json::value& object, std::string_view name) {
  const boost::json::value& field = get_field(object, name);
  if (field.is_null() || field.is_object()) return field;
  return make_error(ErrorCode::bad_input, "the field {} must be an object", name);
}

// Appends the strings in `value`. The members of an object and the elements of an array are sorted and distinct.
void append_sorted_strings(Buffer& input, const boost::json::value& value) {
  std::map<std::string_view, const boost::json::value*> members;
  if (value.is_object()) {
    for (const auto& member : value.get_object()) members.emplace(member.key(), &member.value());
  } else if (value.is_array()) {
    for (const boost::json::value& element : value.get_array())
      if (element.is_string()) members.emplace(element.get_string(), nullptr);
  } else if (value.is_string()) {
    input.append(std::string_view(value.get_string()));
  } else if (!value.is_null()) {
    input.append(schema::serialize_json_tree(value));
  }
  for (const auto& [name, member] : members) {
    input.append(name);
    if (member) append_sorted_strings(input, *member);
  }
}

void append_digest_fields(Buffer& input, const boost::json::value& object,
                          std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) append_sorted_strings(input, get_field(object, name));
}

void append_rules(Buffer& input, const boost::json::value& rules) {
  if (!rules.is_array()) return;
  for (const boost::json::value& rule : rules.get_array()) {
    append_digest_fields(input, rule, {"name", "doc"});
    input.append(find_string_field(rule, "kind").value_or("TRANSFORM"));
    input.append(find_string_field(rule, "mode").value_or("WRITEREAD"));
    append_digest_fields(input, rule, {"type", "tags", "params", "expr", "onSuccess", "onFailure"});
    if (get_field(rule, "disabled") == boost::json::value(true)) input.append(presence_marker);
  }
}

}  // namespace

const boost::json::value& get_field(const boost::json::value& object, std::string_view name) {
  static const boost::json::value null_value;
  const boost::json::value* field = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return field ? *field : null_value;
}

std::optional<std::string_view> find_string_field(const boost::json::value& object, std::string_view name) {
  const boost::json::string* text = get_field(object, name).if_string();
  if (!text) return std::nullopt;
  return std::string_view(text->data(), text->size());
}

std::optional<std::int32_t> find_integer_field(const boost::json::value& object, std::string_view name) {
  const std::int64_t* number = get_field(object, name).if_int64();
  if (!number || !std::in_range<std::int32_t>(*number)) return std::nullopt;
  return static_cast<std::int32_t>(*number);
}

Result<SchemaContent> parse_schema_content(const boost::json::value& object) {
  const auto text = find_string_field(object, "schema");
  if (!text) return make_error(ErrorCode::bad_input, "the field schema must be a string");
  const std::string_view type_name = find_string_field(object, "schemaType").value_or("");
  const auto type = type_name.empty() ? schema::SchemaType::avro : schema::parse_type_name(type_name);
  if (!type)
    return make_error(ErrorCode::bad_input, "schemaType is {}, expected AVRO, PROTOBUF or JSON", quote(type_name));
  SchemaContent content{*type, std::string(*text)};
  content.references = MQ_TRY(parse_reference_list(get_field(object, "references")));
  content.metadata = MQ_TRY(parse_optional_object(object, "metadata"));
  content.rule_set = MQ_TRY(parse_optional_object(object, "ruleSet"));
  return content;
}

void add_content_fields(boost::json::object& object, const SchemaContent& content) {
  if (content.type != schema::SchemaType::avro) object["schemaType"] = schema::get_type_name(content.type);
  boost::json::array references;
  for (const auto& [name, target] : content.references)
    references.push_back(boost::json::object{{"name", name}, {"subject", target.subject}, {"version", target.version}});
  if (!references.empty()) object["references"] = std::move(references);
  if (!content.metadata.is_null()) object["metadata"] = content.metadata;
  if (!content.rule_set.is_null()) object["ruleSet"] = content.rule_set;
  object["schema"] = content.text;
}

schema::SchemaGuid compute_schema_guid(const SchemaContent& content, std::string_view salt) {
  Buffer input;
  input.append(content.text);
  for (const auto& [name, target] : content.references) {
    input.append(name);
    input.append(target.subject);
    input.append_big_endian(target.version);
  }
  if (!content.metadata.is_null()) input.append(presence_marker);
  append_digest_fields(input, content.metadata, {"tags", "properties", "sensitive"});
  if (!content.rule_set.is_null()) input.append(presence_marker);
  for (const std::string_view name : {"migrationRules", "domainRules", "encodingRules"})
    append_rules(input, get_field(content.rule_set, name));
  append_digest_fields(input, content.rule_set, {"enableAt"});
  input.append(salt);

  boost::uuids::detail::md5 hasher;
  if (!input.empty()) hasher.process_bytes(input.data(), input.size());
  boost::uuids::detail::md5::digest_type digest;
  hasher.get_digest(digest);
  // The digest's elements are bytes or 32-bit words, depending on the version of Boost.
  schema::SchemaGuid guid{};
  for (std::size_t index = 0; index < std::size(digest); ++index)
    store_big_endian(&guid[index * sizeof digest[0]], digest[index]);
  return guid;
}

std::string_view get_context_prefix(std::string_view subject) {
  const std::size_t end_index = subject.starts_with(":.") ? subject.find(':', 1) : std::string_view::npos;
  return end_index == std::string_view::npos ? std::string_view() : subject.substr(0, end_index + 1);
}

std::string make_schema_key(const SubjectVersion& version) {
  return schema::serialize_json_tree(boost::json::object{
      {"keytype", "SCHEMA"}, {"subject", version.subject}, {"version", version.version}, {"magic", 1}});
}

std::string make_subject_key(std::string_view key_type, std::string_view subject) {
  boost::json::object key{{"keytype", key_type}, {"subject", nullptr}, {"magic", 0}};
  if (!subject.empty()) key["subject"] = subject;
  return schema::serialize_json_tree(key);
}

}  // namespace mq::coordinator
