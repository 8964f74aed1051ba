#include <algorithm>

#include "coordinator/schema/api_handlers.h"

namespace mq::coordinator::registry {
namespace {

// A soft-deleted schema still decodes records, so it prevents the permanent deletion of its references.
// References from the versions of `deleted_subject` are ignored.
ApiResult<> check_unreferenced(const ApiCall& call, const SubjectVersion& version,
                               std::string_view deleted_subject = {}) {
  const DeletedVersions filter = call.has_flag("permanent") ? DeletedVersions::included : DeletedVersions::excluded;
  const auto is_remaining = [&](const SubjectVersion& usage) {
    return usage.subject != deleted_subject && matches_filter(*call.store.find_version(usage), filter);
  };
  const auto is_in_use = [&](const StoredSchema* referrer) {
    return std::ranges::any_of(referrer->versions, is_remaining);
  };
  if (std::ranges::none_of(call.store.list_referrers(version), is_in_use)) return {};
  return make_api_error(ApiErrorCode::reference_exists,
                        "One or more references exist to the schema {{magic=1,keytype=SCHEMA,subject={},version={}}}.",
                        version.subject, version.version);
}

// Compaction removes the deleted records, so the highest id is stored separately.
void write_tombstones(ApiCall& call, const std::vector<std::int32_t>& numbers) {
  call.write_subject_record("NOOP", max_id_subject, boost::json::object{{"id", call.store.get_max_id()}});
  for (const std::int32_t number : numbers)
    call.records.push_back({call.store.find_version({call.subject, number})->record_key});
  // The config and the mode are deleted with the last version.
  if (numbers.size() < call.store.get_versions(call.subject).size()) return;
  if (!call.store.get_config(call.subject).is_null()) call.write_subject_record("CONFIG", call.subject, nullptr);
  if (!call.store.get_mode(call.subject).is_null()) call.write_subject_record("MODE", call.subject, nullptr);
}

}  // namespace

JsonResult delete_subject(ApiCall& call) {
  const std::vector<std::int32_t> all_numbers = MQ_TRY_API(call.list_versions(DeletedVersions::included));
  const auto active_numbers = call.list_versions(DeletedVersions::excluded);
  const bool is_permanent = call.has_flag("permanent");
  if (is_permanent && active_numbers) {
    return make_api_error(ApiErrorCode::subject_not_soft_deleted,
                          "Subject '{}' was not deleted first before being permanently deleted", call.subject);
  }
  if (!is_permanent && !active_numbers) {
    return make_api_error(ApiErrorCode::subject_soft_deleted,
                          "Subject '{}' was soft deleted.Set permanent=true to delete permanently", call.subject);
  }
  MQ_TRY_API(call.check_writable());
  const std::vector<std::int32_t>& numbers = is_permanent ? all_numbers : *active_numbers;
  for (const std::int32_t number : numbers) MQ_TRY_API(check_unreferenced(call, {call.subject, number}, call.subject));
  if (is_permanent) {
    write_tombstones(call, numbers);
  } else {
    // This record replaces that of an earlier deletion, so it has to cover the versions that were deleted then.
    call.write_subject_record("DELETE_SUBJECT", call.subject,
                              boost::json::object{{"subject", call.subject}, {"version", all_numbers.back()}});
  }
  return boost::json::array(numbers.begin(), numbers.end());
}

JsonResult delete_version(ApiCall& call) {
  const bool is_permanent = call.has_flag("permanent");
  auto resolved_version = call.resolve_version(call.arguments[1], DeletedVersions::excluded);
  if (!resolved_version || is_permanent)
    resolved_version = call.resolve_version(call.arguments[1], DeletedVersions::included);
  const SubjectVersion version = MQ_TRY_API(std::move(resolved_version));
  const StoredVersion& stored_version = *call.store.find_version(version);
  if (is_permanent && !stored_version.is_deleted) {
    return make_api_error(ApiErrorCode::version_not_soft_deleted,
                          "Subject '{}' Version {} was not deleted first before being permanently deleted",
                          call.subject, version.version);
  }
  if (!is_permanent && stored_version.is_deleted) {
    return make_api_error(ApiErrorCode::version_soft_deleted,
                          "Subject '{}' Version {} was soft deleted. Set permanent=true to delete permanently",
                          call.subject, version.version);
  }
  MQ_TRY_API(call.check_writable());
  MQ_TRY_API(check_unreferenced(call, version));
  if (is_permanent) {
    write_tombstones(call, {version.version});
  } else {
    call.write_version(version, *stored_version.stored_schema, true);
  }
  return boost::json::value(version.version);
}

}  // namespace mq::coordinator::registry
