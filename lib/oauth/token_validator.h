#pragma once
#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "async/task.h"
#include "env/loop.h"
#include "oauth/key_set.h"

namespace mq::oauth {

// Validates the tokens of one issuer, whose keys it refreshes on a thread of its own. A failed refresh is logged, and
// retains the previous keys. Thread-safe.
class TokenValidator {
 public:
  using KeyLoader = std::function<Result<KeySet>()>;

  TokenValidator(ClaimRequirements requirements, KeyLoader load_keys, Duration refresh_interval);

  // Starts the thread, so it must be called after the last fork.
  void start_refreshing();

  // A token with an unknown key waits for the next refresh. Fails with broker_not_available if that does not succeed,
  // since the token may be valid, and otherwise with sasl_authentication_failed.
  Task<Result<TokenIdentity>> validate_token(env::Loop& loop, std::string token);

 private:
  struct State {
    std::shared_ptr<const KeySet> keys = std::make_shared<KeySet>();
    std::uint64_t started_refresh_count = 0;
    std::uint64_t finished_refresh_count = 0;
    bool has_refresh_failed = false;
  };

  [[nodiscard]] State get_state() const;
  // Returns the keys of a refresh that starts after this call.
  Task<Result<std::shared_ptr<const KeySet>>> wait_for_fresh_keys(env::Loop& loop);
  void run_refreshes(const std::stop_token& stop_token);

  const ClaimRequirements requirements_;
  const KeyLoader load_keys_;
  const Duration refresh_interval_;
  std::atomic<int> waiting_token_count_ = 0;
  mutable std::mutex mutex_;
  State state_;
  bool is_refresh_requested_ = false;
  std::condition_variable_any refresh_requested_;
  std::jthread refresh_thread_;
};

}  // namespace mq::oauth
