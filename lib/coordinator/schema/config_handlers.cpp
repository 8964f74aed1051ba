#include <algorithm>

#include "base/text.h"
#include "coordinator/schema/api_handlers.h"

namespace mq::coordinator::registry {
namespace {

constexpr std::string_view compatibility_levels[] = {
    "NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"};
constexpr std::string_view registry_modes[] = {"READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"};

// The fields of a config other than its compatibility level.
constexpr std::pair<std::string_view, boost::json::kind> config_fields[] = {
    {"alias", boost::json::kind::string},
    {"normalize", boost::json::kind::bool_},
    {"validateFields", boost::json::kind::bool_},
    {"validateRules", boost::json::kind::bool_},
    {"compatibilityGroup", boost::json::kind::string},
    {"defaultMetadata", boost::json::kind::object},
    {"overrideMetadata", boost::json::kind::object},
    {"defaultRuleSet", boost::json::kind::object},
    {"overrideRuleSet", boost::json::kind::object}};

bool is_inherited_value_requested(const ApiCall& call) {
  return call.subject.empty() || call.has_flag("defaultToGlobal");
}

boost::json::object describe_config(const ApiCall& call) {
  const boost::json::value& own_config = call.store.get_config(call.subject);
  boost::json::object description{{"compatibilityLevel", call.get_effective_compatibility()}};
  for (const auto& [name, kind] : config_fields) {
    const boost::json::value& field =
        is_inherited_value_requested(call) ? call.get_effective_config(name) : get_field(own_config, name);
    if (!field.is_null()) description[name] = field;
  }
  return description;
}

ApiResult<> check_setting_exists(const ApiCall& call, const boost::json::value& setting) {
  if (call.subject.empty() || !setting.is_null()) return {};
  return make_api_error(ApiErrorCode::subject_not_found, "Subject '{}' not found.", call.subject);
}

// The global mode covers every subject, and the mode of a context covers the subjects in it.
bool has_active_versions(const ApiCall& call) {
  if (call.subject != get_context_prefix(call.subject))
    return call.list_versions(DeletedVersions::excluded).has_value();
  return std::ranges::any_of(call.store.get_subjects(), [&](const auto& entry) {
    return entry.first.starts_with(call.subject) && find_latest_version(entry.second, DeletedVersions::excluded);
  });
}

}  // namespace

JsonResult get_config(ApiCall& call) {
  if (is_inherited_value_requested(call) || !call.store.get_config(call.subject).is_null())
    return describe_config(call);
  return make_api_error(ApiErrorCode::subject_config_not_found,
                        "Subject '{}' does not have subject-level compatibility configured", call.subject);
}

// A field that is null in the request is removed, and one that is absent is kept.
JsonResult update_config(ApiCall& call) {
  const boost::json::value body = MQ_TRY_API(call.parse_body());
  const boost::json::value& previous_config = call.store.get_config(call.subject);
  boost::json::object config = previous_config.is_object() ? previous_config.get_object() : boost::json::object();
  bool has_known_field = body.get_object().contains("compatibility");
  if (has_known_field) config.erase("compatibilityLevel");
  if (!get_field(body, "compatibility").is_null()) {
    const std::string level = to_upper_case(find_string_field(body, "compatibility").value_or(""));
    if (!std::ranges::contains(compatibility_levels, level)) {
      return make_api_error(ApiErrorCode::invalid_compatibility,
                            "Invalid compatibility level. Valid values are none, backward, forward, full, "
                            "backward_transitive, forward_transitive, and full_transitive");
    }
    config["compatibilityLevel"] = level;
  }
  for (const auto& [name, kind] : config_fields) {
    if (!body.get_object().contains(name)) continue;
    has_known_field = true;
    config.erase(name);
    const boost::json::value& field = get_field(body, name);
    if (field.is_null()) continue;
    if (field.kind() != kind) {
      return make_api_error(ApiErrorCode::unprocessable_entity, "The field {} must have the type {}", name,
                            std::string_view(to_string(kind)));
    }
    config[name] = field;
  }
  if (!has_known_field)
    return make_api_error(ApiErrorCode::invalid_compatibility,
                          "The request sets neither compatibility nor another config");
  MQ_TRY_API(call.check_writable());
  if (!call.subject.empty()) config["subject"] = call.subject;
  call.write_subject_record("CONFIG", call.subject, config);
  boost::json::object response;
  if (const auto* level = config.if_contains("compatibilityLevel")) response["compatibility"] = *level;
  for (const auto& [name, kind] : config_fields)
    if (const auto* field = config.if_contains(name)) response[name] = *field;
  return response;
}

JsonResult delete_config(ApiCall& call) {
  const boost::json::value& config = call.store.get_config(call.subject);
  MQ_TRY_API(check_setting_exists(call, config));
  MQ_TRY_API(call.check_writable());
  if (!config.is_null()) call.write_subject_record("CONFIG", call.subject, nullptr);
  return describe_config(call);
}

JsonResult get_mode(ApiCall& call) {
  if (is_inherited_value_requested(call) || !call.store.get_mode(call.subject).is_null())
    return boost::json::object{{"mode", call.get_effective_mode()}};
  return make_api_error(ApiErrorCode::subject_mode_not_found,
                        "Subject '{}' does not have subject-level mode configured", call.subject);
}

JsonResult update_mode(ApiCall& call) {
  const boost::json::value body = MQ_TRY_API(call.parse_body());
  const std::string mode = to_upper_case(find_string_field(body, "mode").value_or(""));
  if (!std::ranges::contains(registry_modes, mode)) {
    return make_api_error(ApiErrorCode::invalid_mode,
                          "Invalid mode. Valid values are READWRITE, READONLY, READONLY_OVERRIDE and IMPORT");
  }
  // An import chooses ids, which all subjects share.
  if (mode == "IMPORT") MQ_TRY_API(call.authorize_subject(security::Operation::alter_configs, ""));
  if (mode == "IMPORT" && call.get_effective_mode() != mode && !call.has_flag("force") && has_active_versions(call)) {
    return make_api_error(ApiErrorCode::operation_not_permitted,
                          "Cannot import since found existing subjects. Set force=true to import nevertheless");
  }
  boost::json::object value{{"mode", mode}};
  if (!call.subject.empty()) value["subject"] = call.subject;
  call.write_subject_record("MODE", call.subject, value);
  return boost::json::object{{"mode", mode}};
}

JsonResult delete_mode(ApiCall& call) {
  const boost::json::value& mode = call.store.get_mode(call.subject);
  MQ_TRY_API(check_setting_exists(call, mode));
  if (!mode.is_null()) call.write_subject_record("MODE", call.subject, nullptr);
  return boost::json::object{{"mode", find_string_field(mode, "mode").value_or("READWRITE")}};
}

}  // namespace mq::coordinator::registry
