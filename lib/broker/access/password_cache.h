#pragma once
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "security/scram.h"

namespace mq::broker {

// Remembers which passwords have matched which credentials, as digests with a random key. Thread-safe.
class PasswordCache {
 public:
  [[nodiscard]] bool contains(const security::Credential& credential, std::string_view password) {
    const std::lock_guard lock(mutex_);
    return digests_.contains(compute_digest(credential, password));
  }
  void insert(const security::Credential& credential, std::string_view password) {
    const std::lock_guard lock(mutex_);
    if (digests_.size() == max_digest_count) digests_.clear();
    digests_.insert(compute_digest(credential, password));
  }

 private:
  static constexpr std::size_t max_digest_count = 10'000;

  std::string compute_digest(const security::Credential& credential, std::string_view password) {
    if (key_.empty()) key_ = security::generate_random_token();
    return security::salt_password(security::Hash::sha256, password, key_ + credential.stored_key, 1);
  }

  std::mutex mutex_;
  std::string key_;
  std::set<std::string> digests_;
};

}  // namespace mq::broker
