#pragma once
#include <map>
#include <set>
#include <vector>

#include "security/acl.h"
#include "security/scram.h"

namespace mq::metadata {

// The cluster's SCRAM credentials and ACLs.
struct SecurityImage {
  std::map<std::string, std::vector<security::Credential>, std::less<>> users;
  std::set<security::Acl> acls;

  // Returns an empty list if `user` does not exist.
  [[nodiscard]] const std::vector<security::Credential>& get_credentials(std::string_view user) const {
    static const std::vector<security::Credential> no_credentials;
    const auto entry = users.find(user);
    return entry == users.end() ? no_credentials : entry->second;
  }
};

}  // namespace mq::metadata
