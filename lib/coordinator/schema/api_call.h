#pragma once
#include <expected>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/schema/registry_api.h"
#include "http/router.h"

namespace mq::coordinator {

// The error codes of Confluent's registry.
enum class ApiErrorCode : std::int32_t {
  bad_request = 400,
  not_found = 404,
  method_not_allowed = 405,
  unprocessable_entity = 422,
  forbidden = 40301,
  subject_not_found = 40401,
  version_not_found = 40402,
  schema_not_found = 40403,
  subject_soft_deleted = 40404,
  subject_not_soft_deleted = 40405,
  version_soft_deleted = 40406,
  version_not_soft_deleted = 40407,
  subject_config_not_found = 40408,
  subject_mode_not_found = 40409,
  incompatible_schema = 40901,
  invalid_schema = 42201,
  invalid_version = 42202,
  invalid_compatibility = 42203,
  invalid_mode = 42204,
  operation_not_permitted = 42205,
  reference_exists = 42206,
  invalid_subject = 42208,
};

struct ApiError {
  ApiErrorCode code;
  std::string message;
};

template <class T = void>
using ApiResult = std::expected<T, ApiError>;
using JsonResult = ApiResult<boost::json::value>;

template <class... Args>
[[nodiscard]] std::unexpected<ApiError> make_api_error(ApiErrorCode code, fmt::format_string<Args...> format,
                                                       Args&&... args) {
  return std::unexpected(ApiError{code, fmt::format(format, std::forward<Args>(args)...)});
}

template <class T>
[[nodiscard]] ApiResult<T> convert_schema_error(Result<T> result) {
  if (result) return std::move(*result);
  return make_api_error(ApiErrorCode::invalid_schema, "Invalid schema: {}", result.error().message);
}

// MQ_TRY for an ApiResult.
#define MQ_TRY_API(...)                                                           \
  ({                                                                              \
    auto mq_api_result = (__VA_ARGS__);                                           \
    if (!mq_api_result) return std::unexpected(std::move(mq_api_result).error()); \
    std::move(mq_api_result).value();                                             \
  })

enum class DeletedVersions { excluded, included, only };

// One request while its handler runs.
struct ApiCall {
  const SchemaStore& store;
  const RegistryAuthorizer& is_authorized;
  std::string_view request_body;
  http::QueryParameters parameters;
  std::vector<std::string> arguments;  // The variable segments of the path.
  std::string subject;                 // From the path. Empty if the route has none.

  std::vector<RegistryRecord> records;
  bool is_immutable = false;
  bool is_raw_text = false;  // The handler's result is a string, which is sent without JSON encoding.

  // Returns an empty string if the query parameter `name` is missing.
  [[nodiscard]] std::string_view get_parameter(std::string_view name) const;
  [[nodiscard]] bool has_flag(std::string_view name) const;
  // Evaluates the parameters `deleted` and `deletedOnly`.
  [[nodiscard]] DeletedVersions get_deleted_filter() const;
  // Returns the `items` that the parameters `offset` and `limit` select, each converted by `to_json`.
  template <class Items, class ToJson = std::identity>
  [[nodiscard]] JsonResult select_page(const Items& items, ToJson to_json = {}) const {
    const auto [offset, limit] = MQ_TRY_API(parse_page_bounds());
    boost::json::array page;
    for (const auto& item : items | std::views::drop(offset) | std::views::take(limit))
      page.emplace_back(to_json(item));
    return page;
  }
  [[nodiscard]] ApiResult<std::pair<std::int32_t, std::int32_t>> parse_page_bounds() const;
  [[nodiscard]] JsonResult parse_body() const;

  // The ACLs of topic T govern the subjects T-key and T-value, and any other subject is governed like a topic of its
  // own name.
  [[nodiscard]] bool is_subject_authorized(security::Operation operation, std::string_view subject_name) const;
  [[nodiscard]] ApiResult<> authorize_subject(security::Operation operation, std::string_view subject_name) const;

  // Returns the field `name` of the config of `subject`, or else of its context, or else of the global config.
  [[nodiscard]] const boost::json::value& get_effective_config(std::string_view name) const;
  [[nodiscard]] std::string_view get_effective_compatibility() const;
  [[nodiscard]] std::string_view get_effective_mode() const;
  [[nodiscard]] ApiResult<> check_writable() const;

  // Returns the version numbers of `subject` in ascending order. Fails if there is none.
  [[nodiscard]] ApiResult<std::vector<std::int32_t>> list_versions(DeletedVersions filter) const;
  // Resolves `text`, which is a number, "latest" or "-1", to an existing version of `subject`.
  [[nodiscard]] ApiResult<SubjectVersion> resolve_version(std::string_view text, DeletedVersions filter) const;
  // Returns the fields of `stored_schema`, with its text as the parameter `format` selects.
  [[nodiscard]] boost::json::object describe_schema(const StoredSchema& stored_schema) const;
  [[nodiscard]] boost::json::object describe_version(const SubjectVersion& version) const;

  void write_version(const SubjectVersion& version, const StoredSchema& stored_schema, bool is_deleted);
  // `key_type` is CONFIG, MODE, NOOP or DELETE_SUBJECT. A null `value` writes a tombstone.
  void write_subject_record(std::string_view key_type, std::string_view subject_name, const boost::json::value& value);
};

[[nodiscard]] bool matches_filter(const StoredVersion& version, DeletedVersions filter);
[[nodiscard]] std::optional<std::int32_t> find_latest_version(const SchemaStore::Versions& versions,
                                                              DeletedVersions filter);
// Returns the ids of the schemas that refer to `version`, and that have a version which matches `filter`.
[[nodiscard]] std::vector<std::int32_t> list_referrers(const SchemaStore& store, const SubjectVersion& version,
                                                       DeletedVersions filter);
// Returns ".NAME" for the prefix ":.NAME:", and "." for the default context.
[[nodiscard]] std::string_view get_context_name(std::string_view context_prefix);
// The context ":*:" in `prefix` matches any context.
[[nodiscard]] bool matches_subject_prefix(std::string_view subject, std::string_view prefix);
// Returns true if `text` is UTF-8, without which a record that contains it could not be parsed again.
[[nodiscard]] bool is_json_encodable(std::string_view text);

}  // namespace mq::coordinator
