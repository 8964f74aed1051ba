#pragma once
#include <deque>
#include <map>
#include <memory>

#include "base/result.h"
#include "metadata/controller_messages.h"

namespace mq::broker {

// The response to the controller::Commands whose id is `id`.
struct StoredResponse {
  std::string id;
  controller::Commands::Response response;
  void visit_fields(auto& f) { f(id)(response); }
};

// An entry or a snapshot of the metadata log. The results follow the record list, where older brokers ignore them.
struct MetadataEntry {
  std::vector<metadata::Record> records;
  std::vector<StoredResponse> results;

  [[nodiscard]] std::string encode_entry() const;
  [[nodiscard]] static Result<MetadataEntry> decode_entry(std::string_view bytes);
};

// The latest command results. The oldest results are evicted above `max_result_count` or `max_total_bytes`. Copies of
// the cache share the results.
class ResponseCache {
 public:
  static constexpr std::size_t max_result_count = 10'000;
  static constexpr std::size_t max_total_bytes = 8 << 20;

  // Returns false for a result that would evict most of the other results, and so must not be stored.
  [[nodiscard]] static bool is_cacheable(const StoredResponse& result);

  void add_result(StoredResponse result);
  // Returns null if no response is stored for `id`.
  [[nodiscard]] const controller::Commands::Response* find_response(std::string_view id) const;
  // Returns the results, oldest first.
  [[nodiscard]] std::vector<StoredResponse> list_results() const;

 private:
  std::deque<std::shared_ptr<const StoredResponse>> results_;
  std::map<std::string_view, const StoredResponse*> results_by_id_;
  std::size_t total_bytes_ = 0;
};

}  // namespace mq::broker
