#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/base64.h"
#include "coordinator/schema/api_handlers.h"

namespace mq::coordinator::registry {
namespace {

// The schema in a request.
struct Candidate {
  SchemaContent content;  // Has the text in `form`.
  SchemaForm form = SchemaForm::canonical;
  schema::SchemaPointer parsed_schema;
  std::optional<std::int32_t> id;
  std::optional<std::int32_t> version;
  bool is_descriptor = false;  // The request has a Protobuf schema in base64.
};

// Replaces the version -1 by the latest version, so that a reference never changes its target.
ApiResult<> authorize_and_pin_references(const ApiCall& call, SchemaContent& content) {
  for (SchemaReference& reference : content.references) {
    const std::string subject = qualify_reference(reference.target, get_context_prefix(call.subject)).subject;
    MQ_TRY_API(call.authorize_subject(security::Operation::describe, subject));
    if (reference.target.version != -1) continue;
    reference.target.version =
        find_latest_version(call.store.get_versions(subject), DeletedVersions::excluded).value_or(-1);
  }
  return {};
}

ApiResult<schema::SchemaPointer> parse_content(const ApiCall& call, const SchemaContent& content) {
  return convert_schema_error(
      call.store.resolve_references(content, get_context_prefix(call.subject)).and_then(schema::parse_schema));
}

const SchemaContent* find_latest_content(const ApiCall& call) {
  const auto number = find_latest_version(call.store.get_versions(call.subject), DeletedVersions::excluded);
  return number ? &call.store.find_version({call.subject, *number})->stored_schema->content : nullptr;
}

// A request that has only metadata or a rule set applies them to the latest schema.
JsonResult parse_schema_body(const ApiCall& call) {
  boost::json::value body = MQ_TRY_API(call.parse_body());
  if (!get_field(body, "schema").is_null() && find_string_field(body, "schema") != "") return body;
  const SchemaContent* latest_content = find_latest_content(call);
  if (!latest_content || (get_field(body, "metadata").is_null() && get_field(body, "ruleSet").is_null()))
    return make_api_error(ApiErrorCode::invalid_schema, "Empty schema");
  body.get_object().erase("schemaType");
  body.get_object().erase("references");
  add_content_fields(body.get_object(), {latest_content->type, latest_content->text, latest_content->references});
  return body;
}

ApiResult<Candidate> parse_candidate(const ApiCall& call) {
  const boost::json::value body = MQ_TRY_API(parse_schema_body(call));
  Candidate candidate{MQ_TRY_API(convert_schema_error(parse_schema_content(body)))};
  MQ_TRY_API(authorize_and_pin_references(call, candidate.content));
  candidate.parsed_schema = MQ_TRY_API(parse_content(call, candidate.content));
  candidate.is_descriptor =
      candidate.content.type == schema::SchemaType::protobuf && from_base64(candidate.content.text);
  if (call.has_flag("normalize") || call.get_effective_config("normalize") == boost::json::value(true)) {
    candidate.form = SchemaForm::normalized;
    if (candidate.content.type != schema::SchemaType::avro)  // An Avro reference may depend on an earlier one.
      std::ranges::stable_sort(candidate.content.references, {}, &SchemaReference::name);
  }
  candidate.content.text = get_schema_text(*candidate.parsed_schema, candidate.form);
  // The stored text may be longer or have longer names than the request's, and must also be within the limits.
  MQ_TRY_API(parse_content(call, candidate.content));
  // Clients send 0 or -1 for a number that the registry should choose.
  for (const auto& [name, number] : {std::pair("id", &candidate.id), std::pair("version", &candidate.version)}) {
    const auto value = find_integer_field(body, name);
    if (!value && !get_field(body, name).is_null())
      return make_api_error(ApiErrorCode::unprocessable_entity, "The field {} must be a 32-bit integer", name);
    if (value > 0) *number = value;
  }
  return candidate;
}

ApiResult<schema::SchemaPointer> check_as_new(const Candidate& candidate) {
  return convert_schema_error(
      candidate.parsed_schema->check_as_new().transform([&] { return candidate.parsed_schema; }));
}

bool matches_type_and_contract(const SchemaContent& content, const SchemaContent& stored_content) {
  return content.type == stored_content.type &&
         (content.metadata.is_null() || content.metadata == stored_content.metadata) &&
         (content.rule_set.is_null() || content.rule_set == stored_content.rule_set);
}

// Java's Avro serializer sends a schema without references, with the referenced types defined in its text.
bool is_resolved_schema(const SchemaStore& store, const Candidate& candidate, const StoredSchema& stored_schema) {
  if (!candidate.content.references.empty() || stored_schema.content.references.empty() ||
      !matches_type_and_contract(candidate.content, stored_schema.content))
    return false;
  const auto parsed_schema = store.parse_stored_schema(stored_schema);
  const auto text = parsed_schema ? (*parsed_schema)->get_formatted_text("resolved") : std::nullopt;
  if (!text || candidate.form == SchemaForm::canonical) return text == candidate.content.text;
  const auto resolved_schema = schema::parse_schema({candidate.content.type, *text});
  return resolved_schema && get_schema_text(**resolved_schema, candidate.form) == candidate.content.text;
}

// Another registry may have stored the same schema with a different text, so the texts are compared in one form.
bool is_same_schema(const SchemaStore& store, const Candidate& candidate, std::size_t text_hash,
                    const StoredSchema& stored_schema) {
  const SchemaContent& content = candidate.content;
  const SchemaContent& stored_content = stored_schema.content;
  if (content.references != stored_content.references || !matches_type_and_contract(content, stored_content))
    return false;
  if (content.text == stored_content.text) return true;
  std::optional<std::size_t>& stored_hash = stored_schema.text_hashes[std::to_underlying(candidate.form)];
  if (stored_hash && stored_hash != text_hash) return false;
  const auto parsed_schema = store.parse_stored_schema(stored_schema);
  const std::string stored_text = parsed_schema ? get_schema_text(**parsed_schema, candidate.form) : "";
  stored_hash = std::hash<std::string>()(stored_text);
  return stored_text == content.text;
}

std::optional<SubjectVersion> find_equal_version(const ApiCall& call, const Candidate& candidate,
                                                 DeletedVersions filter) {
  const std::size_t text_hash = std::hash<std::string>()(candidate.content.text);
  for (const auto& [number, version] : std::views::reverse(call.store.get_versions(call.subject))) {
    if (matches_filter(version, filter) &&
        candidate.id.value_or(version.stored_schema->id) == version.stored_schema->id &&
        candidate.version.value_or(number) == number &&
        (is_same_schema(call.store, candidate, text_hash, *version.stored_schema) ||
         is_resolved_schema(call.store, candidate, *version.stored_schema)))
      return SubjectVersion{call.subject, number};
  }
  if (!candidate.is_descriptor || candidate.form == SchemaForm::normalized) return std::nullopt;
  // A descriptor has full type names, so it equals the file that it was compiled from only in the normalized form.
  Candidate normalized_candidate = candidate;
  normalized_candidate.form = SchemaForm::normalized;
  normalized_candidate.content.text = candidate.parsed_schema->get_normalized_text();
  return find_equal_version(call, normalized_candidate, filter);
}

std::vector<std::string> compare_with_version(const ApiCall& call, const Candidate& candidate, std::int32_t number) {
  const std::string_view level = call.get_effective_compatibility();
  if (level == "NONE") return {};
  const StoredSchema& stored_schema = *call.store.find_version({call.subject, number})->stored_schema;
  if (stored_schema.content.type != candidate.content.type) {
    return {fmt::format("the schema has the type {}, but version {} has the type {}",
                        get_type_name(candidate.content.type), number, get_type_name(stored_schema.content.type))};
  }
  const auto earlier_schema = call.store.parse_stored_schema(stored_schema);
  if (!earlier_schema) return {fmt::format("version {} is invalid: {}", number, earlier_schema.error().message)};
  std::vector<std::string> messages;
  if (!level.starts_with("FORWARD")) {
    for (const std::string& reason : candidate.parsed_schema->find_incompatibilities(**earlier_schema))
      messages.push_back(fmt::format("the new schema cannot read data of version {}: {}", number, reason));
  }
  if (!level.starts_with("BACKWARD")) {
    for (const std::string& reason : (*earlier_schema)->find_incompatibilities(*candidate.parsed_schema))
      messages.push_back(fmt::format("version {} cannot read data of the new schema: {}", number, reason));
  }
  return messages;
}

// Returns the incompatibilities with the latest version that has any, among those that the subject's level covers.
std::vector<std::string> compare_with_subject(const ApiCall& call, const Candidate& candidate) {
  const boost::json::string* group_property = call.get_effective_config("compatibilityGroup").if_string();
  const auto get_group = [&](const SchemaContent& content) {
    return group_property ? find_string_field(get_field(content.metadata, "properties"), *group_property)
                          : std::nullopt;
  };
  const auto group = get_group(candidate.content);
  for (const auto& [number, version] : std::views::reverse(call.store.get_versions(call.subject))) {
    if (version.is_deleted || (group && group != get_group(version.stored_schema->content))) continue;
    std::vector<std::string> messages = compare_with_version(call, candidate, number);
    if (!messages.empty() || !call.get_effective_compatibility().ends_with("_TRANSITIVE")) return messages;
  }
  return {};
}

void inherit_data_contract(const ApiCall& call, SchemaContent& content) {
  const SchemaContent* latest_content = find_latest_content(call);
  if (!latest_content) return;
  if (content.rule_set.is_null()) content.rule_set = latest_content->rule_set;
  if (!content.metadata.is_null()) return;
  content.metadata = latest_content->metadata;
  // Confluent's registry keeps this property equal to the number of the version.
  constexpr std::string_view version_property = "confluent:version";
  if (find_string_field(get_field(content.metadata, "properties"), version_property)) {
    const std::int64_t last_number = call.store.get_versions(call.subject).rbegin()->first;
    content.metadata.at("properties").at(version_property) = std::to_string(last_number + 1);
  }
}

ApiResult<std::int32_t> get_next_number(std::int32_t number, std::string_view name) {
  if (number < std::numeric_limits<std::int32_t>::max()) return number + 1;
  return make_api_error(ApiErrorCode::operation_not_permitted, "The highest {} is in use: {}", name, number);
}

ApiResult<SubjectVersion> assign_version(const ApiCall& call, const Candidate& candidate, bool is_import) {
  if (is_import && candidate.version) {
    const StoredVersion* existing_version = call.store.find_version({call.subject, *candidate.version});
    if (!existing_version || existing_version->stored_schema->id == candidate.id)
      return SubjectVersion{call.subject, *candidate.version};
    return make_api_error(ApiErrorCode::operation_not_permitted,
                          "Version {} of subject {} already has the schema id {}", *candidate.version, call.subject,
                          existing_version->stored_schema->id);
  }
  const auto latest_number = find_latest_version(call.store.get_versions(call.subject), DeletedVersions::included);
  const std::int32_t number = MQ_TRY_API(get_next_number(latest_number.value_or(0), "version"));
  if (candidate.version.value_or(number) == number) return SubjectVersion{call.subject, number};
  return make_api_error(ApiErrorCode::invalid_schema, "Version {} is not the next version, which is {}",
                        *candidate.version, number);
}

ApiResult<StoredSchema> assign_id(const ApiCall& call, const Candidate& candidate) {
  const std::string context_prefix(get_context_prefix(call.subject));
  const StoredSchema* existing_schema = candidate.id ? call.store.find_by_id(*candidate.id, context_prefix)
                                                     : call.store.find_by_content(candidate.content, context_prefix);
  if (existing_schema && existing_schema->context_prefix == context_prefix) {
    if (is_same_schema(call.store, candidate, std::hash<std::string>()(candidate.content.text), *existing_schema))
      return StoredSchema{context_prefix, existing_schema->id, existing_schema->guid, existing_schema->content};
    return make_api_error(ApiErrorCode::operation_not_permitted, "Overwrite new schema with id {} is not permitted.",
                          existing_schema->id);
  }
  if (!is_json_encodable(candidate.content.text))
    return make_api_error(ApiErrorCode::invalid_schema, "Invalid schema: it contains text that is not UTF-8");

  StoredSchema new_schema{context_prefix, 0, compute_schema_guid(candidate.content), candidate.content};
  new_schema.id = candidate.id ? *candidate.id : MQ_TRY_API(get_next_number(call.store.get_max_id(), "schema id"));
  // The digest covers neither the schema type nor the context.
  for (int salt = 0; call.store.find_by_id(new_schema.guid); ++salt)
    new_schema.guid = compute_schema_guid(candidate.content, fmt::format("{}.{}", new_schema.id, salt));
  return new_schema;
}

boost::json::object describe_registration(const ApiCall& call, std::int32_t number, const StoredSchema& stored_schema) {
  boost::json::object description{{"id", stored_schema.id}, {"version", number}};
  for (auto& field : call.describe_schema(stored_schema)) description[field.key()] = std::move(field.value());
  return description;
}

}  // namespace

JsonResult register_schema(ApiCall& call) {
  Candidate candidate = MQ_TRY_API(parse_candidate(call));
  if (const auto version = find_equal_version(call, candidate, DeletedVersions::excluded))
    return describe_registration(call, version->version, *call.store.find_version(*version)->stored_schema);
  MQ_TRY_API(call.check_writable());
  const bool is_import = call.get_effective_mode() == "IMPORT";
  if (is_import != candidate.id.has_value()) {
    return make_api_error(ApiErrorCode::operation_not_permitted, "Subject {} is not in {} mode", call.subject,
                          is_import ? "read-write" : "import");
  }
  if (!is_import) {
    MQ_TRY_API(check_as_new(candidate));
    inherit_data_contract(call, candidate.content);
    if (const std::vector<std::string> messages = compare_with_subject(call, candidate); !messages.empty()) {
      return make_api_error(ApiErrorCode::incompatible_schema,
                            "Schema being registered is incompatible with an earlier schema for subject \"{}\", "
                            "details: [{}; the compatibility level is {}]",
                            call.subject, fmt::join(messages, "; "), call.get_effective_compatibility());
    }
  }
  const SubjectVersion version = MQ_TRY_API(assign_version(call, candidate, is_import));
  const StoredSchema stored_schema = MQ_TRY_API(assign_id(call, candidate));
  call.write_version(version, stored_schema, false);
  return describe_registration(call, version.version, stored_schema);
}

JsonResult look_up_schema(ApiCall& call) {
  MQ_TRY_API(call.list_versions(call.get_deleted_filter()));
  Candidate candidate = MQ_TRY_API(parse_candidate(call));
  candidate.id = candidate.version = std::nullopt;
  if (const auto version = find_equal_version(call, candidate, call.get_deleted_filter()))
    return call.describe_version(*version);
  return make_api_error(ApiErrorCode::schema_not_found, "Schema not found");
}

JsonResult check_compatibility(ApiCall& call) {
  const Candidate candidate = MQ_TRY_API(parse_candidate(call));
  if (!find_equal_version(call, candidate, DeletedVersions::excluded)) MQ_TRY_API(check_as_new(candidate));
  std::vector<std::string> messages;
  if (call.arguments.size() == 1) {
    messages = compare_with_subject(call, candidate);
  } else if (const auto version = call.resolve_version(call.arguments[1], DeletedVersions::excluded)) {
    messages = compare_with_version(call, candidate, version->version);
  } else if (version.error().code != ApiErrorCode::subject_not_found) {
    return std::unexpected(version.error());
  } else if (call.arguments[1] != "latest" && call.arguments[1] != "-1") {
    return make_api_error(ApiErrorCode::version_not_found, "Version {} not found.", call.arguments[1]);
  }
  boost::json::object result{{"is_compatible", messages.empty()}};
  if (call.has_flag("verbose")) result["messages"] = boost::json::array(messages.begin(), messages.end());
  return result;
}

}  // namespace mq::coordinator::registry
