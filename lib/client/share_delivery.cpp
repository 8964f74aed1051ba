#include "client/share_delivery.h"

#include <algorithm>

namespace mq::client {

void ShareDelivery::add_acknowledgement(Offset first_offset, Offset last_offset, protocol::AcknowledgeType type) {
  if (!acknowledgements_.empty() && acknowledgements_.back().last_offset + 1 == first_offset &&
      acknowledgements_.back().types.front() == type) {
    acknowledgements_.back().last_offset = last_offset;
  } else {
    acknowledgements_.push_back({first_offset, last_offset, {type}});
  }
}

bool ShareDelivery::advance_to(Offset offset) {
  for (; range_index_ < response_.acquired_records.size(); ++range_index_) {
    const protocol::AcquiredRecords& range = response_.acquired_records[range_index_];
    next_offset_ = std::max(next_offset_, range.first_offset);
    if (const Offset last_gap_offset = std::min(range.last_offset, offset - 1); next_offset_ <= last_gap_offset) {
      add_acknowledgement(next_offset_, last_gap_offset, protocol::AcknowledgeType::gap);
      next_offset_ = last_gap_offset + 1;
    }
    if (offset <= range.last_offset) return offset == next_offset_;
  }
  return false;
}

Result<> ShareDelivery::visit_records(Buffer& scratch, const std::function<void(record::Batch)>& on_batch,
                                      const std::function<Decision(record::Record&)>& decide) {
  record::BatchReader batches(response_.records.get_memory().view());
  while (const auto batch = batches.read_next_batch()) {
    if (!batch->is_crc_valid())
      return make_error(ErrorCode::corrupt_message, "the batch at offset {} has a wrong CRC", batch->get_base_offset());
    if (!batch->is_control()) {
      record::RecordReader reader = MQ_TRY(record::RecordReader::open(*batch, scratch));
      on_batch(*batch);
      for (record::Record record; reader.read_next_record(record);) {
        const Offset offset = record.offset;
        if (!advance_to(offset)) continue;
        if (decide(record) == Decision::stop) return {};
        add_acknowledgement(offset, offset, protocol::AcknowledgeType::accept);
        next_offset_ = offset + 1;
      }
      MQ_TRY(reader.check_end_of_input());
    }
    advance_to(batch->get_end_offset());
  }
  return batches.check_end_of_input();
}

}  // namespace mq::client
