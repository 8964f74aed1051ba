#include <algorithm>
#include <set>

#include "base/text.h"
#include "coordinator/schema/api_handlers.h"

namespace mq::coordinator::registry {
namespace {

bool is_visible(const ApiCall& call, std::string_view subject) {
  return call.is_subject_authorized(security::Operation::describe, subject);
}

bool is_listed(const ApiCall& call, std::string_view subject) {
  return matches_subject_prefix(subject, call.get_parameter("subjectPrefix")) && is_visible(call, subject);
}

// Finds the schema whose id or GUID is in the path. The caller must be allowed to describe one of its subjects.
ApiResult<const StoredSchema*> find_requested_schema(const ApiCall& call) {
  const std::string& text = call.arguments.front();
  std::optional<schema::SchemaId> id = parse_integer<std::int32_t>(text);
  if (!id) id = schema::parse_guid(text);
  if (!id) return make_api_error(ApiErrorCode::not_found, "HTTP 404 Not Found");
  const StoredSchema* stored_schema = call.store.find_by_id(*id, get_context_prefix(call.get_parameter("subject")));
  if (!stored_schema) return make_api_error(ApiErrorCode::schema_not_found, "Schema {} not found", text);
  if (std::ranges::none_of(stored_schema->versions,
                           [&](const auto& entry) { return is_visible(call, entry.subject); })) {
    return make_api_error(ApiErrorCode::forbidden, "The user lacks the ACL describe on every topic that uses schema {}",
                          text);
  }
  return stored_schema;
}

ApiResult<std::vector<SubjectVersion>> list_requested_usages(const ApiCall& call) {
  std::vector<SubjectVersion> usages;
  for (const SubjectVersion& version : MQ_TRY_API(find_requested_schema(call))->versions) {
    if (matches_filter(*call.store.find_version(version), call.get_deleted_filter()) &&
        is_visible(call, version.subject))
      usages.push_back(version);
  }
  return usages;
}

JsonResult extract_schema_text(ApiCall& call, JsonResult description) {
  call.is_raw_text = true;
  return get_field(MQ_TRY_API(std::move(description)), "schema");
}

}  // namespace

JsonResult list_schemas(ApiCall& call) {
  const DeletedVersions filter = call.get_deleted_filter();
  const bool is_latest_only = call.has_flag("latestOnly");
  std::vector<SubjectVersion> matches;
  for (const auto& [subject, versions] : call.store.get_subjects()) {
    if (!is_listed(call, subject)) continue;
    const auto latest_number = find_latest_version(versions, filter);
    for (const auto& [number, version] : versions)
      if (is_latest_only ? number == latest_number : matches_filter(version, filter))
        matches.push_back({subject, number});
  }
  return call.select_page(matches, [&](const SubjectVersion& version) { return call.describe_version(version); });
}

JsonResult get_schema(ApiCall& call) {
  boost::json::object description = call.describe_schema(*MQ_TRY_API(find_requested_schema(call)));
  if (call.has_flag("fetchMaxId")) description["maxId"] = call.store.get_max_id();
  call.is_immutable = !description.contains("maxId");
  return description;
}

JsonResult get_schema_as_text(ApiCall& call) { return extract_schema_text(call, get_schema(call)); }

JsonResult list_schema_subjects(ApiCall& call) {
  std::set<std::string> subjects;
  for (const SubjectVersion& version : MQ_TRY_API(list_requested_usages(call))) subjects.insert(version.subject);
  return call.select_page(subjects);
}

JsonResult list_schema_versions(ApiCall& call) {
  return call.select_page(MQ_TRY_API(list_requested_usages(call)), [](const SubjectVersion& version) {
    return boost::json::object{{"subject", version.subject}, {"version", version.version}};
  });
}

JsonResult list_guid_ids(ApiCall& call) {
  const StoredSchema& stored_schema = *MQ_TRY_API(find_requested_schema(call));
  boost::json::array ids;
  ids.push_back(
      boost::json::object{{"context", get_context_name(stored_schema.context_prefix)}, {"id", stored_schema.id}});
  return ids;
}

JsonResult list_contexts(ApiCall& call) {
  std::set<std::string_view> contexts{"."};
  for (const auto& [subject, versions] : call.store.get_subjects())
    if (is_visible(call, subject)) contexts.insert(get_context_name(get_context_prefix(subject)));
  return call.select_page(contexts);
}

JsonResult list_subjects(ApiCall& call) {
  const DeletedVersions filter = call.get_deleted_filter();
  std::vector<std::string_view> subjects;
  for (const auto& [subject, versions] : call.store.get_subjects()) {
    const bool is_deleted = !find_latest_version(versions, DeletedVersions::excluded);
    if (matches_filter({.is_deleted = is_deleted}, filter) && is_listed(call, subject)) subjects.push_back(subject);
  }
  return call.select_page(subjects);
}

JsonResult list_subject_versions(ApiCall& call) {
  return call.select_page(MQ_TRY_API(call.list_versions(call.get_deleted_filter())));
}

JsonResult get_version(ApiCall& call) {
  return call.describe_version(MQ_TRY_API(call.resolve_version(call.arguments[1], call.get_deleted_filter())));
}

JsonResult get_version_as_text(ApiCall& call) { return extract_schema_text(call, get_version(call)); }

JsonResult get_version_by_metadata(ApiCall& call) {
  const auto list_values = [&](std::string_view name) {
    const auto [first, last] = call.parameters.equal_range(name);
    return std::views::values(std::ranges::subrange(first, last));
  };
  const std::vector<std::int32_t> numbers = MQ_TRY_API(call.list_versions(call.get_deleted_filter()));
  for (const std::int32_t number : std::views::reverse(numbers)) {
    const SchemaContent& content = call.store.find_version({call.subject, number})->stored_schema->content;
    bool is_match = true;
    for (const auto& [key, value] : std::views::zip(list_values("key"), list_values("value")))
      is_match &= find_string_field(get_field(content.metadata, "properties"), key) == value;
    if (is_match) return call.describe_version({call.subject, number});
  }
  return make_api_error(ApiErrorCode::schema_not_found, "Schema not found");
}

JsonResult list_referrer_ids(ApiCall& call) {
  const SubjectVersion version = MQ_TRY_API(call.resolve_version(call.arguments[1], DeletedVersions::included));
  return call.select_page(list_referrers(call.store, version, DeletedVersions::excluded));
}

}  // namespace mq::coordinator::registry
