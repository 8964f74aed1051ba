#pragma once
#include <algorithm>

#include "protocol/messages/common.h"

// mq's own API for fault injection. Apache Kafka does not have it.
namespace mq::protocol {

// mq's own APIs are numbered far above Kafka's, and are advertised only to mq's client.
inline constexpr std::int16_t first_extension_api_key = 32'000;

// No fault matches a request with this client id, which the commands that control faults and nodes use.
inline constexpr std::string_view fault_control_client_id = "mq-fault-control";

// Selects requests, and specifies what happens to them. A null filter matches every request.
struct FaultRule {
  enum class Action : std::int8_t { error, latency, drop_response, disconnect };
  static constexpr std::int32_t full_probability = 1'000'000;

  OptionalString api;
  OptionalString topic;
  std::optional<std::int32_t> partition;
  OptionalString group;
  OptionalString client_id;
  NodeId node;                        // Invalid for all nodes.
  std::optional<std::int64_t> count;  // The maximum number of hits in the whole cluster.
  std::int32_t probability = full_probability;
  Action action = Action::error;
  ErrorCode error = ErrorCode::none;
  std::int32_t latency_ms = 0;

  void visit_fields(auto& f) {
    f(api)(topic)(partition)(group)(client_id)(node)(count)(probability)(action)(error)(latency_ms);
  }
};

// A rule and its state. The state only grows, so copies converge in whatever order and however often they are merged.
struct Fault {
  struct HitCounter {
    Uuid incarnation;  // The broker process that increments this counter.
    std::uint32_t value = 0;
    void visit_fields(auto& f) { f(incarnation)(value); }
  };

  Uuid id;
  std::int64_t sequence = 0;  // Faults are matched in ascending order of `sequence`.
  FaultRule rule;
  std::vector<HitCounter> hit_counters;
  bool is_cleared = false;

  void visit_fields(auto& f) { f(id)(sequence)(rule)(hit_counters)(is_cleared); }

  [[nodiscard]] std::uint32_t& get_hit_counter(Uuid incarnation) {
    const auto counter = std::ranges::find(hit_counters, incarnation, &HitCounter::incarnation);
    return counter == hit_counters.end() ? hit_counters.emplace_back(incarnation).value : counter->value;
  }
  [[nodiscard]] std::int64_t get_hit_count() const {
    std::int64_t hit_count = 0;
    for (const HitCounter& counter : hit_counters) hit_count += counter.value;
    return hit_count;
  }
  [[nodiscard]] bool is_active() const { return !is_cleared && (!rule.count || get_hit_count() < *rule.count); }
};

// Merges `updates` into `faults`, which stays sorted by sequence.
inline void merge_faults(std::vector<Fault>& faults, const std::vector<Fault>& updates) {
  for (const Fault& update : updates) {
    const auto fault = std::ranges::find(faults, update.id, &Fault::id);
    if (fault == faults.end()) {
      faults.push_back(update);
      continue;
    }
    fault->is_cleared |= update.is_cleared;
    for (const auto& [incarnation, value] : update.hit_counters)
      fault->get_hit_counter(incarnation) = std::max(fault->get_hit_counter(incarnation), value);
  }
  std::ranges::sort(faults, {}, [](const Fault& fault) { return std::pair(fault.sequence, fault.id); });
}

struct SyncFaultsResponse {
  ErrorCode error = ErrorCode::none;
  OptionalString message;
  std::vector<Fault> faults;  // Includes the cleared faults.
  std::vector<NodeId> nodes;  // All registered brokers.
  // The brokers that have not confirmed the update, because they are down, paused or isolated.
  std::vector<BrokerEndpoint> unreached_brokers;
  void visit_fields(auto& f) { f(error)(message)(faults)(nodes)(unreached_brokers); }
};

// Merges `faults` into those of every broker, and returns the result. It is idempotent.
struct SyncFaultsRequest {
  static constexpr Api api{
      .key = first_extension_api_key + 1, .name = "SyncFaults", .versions = until(0), .first_flexible_version = 0};
  using Response = SyncFaultsResponse;

  std::vector<Fault> faults;
  void visit_fields(auto& f) { f(faults); }
};

}  // namespace mq::protocol
