#pragma once
#include <memory>

#include "base/result.h"
#include "config/layered_config.h"
#include "oauth/token_validator.h"

namespace mq::launcher {

// Returns null unless sasl.enabled.mechanisms has OAUTHBEARER. A JWKS file must be valid, but no URL is contacted.
[[nodiscard]] Result<std::shared_ptr<oauth::TokenValidator>> create_token_validator(const ConfigValues& static_configs);

}  // namespace mq::launcher
