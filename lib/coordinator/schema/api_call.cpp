#include "coordinator/schema/api_call.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "format/text_document.h"
#include "schema/json_tree.h"

namespace mq::coordinator {
namespace {

constexpr int max_body_nesting = 32;

std::string_view get_governing_topic(std::string_view subject) {
  subject.remove_prefix(get_context_prefix(subject).size());
  for (const std::string_view suffix : {"-key", "-value"})
    if (subject.ends_with(suffix)) return subject.substr(0, subject.size() - suffix.size());
  return subject;
}

std::array<std::string_view, 3> list_scopes(std::string_view subject) {
  return {subject, get_context_prefix(subject), ""};
}

}  // namespace

bool matches_filter(const StoredVersion& version, DeletedVersions filter) {
  return filter == DeletedVersions::included || version.is_deleted == (filter == DeletedVersions::only);
}

std::optional<std::int32_t> find_latest_version(const SchemaStore::Versions& versions, DeletedVersions filter) {
  for (const auto& [number, version] : std::views::reverse(versions))
    if (matches_filter(version, filter)) return number;
  return std::nullopt;
}

std::vector<std::int32_t> list_referrers(const SchemaStore& store, const SubjectVersion& version,
                                         DeletedVersions filter) {
  const auto is_match = [&](const SubjectVersion& usage) { return matches_filter(*store.find_version(usage), filter); };
  std::vector<std::int32_t> ids;
  for (const StoredSchema* referrer : store.list_referrers(version))
    if (std::ranges::any_of(referrer->versions, is_match)) ids.push_back(referrer->id);
  return ids;
}

std::string_view get_context_name(std::string_view context_prefix) {
  return context_prefix.empty() ? "." : context_prefix.substr(1, context_prefix.size() - 2);
}

bool matches_subject_prefix(std::string_view subject, std::string_view prefix) {
  const std::string_view name = subject.substr(get_context_prefix(subject).size());
  if (prefix.starts_with(":*:")) return name.starts_with(prefix.substr(3));
  if (prefix.starts_with(":.:")) return name == subject && name.starts_with(prefix.substr(3));
  return subject.starts_with(prefix);
}

bool is_json_encodable(std::string_view text) {
  return schema::parse_json_tree(schema::serialize_json_tree(boost::json::string(text)), 1).has_value();
}

std::string_view ApiCall::get_parameter(std::string_view name) const {
  const auto entry = parameters.find(name);
  return entry == parameters.end() ? std::string_view() : entry->second;
}

bool ApiCall::has_flag(std::string_view name) const { return to_lower_case(get_parameter(name)) == "true"; }

DeletedVersions ApiCall::get_deleted_filter() const {
  if (has_flag("deletedOnly")) return DeletedVersions::only;
  return has_flag("deleted") ? DeletedVersions::included : DeletedVersions::excluded;
}

ApiResult<std::pair<std::int32_t, std::int32_t>> ApiCall::parse_page_bounds() const {
  const auto offset = parameters.contains("offset") ? parse_integer<std::int32_t>(get_parameter("offset")) : 0;
  const auto limit = parameters.contains("limit") ? parse_integer<std::int32_t>(get_parameter("limit")) : -1;
  if (offset < 0 || !limit)
    return make_api_error(ApiErrorCode::bad_request, "offset and limit must be integers, and offset at least 0");
  return std::pair(*offset, *limit > 0 ? *limit : std::numeric_limits<std::int32_t>::max());
}

JsonResult ApiCall::parse_body() const {
  if (request_body.empty()) return make_api_error(ApiErrorCode::unprocessable_entity, "The request has no body");
  auto body = format::decode_text_document(request_body).and_then([](const std::string& text) {
    return schema::parse_json_tree(text, max_body_nesting);
  });
  if (!body) return make_api_error(ApiErrorCode::bad_request, "Invalid request body: {}", body.error().message);
  if (!body->is_object())
    return make_api_error(ApiErrorCode::unprocessable_entity, "The request body must be a JSON object");
  return std::move(*body);
}

bool ApiCall::is_subject_authorized(security::Operation operation, std::string_view subject_name) const {
  return is_authorized(operation, security::Resource::topic, get_governing_topic(subject_name));
}

ApiResult<> ApiCall::authorize_subject(security::Operation operation, std::string_view subject_name) const {
  const std::string_view operation_name = security::operation_names[std::to_underlying(operation)];
  if (subject_name == get_context_prefix(subject_name)) {
    if (operation == security::Operation::describe ||
        is_authorized(operation, security::Resource::cluster, security::cluster_resource))
      return {};
    return make_api_error(ApiErrorCode::forbidden, "The user lacks the ACL {} on the cluster", operation_name);
  }
  if (is_subject_authorized(operation, subject_name)) return {};
  return make_api_error(ApiErrorCode::forbidden, "The user lacks the ACL {} on the topic {}, which governs subject {}",
                        operation_name, quote(get_governing_topic(subject_name)), quote(subject_name));
}

const boost::json::value& ApiCall::get_effective_config(std::string_view name) const {
  for (const std::string_view scope : list_scopes(subject))
    if (const boost::json::value& field = get_field(store.get_config(scope), name); !field.is_null()) return field;
  return get_field(store.get_config(""), name);
}

std::string_view ApiCall::get_effective_compatibility() const {
  const boost::json::string* level = get_effective_config("compatibilityLevel").if_string();
  return level ? std::string_view(level->data(), level->size()) : "BACKWARD";
}

std::string_view ApiCall::get_effective_mode() const {
  if (find_string_field(store.get_mode(""), "mode") == "READONLY_OVERRIDE") return "READONLY_OVERRIDE";
  for (const std::string_view scope : list_scopes(subject))
    if (const auto mode = find_string_field(store.get_mode(scope), "mode")) return *mode;
  return "READWRITE";
}

ApiResult<> ApiCall::check_writable() const {
  if (!get_effective_mode().starts_with("READONLY")) return {};
  if (subject.empty())
    return make_api_error(ApiErrorCode::operation_not_permitted, "The registry is in read-only mode");
  return make_api_error(ApiErrorCode::operation_not_permitted, "Subject {} is in read-only mode", subject);
}

ApiResult<std::vector<std::int32_t>> ApiCall::list_versions(DeletedVersions filter) const {
  std::vector<std::int32_t> numbers;
  for (const auto& [number, version] : store.get_versions(subject))
    if (matches_filter(version, filter)) numbers.push_back(number);
  if (numbers.empty()) return make_api_error(ApiErrorCode::subject_not_found, "Subject '{}' not found.", subject);
  return numbers;
}

ApiResult<SubjectVersion> ApiCall::resolve_version(std::string_view text, DeletedVersions filter) const {
  const bool is_latest = to_lower_case(text) == "latest" || text == "-1";
  const auto number =
      is_latest ? find_latest_version(store.get_versions(subject), filter) : parse_integer<std::int32_t>(text);
  if (!is_latest && number < 1) {
    return make_api_error(ApiErrorCode::invalid_version,
                          "The specified version '{}' is not a valid version id. Allowed values are between [1, "
                          "2^31-1] and the string \"latest\"",
                          text);
  }
  SubjectVersion version{subject, number.value_or(0)};
  const StoredVersion* stored_version = store.find_version(version);
  if (stored_version && matches_filter(*stored_version, filter)) return version;
  MQ_TRY_API(list_versions(filter));
  return make_api_error(ApiErrorCode::version_not_found, "Version {} not found.", version.version);
}

boost::json::object ApiCall::describe_schema(const StoredSchema& stored_schema) const {
  boost::json::object description{{"guid", schema::format_guid(stored_schema.guid)}};
  add_content_fields(description, stored_schema.content);
  if (const std::string_view format = get_parameter("format"); !format.empty()) {
    const auto parsed_schema = store.parse_stored_schema(stored_schema);
    if (const auto text = parsed_schema ? (*parsed_schema)->get_formatted_text(format) : std::nullopt)
      description["schema"] = *text;
  }
  return description;
}

boost::json::object ApiCall::describe_version(const SubjectVersion& version) const {
  const StoredVersion& stored_version = *store.find_version(version);
  boost::json::object description{
      {"subject", version.subject}, {"version", version.version}, {"id", stored_version.stored_schema->id}};
  for (auto& field : describe_schema(*stored_version.stored_schema))
    description[field.key()] = std::move(field.value());
  if (stored_version.is_deleted) description["deleted"] = true;
  return description;
}

void ApiCall::write_version(const SubjectVersion& version, const StoredSchema& stored_schema, bool is_deleted) {
  boost::json::object value{{"subject", version.subject},
                            {"version", version.version},
                            {"id", stored_schema.id},
                            {"guid", schema::format_guid(stored_schema.guid)}};
  add_content_fields(value, stored_schema.content);
  value["deleted"] = is_deleted;
  const StoredVersion* stored_version = store.find_version(version);
  records.push_back(
      {stored_version ? stored_version->record_key : make_schema_key(version), schema::serialize_json_tree(value)});
}

void ApiCall::write_subject_record(std::string_view key_type, std::string_view subject_name,
                                   const boost::json::value& value) {
  RegistryRecord& record = records.emplace_back(make_subject_key(key_type, subject_name));
  if (!value.is_null()) record.value = schema::serialize_json_tree(value);
}

}  // namespace mq::coordinator
