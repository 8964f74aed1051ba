#include "coordinator/share/dead_letter_builder.h"

#include <algorithm>

namespace mq::coordinator {

void DeadLetterBuilder::add_positions(Offset end_offset) {
  while (!is_complete() && next_offset_ < end_offset) add_record({});
}

Result<> DeadLetterBuilder::copy_records(record::Batch batch) {
  if (!batch.is_control()) {
    MQ_TRY(record::for_each_record(batch, scratch_, [&](const record::Record& original) {
      add_positions(original.offset);
      if (!is_complete() && original.offset == next_offset_) add_record(original);
    }));
  }
  add_positions(batch.get_end_offset());
  return {};
}

void DeadLetterBuilder::add_record(const record::Record& original) {
  const DeadLetterRange& range = ranges_.front();
  const std::string partition = std::to_string(options_.source.partition);
  const std::string offset = std::to_string(next_offset_.value);
  const std::string delivery_count = std::to_string(range.delivery_count);
  const record::Header context_headers[] = {
      {"__dlq.errors.topic", options_.source.topic},
      {"__dlq.errors.partition", partition},
      {"__dlq.errors.offset", offset},
      {"__dlq.errors.group", options_.group},
      {"__dlq.errors.delivery.count", delivery_count},
      // Kafka's texts, which the topic's consumers may compare.
      {"__dlq.errors.message",
       range.is_rejected ? "Offset rejected by client." : "Offset delivery count exceeded the threshold."}};
  std::vector<record::Header> headers;
  for (const record::Header& header : original.headers) {
    if (!std::ranges::contains(context_headers, header.name, &record::Header::name)) headers.push_back(header);
  }
  headers.append_range(context_headers);

  if (builder_.size() + record::BatchBuilder::estimate_max_size(original.key, original.value, headers) <=
      options_.max_batch_size) {
    builder_.append_record(original.key, original.value, options_.timestamp, headers);
  } else if (builder_.empty()) {
    builder_.append_record({}, {}, options_.timestamp, context_headers);
  } else {
    is_full_ = true;
    return;
  }
  next_offset_ = next_offset_ + 1;
  if (next_offset_ <= range.last_offset) return;
  ranges_ = ranges_.subspan(1);
  if (!ranges_.empty()) next_offset_ = ranges_.front().first_offset;
}

}  // namespace mq::coordinator
