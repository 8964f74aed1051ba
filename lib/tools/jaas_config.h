#pragma once
#include <map>
#include <string>

#include "tools/properties.h"

namespace mq::tools {

// The value of sasl.jaas.config: MODULE FLAG NAME="VALUE"... ;
struct JaasConfig {
  enum class LoginModule { plain, scram, oauth };

  LoginModule login_module = LoginModule::plain;
  std::map<std::string, std::string, std::less<>> options;

  // Fails for any other login module, and for delegation tokens. No error contains a part of the value.
  [[nodiscard]] static Result<JaasConfig> parse_property(const Property& property);
};

}  // namespace mq::tools
