#include "broker/command_results.h"

#include "codec/codec.h"

namespace mq::broker {
namespace {

std::size_t get_encoded_size(const StoredResponse& result) { return codec::encode_message(result).size(); }

}  // namespace

std::string MetadataEntry::encode_entry() const {
  std::string bytes = codec::encode_message(records);
  if (!results.empty()) bytes += codec::encode_message(results);
  return bytes;
}

Result<MetadataEntry> MetadataEntry::decode_entry(std::string_view bytes) {
  codec::Reader reader(bytes, {}, bytes.size());
  MetadataEntry entry;
  entry.records = MQ_TRY(reader.read<std::vector<metadata::Record>>());
  if (!reader.get_remaining().empty()) entry.results = MQ_TRY(reader.read<std::vector<StoredResponse>>());
  return entry;
}

bool ResponseCache::is_cacheable(const StoredResponse& result) {
  return get_encoded_size(result) <= max_total_bytes / 2;
}

void ResponseCache::add_result(StoredResponse result) {
  if (results_by_id_.contains(result.id)) return;
  total_bytes_ += get_encoded_size(result);
  const StoredResponse& added_response =
      *results_.emplace_back(std::make_shared<const StoredResponse>(std::move(result)));
  results_by_id_.emplace(added_response.id, &added_response);
  while (results_.size() > max_result_count || total_bytes_ > max_total_bytes) {
    total_bytes_ -= get_encoded_size(*results_.front());
    results_by_id_.erase(results_.front()->id);
    results_.pop_front();
  }
}

const controller::Commands::Response* ResponseCache::find_response(std::string_view id) const {
  const auto entry = results_by_id_.find(id);
  return entry == results_by_id_.end() ? nullptr : &entry->second->response;
}

std::vector<StoredResponse> ResponseCache::list_results() const {
  std::vector<StoredResponse> results;
  results.reserve(results_.size());
  for (const auto& result : results_) results.push_back(*result);
  return results;
}

}  // namespace mq::broker
