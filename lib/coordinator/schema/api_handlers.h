#pragma once
#include "coordinator/schema/api_call.h"

// The handlers of the routes in registry_api.cpp, which has authorized the subject in their path.
namespace mq::coordinator::registry {

// lookup_handlers.cpp
[[nodiscard]] JsonResult list_schemas(ApiCall& call);
[[nodiscard]] JsonResult get_schema(ApiCall& call);
[[nodiscard]] JsonResult get_schema_as_text(ApiCall& call);
[[nodiscard]] JsonResult list_schema_subjects(ApiCall& call);
[[nodiscard]] JsonResult list_schema_versions(ApiCall& call);
[[nodiscard]] JsonResult list_guid_ids(ApiCall& call);
[[nodiscard]] JsonResult list_contexts(ApiCall& call);
[[nodiscard]] JsonResult list_subjects(ApiCall& call);
[[nodiscard]] JsonResult list_subject_versions(ApiCall& call);
[[nodiscard]] JsonResult get_version(ApiCall& call);
[[nodiscard]] JsonResult get_version_as_text(ApiCall& call);
[[nodiscard]] JsonResult get_version_by_metadata(ApiCall& call);
[[nodiscard]] JsonResult list_referrer_ids(ApiCall& call);

// registration_handlers.cpp
[[nodiscard]] JsonResult register_schema(ApiCall& call);
[[nodiscard]] JsonResult look_up_schema(ApiCall& call);
[[nodiscard]] JsonResult check_compatibility(ApiCall& call);

// deletion_handlers.cpp
[[nodiscard]] JsonResult delete_subject(ApiCall& call);
[[nodiscard]] JsonResult delete_version(ApiCall& call);

// config_handlers.cpp
[[nodiscard]] JsonResult get_config(ApiCall& call);
[[nodiscard]] JsonResult update_config(ApiCall& call);
[[nodiscard]] JsonResult delete_config(ApiCall& call);
[[nodiscard]] JsonResult get_mode(ApiCall& call);
[[nodiscard]] JsonResult update_mode(ApiCall& call);
[[nodiscard]] JsonResult delete_mode(ApiCall& call);

}  // namespace mq::coordinator::registry
