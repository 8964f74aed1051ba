#include "base/error_code.h"

#include <algorithm>

#include "base/text.h"

namespace mq {
namespace {

struct ErrorCodeInfo {
  ErrorCode code;
  const char* name;
  bool is_retriable;
};

// The Kafka 4.4 error codes that mq only receives, and that have no ErrorCode enumerator.
constexpr ErrorCodeInfo received_only_codes[] = {
    {ErrorCode{11}, "stale_controller_epoch", false},
    {ErrorCode{57}, "log_dir_not_found", false},
    {ErrorCode{61}, "delegation_token_auth_disabled", false},
    {ErrorCode{62}, "delegation_token_not_found", false},
    {ErrorCode{63}, "delegation_token_owner_mismatch", false},
    {ErrorCode{64}, "delegation_token_request_not_allowed", false},
    {ErrorCode{65}, "delegation_token_authorization_failed", false},
    {ErrorCode{66}, "delegation_token_expired", false},
    {ErrorCode{67}, "invalid_principal_type", false},
    {ErrorCode{72}, "listener_not_found", true},
    {ErrorCode{94}, "inconsistent_voter_set", false},
    {ErrorCode{96}, "feature_update_failed", false},
    {ErrorCode{97}, "principal_deserialization_failure", false},
    {ErrorCode{98}, "snapshot_not_found", false},
    {ErrorCode{99}, "position_out_of_range", false},
    {ErrorCode{101}, "duplicate_broker_registration", false},
    {ErrorCode{106}, "fetch_session_topic_id_error", true},
    {ErrorCode{108}, "new_leader_elected", false},
    {ErrorCode{109}, "offset_moved_to_tiered_storage", false},
    {ErrorCode{116}, "unknown_controller_id", false},
    {ErrorCode{117}, "unknown_subscription_id", false},
    {ErrorCode{118}, "telemetry_too_large", false},
    {ErrorCode{119}, "invalid_registration", false},
    {ErrorCode{125}, "invalid_voter_key", false},
    {ErrorCode{126}, "duplicate_voter", false},
    {ErrorCode{127}, "voter_not_found", false},
    {ErrorCode{136}, "controller_id_not_registered", false},
};

const ErrorCodeInfo* find_error_code_info(ErrorCode code) {
#define MQ_ERROR_CODE_INFO(name, number, is_retriable) {ErrorCode::name, #name, is_retriable},
  static constexpr ErrorCodeInfo enumerated_codes[] = {MQ_ERROR_CODES(MQ_ERROR_CODE_INFO)};
#undef MQ_ERROR_CODE_INFO
  const auto* entry = std::ranges::find(enumerated_codes, code, &ErrorCodeInfo::code);
  if (entry != std::end(enumerated_codes)) return entry;
  entry = std::ranges::find(received_only_codes, code, &ErrorCodeInfo::code);
  return entry == std::end(received_only_codes) ? nullptr : entry;
}

}  // namespace

std::string get_error_name(ErrorCode code) {
  const ErrorCodeInfo* info = find_error_code_info(code);
  if (!info) return "error " + std::to_string(static_cast<int>(code));
  return to_upper_case(info->name);
}

bool is_retriable(ErrorCode code) {
  const ErrorCodeInfo* info = find_error_code_info(code);
  return info ? info->is_retriable : code == ErrorCode::connection_refused || code == ErrorCode::closed;
}

ErrorCode to_wire(ErrorCode code) {
  switch (code) {
    case ErrorCode::bad_input:
      return ErrorCode::invalid_request;
    case ErrorCode::io_error:
    case ErrorCode::not_found:
    case ErrorCode::disk_full:
    case ErrorCode::corrupt_data:
      return ErrorCode::kafka_storage_error;
    case ErrorCode::connection_refused:
    case ErrorCode::closed:
    case ErrorCode::broken_pipe:
    case ErrorCode::interrupted:
    case ErrorCode::cancelled:
    case ErrorCode::would_block:
      return ErrorCode::request_timed_out;
    default:
      return code;
  }
}

}  // namespace mq
